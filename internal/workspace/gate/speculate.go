package gate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// maxAhead is how many edits may wait for approval while the model goes on.
const maxAhead = 8

// errRolledBack stops the work that was built on an edit that was refused.
var errRolledBack = errors.New("an earlier edit was not approved")

// speculation lets an agent go on while its edits wait for answers. They are
// kept in memory as drafts, so a crash discards them and nothing lands unasked.
type speculation struct {
	turn     context.Context // outlives the work that a refusal stops
	stopWork context.CancelCauseFunc

	mu      sync.Mutex
	queue   []*proposal
	changed chan struct{} // closed and replaced when the queue shrinks or is refused
	refusal *refusal
}

// proposal is an edit that the model takes as made.
type proposal struct {
	call   *call
	drafts []draft
	fork   int // the entry that the conversation goes back to if it is refused
}

// refusal is why the first proposal did not land.
type refusal struct {
	verdict verdict
	logged  bool // the verdict is already in the log
	status  session.Status
	text    string
	err     error // ends the turn
}

// Speculate runs work, during which the caller's edits do not wait for their
// approval. If one is refused, work is stopped, the log is forked at that call,
// and Speculate returns the entries that were left behind; the conversation must
// then be rebuilt from the log.
func (c *Caller) Speculate(ctx context.Context, work func(context.Context) error) (abandoned []session.Ref, err error) {
	if c.gate.cfg.Ask == nil || !c.gate.cfg.Settings.Permission.Speculate {
		return nil, work(ctx)
	}
	working, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	s := &speculation{turn: ctx, stopWork: stopWork, changed: make(chan struct{})}
	c.ahead = s
	err = work(working)
	_ = s.await(context.WithoutCancel(ctx), 0) // a cancelled turn cancels the question, which ends the wait
	c.ahead = nil
	if s.refusal == nil {
		return nil, err
	}
	return s.rollBack()
}

// await returns when at most limit proposals are open.
func (s *speculation) await(ctx context.Context, limit int) error {
	for s != nil {
		s.mu.Lock()
		open, refused, changed := len(s.queue), s.refusal != nil, s.changed
		s.mu.Unlock()
		if refused {
			return errRolledBack
		}
		if open <= limit {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return context.Cause(ctx)
}

func (c *Caller) awaitAnswers(ctx context.Context) error { return c.ahead.await(ctx, 0) }

// awaitTurn holds back what could not be thrown away until every open request is answered.
func (c *call) awaitTurn(ctx context.Context) error {
	switch class := c.tool.class; {
	case c.tool.foreign || c.hasHooks() || class != Reads && class != Edits:
		return c.caller.awaitAnswers(ctx)
	case class == Edits:
		return c.caller.ahead.await(ctx, maxAhead-1)
	default:
		return c.caller.ahead.await(ctx, maxAhead)
	}
}

// drafts returns the contents that the model takes its files to have.
func (s *speculation) drafts() map[string][]byte {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	contents := map[string][]byte{}
	for _, p := range s.queue {
		for _, d := range p.drafts {
			contents[d.path] = d.data
		}
	}
	return contents
}

// runsAhead reports whether a drafted edit joins the queue: because it needs an
// answer, or because it builds on one that does.
func (c *call) runsAhead(v verdict) bool {
	s := c.caller.ahead
	if s == nil || c.hasHooks() || c.handle.failure != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue) > 0 || v.Action == policy.Ask
}

// propose tells the model that its edit is made, and queues the question.
func (c *call) propose(ctx context.Context) (session.Result, error) {
	s, waiting := c.caller.ahead, c.entry
	waiting.Mode = string(c.rules.Load().mode)
	result := c.outcome(ctx, c.handle.output, nil)
	result.Touched = c.handle.promised()
	pending, err := c.cfg.Log.Append(session.Entry{Type: session.TypePending, Body: session.Body{Call: &waiting}})
	if err != nil {
		return result, err
	}
	if result, err = c.recordResult(result); err != nil {
		return result, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, &proposal{call: c, drafts: c.handle.drafts, fork: pending.ParentID})
	if len(s.queue) == 1 {
		go s.serve(s.queue[0])
	}
	return result, nil
}

// serve settles proposals in order, until none is left or one is refused.
func (s *speculation) serve(p *proposal) {
	for p != nil {
		refused := p.call.settleProposal(s.turn)
		s.mu.Lock()
		if p, s.refusal = nil, refused; refused != nil {
			s.stopWork(errRolledBack)
		} else if s.queue = slices.Delete(s.queue, 0, 1); len(s.queue) > 0 {
			p = s.queue[0]
		}
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// Discarded is the result of an edit whose question was never answered.
const Discarded = "This edit was not made: it was waiting for approval when the turn was interrupted."

func (c *call) settleProposal(ctx context.Context) *refusal {
	discard := func(err error) *refusal {
		return &refusal{verdict: c.denial("builtin", "no answer came"), status: session.StatusInterrupted, text: Discarded, err: err}
	}
	v, err := c.decide(c.reach), error(nil)
	if v.Action == policy.Ask {
		if v, err = c.settleNow(ctx, c.reach, v); err != nil {
			return discard(err)
		}
	}
	if !v.allows() {
		return &refusal{verdict: v, status: session.StatusDenied, text: v.explain()}
	}
	release, err := c.beginChange(ctx)
	if err != nil {
		return discard(err)
	}
	defer release()
	if err := c.recordDecision(v); err != nil {
		return discard(err)
	}
	if _, err := c.handle.perform(ctx, v); err != nil {
		return &refusal{verdict: v, logged: true, status: session.StatusError, text: err.Error(), err: c.handle.fatal}
	}
	return nil
}

// rollBack forks the log at the refused call. What followed it stays as an abandoned branch.
func (s *speculation) rollBack() ([]session.Ref, error) {
	first, refused := s.queue[0], s.refusal
	for _, p := range s.queue[1:] {
		if err := p.call.recordDecision(p.call.denial("builtin", "discarded with an earlier edit")); err != nil {
			return nil, err
		}
	}
	writer := first.call.cfg.Log
	log, err := writer.Log()
	if err != nil {
		return nil, err
	}
	abandoned := slices.DeleteFunc(log.Branch(log.Leaf()), func(ref session.Ref) bool { return ref.ID <= first.fork })
	result := first.call.result(refused.status, refused.text)
	entries := []session.Entry{
		{Type: session.TypeCall, Body: session.Body{Call: first.call.decided(refused.verdict)}},
		{Type: session.TypeResult, Body: session.Body{Result: &result}},
	}
	if refused.logged {
		entries = entries[1:]
	}
	_, err = writer.Fork(first.fork, entries[0])
	if err == nil && len(entries) > 1 {
		_, err = writer.Append(entries[1])
	}
	return abandoned, errors.Join(refused.err, err)
}
