package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/wire"
)

type event struct {
	Type    string
	Index   int
	Error   json.RawMessage
	Usage   usage
	Message struct {
		Model string
		Usage usage
	}
	Block struct {
		Type, ID, Name, Text, Thinking, Signature, Data string
		Input                                           json.RawMessage
	} `json:"content_block"`
	Delta struct {
		Text, Thinking, Signature string
		PartialJSON               string `json:"partial_json"`
		StopReason                string `json:"stop_reason"`
	}
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

// update replaces earlier counts: each is a running total, left out when it does not apply.
func (u usage) update(total *model.Usage) {
	total.Input = cmp.Or(u.Input, total.Input)
	total.Output = cmp.Or(u.Output, total.Output)
	total.CacheRead = cmp.Or(u.CacheRead, total.CacheRead)
	total.CacheWrite = cmp.Or(u.CacheWrite, total.CacheWrite)
}

// reader follows the events of one reply.
type reader struct {
	parts map[int]*wire.Part // by index; nil for a block of an unknown type
}

func newReader() *reader { return &reader{parts: map[int]*wire.Part{}} }

func (r *reader) handle(d *wire.Draft, data []byte) error {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if wire.Present(e.Error) {
		return wire.Classify(0, data)
	}
	switch e.Type {
	case "message_start":
		d.Model = e.Message.Model
		e.Message.Usage.update(&d.Usage)
	case "content_block_start":
		r.open(d, &e)
	case "content_block_delta":
		if part := r.parts[e.Index]; part != nil {
			part.Signature += e.Delta.Signature
			d.Append(part, cmp.Or(e.Delta.Text, e.Delta.Thinking, e.Delta.PartialJSON))
		}
	case "message_delta":
		e.Usage.update(&d.Usage)
		d.Stop = cmp.Or(stopOf(e.Delta.StopReason), d.Stop)
	case "message_stop":
		d.Stop = cmp.Or(d.Stop, model.StopEnd)
		d.Closed = true
	}
	return nil
}

func (r *reader) open(d *wire.Draft, e *event) {
	var part *wire.Part
	switch e.Block.Type {
	case "text":
		part = d.Open(model.Text)
		d.Append(part, e.Block.Text)
	case "thinking":
		part = d.Open(model.Thinking)
		part.Signature = e.Block.Signature
		d.Append(part, e.Block.Thinking)
	case "redacted_thinking":
		d.Open(model.Thinking).Opaque = wire.Opaque(e.Block.Data)
	case "tool_use":
		part = d.Open(model.Call)
		part.ID = e.Block.ID
		part.Name = e.Block.Name
		if len(e.Block.Input) > len("null") { // some servers send it whole, with no deltas
			part.Args = string(e.Block.Input)
		}
	}
	r.parts[e.Index] = part
}

func stopOf(reason string) model.Stop {
	switch reason {
	case "":
		return ""
	case "max_tokens", "model_context_window_exceeded":
		return model.StopLength
	case "refusal":
		return model.StopRefusal
	}
	return model.StopEnd
}
