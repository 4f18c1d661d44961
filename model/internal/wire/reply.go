package wire

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
)

// Draft is a reply that is still arriving.
type Draft struct {
	Usage model.Usage
	Model string
	// Stop is set once the provider has said that the reply is whole.
	Stop model.Stop
	// Closed is set by the stream's last event, after which nothing is read.
	Closed bool

	parts   []*Part
	onDelta func(model.Delta)
}

// Part is a block that is still arriving.
type Part struct {
	model.Block
	content strings.Builder // the text, or a call's arguments
}

// Empty reports whether the part has no text or arguments yet.
func (p *Part) Empty() bool { return p.content.Len() == 0 }

// Open starts a new part.
func (d *Draft) Open(kind model.BlockType) *Part {
	part := &Part{Block: model.Block{Type: kind}}
	d.parts = append(d.parts, part)
	return part
}

// Tail returns the last part if it is of this kind, and otherwise starts one.
func (d *Draft) Tail(kind model.BlockType) *Part {
	if n := len(d.parts); n > 0 && d.parts[n-1].Type == kind {
		return d.parts[n-1]
	}
	return d.Open(kind)
}

// Append adds to a part's text or arguments, and passes text on to the listener.
func (d *Draft) Append(part *Part, piece string) {
	part.content.WriteString(piece)
	if piece != "" && part.Type != model.Call {
		d.onDelta(model.Delta{Type: part.Type, Text: piece})
	}
}

// CountPrompt sets the usage for APIs whose prompt count includes cached tokens.
func (d *Draft) CountPrompt(prompt, cacheRead, cacheWrite, output int) {
	d.Usage = model.Usage{Input: prompt - cacheRead - cacheWrite, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}
}

func (d *Draft) reply(origin string) model.Reply {
	u := d.Usage
	reply := model.Reply{
		Message: model.Message{Role: model.Assistant, Origin: origin}, Stop: d.Stop, Model: d.Model,
		Usage: model.Usage{Input: max(u.Input, 0), Output: max(u.Output, 0), CacheRead: max(u.CacheRead, 0), CacheWrite: max(u.CacheWrite, 0)},
	}
	ids := map[string]bool{"": true}
	for _, part := range d.parts {
		b := part.Block
		if b.Type == model.Call {
			if ids[b.ID] {
				b.ID = history.NewID()
			}
			ids[b.ID], b.Args = true, cmp.Or(part.content.String(), b.Args)
			if reply.Stop == model.StopEnd { // some servers label a reply with calls a normal stop
				reply.Stop = model.StopCalls
			}
		} else if b.Text = part.content.String(); b.Text == "" && (b.Type == model.Text || b.Signature == "" && b.Opaque == nil) {
			continue
		}
		reply.Message.Blocks = append(reply.Message.Blocks, b)
	}
	return reply
}

// Present reports whether a raw JSON field was sent and is not null.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }

// OpenFirst starts a new part ahead of the others.
func (d *Draft) OpenFirst(kind model.BlockType) *Part {
	d.parts = slices.Insert(d.parts, 0, &Part{Block: model.Block{Type: kind}})
	return d.parts[0]
}

// WholeJSON reports whether the arguments so far are a whole object.
func (p *Part) WholeJSON() bool {
	args := strings.TrimSpace(p.content.String())
	return strings.HasSuffix(args, "}") && json.Valid([]byte(args))
}
