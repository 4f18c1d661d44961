// Package wire is what the adapters share: writing a request, reading a stream, and
// telling failures apart.
package wire

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/belay/belay/model"
)

// Body is a JSON request being written. Every step sends the whole conversation, so it
// is appended in one pass rather than marshalled by reflection.
type Body struct{ buf []byte }

// NewBody returns a Body with room for req.
func NewBody(req model.Request) *Body {
	size := 512 + len(req.System)
	for _, tool := range req.Tools {
		size += 128 + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range req.Messages {
		for i := range m.Blocks {
			b := &m.Blocks[i]
			size += 160 + len(b.Text) + len(b.Args) + len(b.Signature) + len(b.Opaque)
			for _, picture := range b.Images {
				size += len(picture.Data) * 4 / 3
			}
		}
	}
	return &Body{buf: make([]byte, 0, size+size/8)}
}

// Bytes returns what has been written.
func (b *Body) Bytes() []byte { return b.buf }

// Raw appends JSON text as it is.
func (b *Body) Raw(text string) *Body {
	b.buf = append(b.buf, text...)
	return b
}

// Item appends JSON text that starts a member or an element, after a comma if it is not the first.
func (b *Body) Item(text string) *Body {
	if last := b.buf[len(b.buf)-1]; last != '[' && last != '{' {
		b.buf = append(b.buf, ',')
	}
	return b.Raw(text)
}

// Int appends a number.
func (b *Body) Int(n int) *Body {
	b.buf = strconv.AppendInt(b.buf, int64(n), 10)
	return b
}

// String appends a quoted string. An invalid byte becomes U+FFFD, as it does in the
// log, so a resumed session sends the same bytes.
func (b *Body) String(s string) *Body {
	const hex = "0123456789abcdef"
	buf, done := append(b.buf, '"'), 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			continue
		}
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size - 1
				continue
			}
		}
		buf, done = append(buf, s[done:i]...), i+1
		switch {
		case c == '\n':
			buf = append(buf, `\n`...)
		case c == '\t':
			buf = append(buf, `\t`...)
		case c < ' ':
			buf = append(buf, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case c < utf8.RuneSelf:
			buf = append(buf, '\\', c)
		default:
			buf = utf8.AppendRune(buf, utf8.RuneError)
		}
	}
	b.buf = append(append(buf, s[done:]...), '"')
	return b
}

// Base64 appends a quoted string: prefix, then data in base64.
func (b *Body) Base64(prefix string, data []byte) *Body {
	b.String(prefix)
	b.buf = append(base64.StdEncoding.AppendEncode(b.buf[:len(b.buf)-1], data), '"')
	return b
}

// DataURL appends a picture as a quoted data: URL.
func (b *Body) DataURL(p model.Picture) *Body {
	return b.Base64("data:"+p.MediaType+";base64,", p.Data)
}

// Opaque encodes decoded provider fields in the form that a trip through the log leaves unchanged.
func Opaque(fields any) json.RawMessage {
	data, _ := json.Marshal(fields) // what was decoded from JSON encodes again
	return data
}
