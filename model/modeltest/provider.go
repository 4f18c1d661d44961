package modeltest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
)

// Provider is a model.Provider in process. It mends what every adapter mends, such as
// blank text and invalid arguments, and refuses what an API would still refuse.
type Provider struct {
	// ContextLimit, if set before use, refuses requests of more tokens, at four bytes each.
	ContextLimit int
	judge
}

// NewProvider returns a Provider that answers as respond says.
func NewProvider(respond Responder) *Provider { return &Provider{judge: judge{respond: respond}} }

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	reply := model.Reply{Model: req.Model, Message: model.Message{Role: model.Assistant, Origin: req.Origin}}
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	req.Messages = slices.Clone(req.Messages)
	a := p.decide(ctx, req, history.Tidy(req, history.SealedReasoning), p.ContextLimit)
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	if a.Status != 0 {
		return reply, &model.Error{Kind: a.errorKind(), Status: a.Status, RetryAfter: a.RetryAfter,
			Message: fmt.Sprintf("the scripted model answered HTTP %d: %s", a.Status, a.Error)}
	}
	reply.Usage = a.Usage
	reply.Message.Blocks = a.blocks()
	for _, b := range reply.Message.Blocks {
		for piece := range pieces(b.Text) {
			if onDelta != nil {
				onDelta(model.Delta{Type: b.Type, Text: piece})
			}
		}
	}
	switch {
	case a.Stall:
		<-ctx.Done()
		return reply, ctx.Err()
	case a.Error != "":
		return reply, &model.Error{Kind: model.Overloaded, Message: "the scripted model failed: " + a.Error}
	case a.Cut:
		return reply, &model.Error{Kind: model.Dropped, Message: "the scripted model broke off its reply"}
	}
	reply.Stop = a.Stop
	if a.Stop == model.StopEnd && len(a.Calls) > 0 {
		reply.Stop = model.StopCalls
	}
	return reply, nil
}

func (a answer) blocks() []model.Block {
	var blocks []model.Block
	if a.Thinking != "" {
		blocks = append(blocks, model.Block{Type: model.Thinking, Text: a.Thinking, Signature: a.signature})
	}
	if a.Text != "" {
		blocks = append(blocks, model.Block{Type: model.Text, Text: a.Text})
	}
	for i, call := range a.Calls {
		blocks = append(blocks, model.Block{Type: model.Call, ID: a.ids[i], Name: call.Name, Args: call.Args})
	}
	return blocks
}

func (a answer) errorKind() model.ErrorKind {
	switch {
	case a.Status == http.StatusUnauthorized, a.Status == http.StatusForbidden:
		return model.Auth
	case a.Status == http.StatusNotFound:
		return model.NotFound
	case a.Status == http.StatusTooManyRequests:
		return model.RateLimit
	case a.Status >= http.StatusInternalServerError:
		return model.Overloaded
	case strings.Contains(a.Error, "prompt is too long"):
		return model.ContextFull
	case strings.Contains(a.Error, "signature"):
		return model.Reasoning
	}
	return model.Invalid
}

// pieces splits text into words, as a stream does, and long text into longer runs.
func pieces(text string) func(func(string) bool) {
	least := len(text) / 256
	return func(yield func(string) bool) {
		for text != "" {
			end := len(text)
			if i := strings.IndexByte(text[min(least, end):], ' '); i >= 0 {
				end = least + i + 1
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}
