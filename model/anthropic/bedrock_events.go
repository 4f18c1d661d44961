package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/belay/belay/model/internal/wire"
)

var bedrockFraming = map[string]func(io.Reader) wire.Events{"application/vnd.amazon.eventstream": bedrockEvents}

// bedrockEvents takes the Messages API's events out of AWS's binary frames.
func bedrockEvents(body io.Reader) wire.Events {
	return func(yield func([]byte, error) bool) {
		decoder := eventstream.NewDecoder()
		for {
			frame, err := decoder.Decode(body, nil)
			if errors.Is(err, io.EOF) {
				return
			}
			var data []byte
			if err == nil {
				data, err = eventInFrame(frame)
			}
			if !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// eventInFrame returns nothing for a frame of an unknown type, and Bedrock's own failures as error events.
func eventInFrame(frame eventstream.Message) ([]byte, error) {
	header := func(name string) string {
		if value := frame.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	switch header(":message-type") {
	case "event":
		if header(":event-type") != "chunk" {
			return nil, nil
		}
		var chunk struct{ Bytes []byte }
		err := json.Unmarshal(frame.Payload, &chunk)
		return chunk.Bytes, err
	case "exception":
		var exception struct{ Message string }
		_ = json.Unmarshal(frame.Payload, &exception) // its type alone will do
		return errorEvent(header(":exception-type"), exception.Message)
	case "error":
		return errorEvent(header(":error-code"), header(":error-message"))
	case "":
		return nil, errors.New("a frame without a message type")
	}
	return nil, nil
}

func errorEvent(kind, message string) ([]byte, error) {
	var event struct {
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"error"`
	}
	event.Error.Type = kind
	event.Error.Message = cmp.Or(message, kind, "an unnamed error")
	return json.Marshal(event)
}
