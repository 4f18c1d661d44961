package loop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	maxAttempts = 5
	// A server that is not there is usually a wrong URL, so say so soon.
	maxConnectAttempts = 3
	maxRetryAfter      = 2 * time.Minute
	defaultOutput      = 8192
	largestOutput      = 32000
)

// Model is a model and the way to it.
type Model struct {
	Provider model.Provider
	ID       string // the provider's own name for it
	Info     model.Info
	Thinking string
	// MaxOutput, if set, is the reply's limit in place of one derived from Info.
	MaxOutput int
	// Price, if set, gives the price of another model that answered in its place.
	Price func(name string) *model.Price
}

// outputLimit is 0 where only the adapter can tell.
func (m Model) outputLimit() int {
	if m.MaxOutput > 0 {
		return m.MaxOutput
	}
	limit := min(m.Info.MaxOutput, largestOutput)
	if m.Info.ContextWindow > 0 {
		limit = min(limit, m.Info.ContextWindow/4)
	}
	return limit
}

// answered returns the name and price that a reply is billed at.
func (m Model) answered(id string) (string, *model.Price) {
	sameModel := id == "" || id == m.ID || strings.HasPrefix(id, m.ID+"-2") // -2025-01-01 only dates it
	if !sameModel && m.Price != nil {
		provider, _, _ := strings.Cut(m.Info.Name, "/")
		if price := m.Price(provider + "/" + id); price != nil {
			return provider + "/" + id, price
		}
	}
	return m.Info.Name, m.Info.Price
}

// Client sends requests for one agent: within the ledger, with retries and an idle timeout.
type Client struct {
	Model    Model
	Ledger   *Ledger
	Agent    string
	CacheKey string
	Idle     time.Duration // a stream silent for this long has stalled
	Backoff  time.Duration // the first wait before a retry; it doubles

	// OnDelta gets a step's text as it arrives, and the zero Delta when a stream has ended.
	OnDelta func(model.Delta)
	OnRetry func(attempt int, wait time.Duration, err error)

	dropReasoning bool
}

// Ask makes one request outside the conversation, and returns the answer's text.
func (c *Client) Ask(ctx context.Context, purpose, system, question string, maxOutput int) (string, error) {
	if limit := c.Model.outputLimit(); limit > 0 {
		maxOutput = min(maxOutput, limit)
	}
	request := model.Request{System: system, Messages: []model.Message{UserText(question)}, MaxTokens: maxOutput}
	weight := weighPrefix(system, nil) + weigh(request.Messages[0])
	reply, err := c.send(ctx, request, purpose, size{bound: weight, estimate: weight / bytesPerToken})
	return reply.Message.Text(), err
}

// send returns a reply together with an error only when the reply is on the record as part of the conversation.
func (c *Client) send(ctx context.Context, request model.Request, purpose string, input size) (model.Reply, error) {
	request.Model = c.Model.ID
	request.CacheKey = c.CacheKey
	for attempt := 1; ; attempt++ {
		request.Origin = c.Model.Info.Name
		if c.dropReasoning {
			request.Origin = ""
		}
		reply, err := c.attempt(ctx, request, purpose, input)
		failure, failed := errors.AsType[*model.Error](err)
		if !failed {
			return reply, err
		}
		if failure.Kind == model.Reasoning && !c.dropReasoning {
			c.dropReasoning = true
			continue
		}
		wait, err := c.pause(failure, attempt)
		if err != nil {
			return model.Reply{}, err
		}
		if c.OnRetry != nil {
			c.OnRetry(attempt, wait, failure)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return model.Reply{}, context.Cause(ctx)
		}
	}
}

// pause is how long to wait before another attempt, or the error that ends them.
func (c *Client) pause(failure *model.Error, attempt int) (time.Duration, error) {
	switch {
	case !failure.Retryable():
		return 0, failure
	case attempt >= maxAttempts, failure.Kind == model.Connection && attempt >= maxConnectAttempts:
		return 0, fmt.Errorf("after %d attempts: %w", attempt, failure)
	case failure.RetryAfter > maxRetryAfter:
		return 0, fmt.Errorf(
			"the provider asks for a pause of %s; continue with -c after that: %w",
			failure.RetryAfter.Round(time.Second),
			failure,
		)
	case failure.RetryAfter > 0:
		return failure.RetryAfter, nil
	}
	wait := c.Backoff << (attempt - 1)
	return wait - rand.N(wait/4+1), nil
}

func (c *Client) attempt(ctx context.Context, request model.Request, purpose string, input size) (model.Reply, error) {
	if ctx.Err() != nil {
		return model.Reply{}, context.Cause(ctx)
	}
	held, err := c.Ledger.reserve(ctx, c.Agent, c.Model.Info, input.bound, request.MaxTokens)
	if err != nil {
		return model.Reply{}, err
	}
	request.MaxTokens = held.maxOutput
	reply, failure := c.stream(ctx, request, purpose == "")
	reply.Message.Role = model.Assistant
	reply.Message.Origin = c.Model.Info.Name
	reply.Usage = billable(reply, failure, input, held.maxOutput)

	name, price := c.Model.answered(reply.Model)
	spend := &session.Spend{Model: name, For: purpose, Usage: reply.Usage}
	entry := session.Entry{
		Type:  session.TypeSpend,
		Agent: c.Agent,
		Body:  session.Body{Spend: spend, Message: &reply.Message},
	}
	switch {
	case failure == nil && purpose == "":
		entry.Type = session.TypeReply
	case failure == nil:
	case ctx.Err() != nil && purpose == "" && strings.TrimSpace(reply.Message.Text()) != "":
		// The person has read this much, so the model should know that it said it.
		reply.Message.Blocks = []model.Block{{Type: model.Text, Text: reply.Message.Text()}}
		entry.Type = session.TypeReply
	default:
		spend.For = "failed"
	}
	err = c.Ledger.settle(held, price, entry)
	if err == nil && held.lowered && reply.Stop == model.StopLength {
		err = fmt.Errorf("%w: the reply was cut to stay under the cost ceiling; "+
			"continue with -c and a higher --max-cost", ErrLimit)
	}
	if err == nil {
		err = failure
	}
	if spend.For == "failed" {
		return model.Reply{}, err
	}
	return reply, err
}

func (c *Client) stream(ctx context.Context, request model.Request, show bool) (model.Reply, error) {
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	idle := time.AfterFunc(c.Idle, cancel)
	defer idle.Stop()
	reply, err := c.Model.Provider.Stream(watched, request, func(delta model.Delta) {
		idle.Reset(c.Idle)
		if show && delta.Text != "" && c.OnDelta != nil {
			c.OnDelta(delta)
		}
	})
	if show && c.OnDelta != nil {
		c.OnDelta(model.Delta{})
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case watched.Err() != nil:
		return reply, &model.Error{Kind: model.Dropped, Message: fmt.Sprintf(
			"%s sent nothing for %s; check the provider, or raise stream_idle_timeout", c.Model.Info.Name, c.Idle)}
	}
	return reply, err
}

// billable fills in what the provider did not report: unknown is never free.
func billable(reply model.Reply, failure error, input size, maxOutput int) model.Usage {
	usage := reply.Usage
	if slices.Min([]int{usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite}) < 0 {
		usage = model.Usage{}
	}
	refusal, refused := errors.AsType[*model.Error](failure)
	if refused && refusal.Kind != model.Dropped && usage == (model.Usage{}) && len(reply.Message.Blocks) == 0 {
		return usage
	}
	if inputTokens(usage) == 0 {
		usage.Input = min(input.estimate, input.bound)
		usage.Estimated = true
	}
	written := weighText(reply.Message) / bytesPerToken
	if maxOutput > 0 {
		written = min(written, maxOutput)
	}
	// A broken stream has reported only its opening count.
	if usage.Output == 0 && len(reply.Message.Blocks) > 0 || failure != nil && written > usage.Output {
		usage.Output = max(written, 1)
		usage.Estimated = true
	}
	return usage
}
