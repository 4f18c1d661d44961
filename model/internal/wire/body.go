// Package wire is what the adapters share: sending a request, reading a stream, and
// telling failures apart.
package wire

import (
	"encoding/base64"
	"encoding/json"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/belay/belay/model"
)

// encode returns the JSON of body, which is req in one API's form. Unlike encoding/json,
// this encoder leaves a call's arguments spaced as the model wrote them.
func encode(body any, req model.Request) ([]byte, error) {
	return fastjson.Append(make([]byte, 0, expectedSize(req)), body, 0)
}

// expectedSize spares the buffer from growing, since every step sends the whole conversation.
func expectedSize(req model.Request) int {
	size := 512 + len(req.System)
	for _, tool := range req.Tools {
		size += 128 + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range req.Messages {
		for _, b := range m.Blocks {
			size += 160 + len(b.Text) + len(b.Args) + len(b.Signature) + len(b.Opaque)
			for _, picture := range b.Images {
				size += base64.StdEncoding.EncodedLen(len(picture.Data))
			}
		}
	}
	return size + size/8
}

// DataURL returns a picture as a data: URL.
func DataURL(p model.Picture) string {
	return "data:" + p.MediaType + ";base64," + base64.StdEncoding.EncodeToString(p.Data)
}

// Opaque encodes decoded provider fields in the form that a trip through the log leaves unchanged.
func Opaque(fields any) json.RawMessage {
	data, _ := json.Marshal(fields) // what was decoded from JSON encodes again
	return data
}

// Present reports whether a raw JSON field was sent and is not null.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }
