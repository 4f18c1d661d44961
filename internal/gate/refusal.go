package gate

import (
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/lock"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// RefusalKind says why a request did not run.
type RefusalKind int

// The kinds of refusal.
const (
	// Denied is a no from a rule, a mode, a hook, a guard, the classifier or the person.
	Denied RefusalKind = iota
	// Unworkable is a call that could not have worked, or whose decision could not be logged.
	Unworkable
	// Overtaken is a call that the turn's end, or the refusal of an earlier edit, came before.
	Overtaken
)

// Refusal is the gate's answer to a request that may not run.
type Refusal struct {
	Kind RefusalKind

	verdict  verdict
	forModel string
	turnEnd  error // set if the turn cannot go on
}

// Error explains the refusal to a person, without the advice that a model gets.
func (r *Refusal) Error() string {
	if r.Kind == Denied {
		return deniedBecause(r.verdict)
	}
	return r.forModel
}

// NobodyToAsk reports whether a person's yes was all that the request lacked.
func (r *Refusal) NobodyToAsk() bool { return r.verdict.unanswerable }

func (r *Refusal) status() session.Status {
	switch r.Kind {
	case Denied:
		return session.StatusDenied
	case Overtaken:
		return session.StatusInterrupted
	default:
		return session.StatusError
	}
}

func (r *Refusal) endTurn(cause error) {
	if r.turnEnd == nil {
		r.turnEnd = cause
	} else {
		r.turnEnd = errors.Join(r.turnEnd, cause)
	}
}

func deniedBecause(v verdict) string {
	text := "Denied: " + strings.TrimSuffix(v.Reason, ".") + "."
	if v.feedback != "" {
		text += " They say: " + v.feedback
	}
	return text
}

func denied(v verdict) *Refusal {
	text := deniedBecause(v)
	if v.feedback == "" {
		text += " Do not try to get round this. Do what you can without it, and tell the user."
	}
	return &Refusal{Kind: Denied, verdict: v, forModel: text}
}

// builtinDenial is the verdict on a request that never came to a decision.
func builtinDenial(reason string) verdict {
	return verdict{Decision: policy.Decision{Action: policy.Deny, By: byBuiltin, Reason: reason}}
}

func unworkable(cause error) *Refusal {
	return &Refusal{Kind: Unworkable, verdict: builtinDenial(plain.Cut(cause.Error(), 300)), forModel: cause.Error()}
}

func unlogged(cause error) *Refusal {
	refusal := unworkable(cause)
	refusal.turnEnd = cause
	return refusal
}

const interruptedReason = "the turn was interrupted"

// NotRun is the result of a call that an interruption came before.
const NotRun = "This call was not run, because " + interruptedReason + "."

func overtaken(cause error) *Refusal {
	reason := reasonFor(cause)
	text := "This call was not run, because " + reason + "."
	return &Refusal{Kind: Overtaken, verdict: builtinDenial(reason), forModel: text, turnEnd: cause}
}

// reasonFor says, for the log and the model, what an error that stops a call stands for.
func reasonFor(cause error) string {
	_, unanswered := errors.AsType[*noAnswerError](cause)
	switch {
	case errors.Is(cause, errNoAnswerInTime), errors.Is(cause, workspace.ErrCommandEnded):
		return cause.Error()
	case errors.Is(cause, errRolledBack):
		return errRolledBack.Error()
	case errors.Is(cause, ErrHookStop):
		return ErrHookStop.Error()
	case errors.Is(cause, loop.ErrLimit):
		return "the turn met a limit"
	case errors.Is(cause, lock.ErrReentered):
		return "it was made from inside a callback that the agent was waiting for"
	case unanswered:
		return "a question got no answer, which ended the turn"
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return interruptedReason
	}
	return "the turn ended: " + plain.Line(cause.Error(), 200)
}

// ErrHookStop ends a turn because a hook asked for that.
var ErrHookStop = errors.New("a hook ended the turn")

// noAnswerError is the failure of whoever was to put a question to the person.
type noAnswerError struct {
	tool  string
	cause error
}

func (e *noAnswerError) Error() string {
	return "no answer came to the question about " + e.tool + ": " + e.cause.Error()
}
func (e *noAnswerError) Unwrap() error { return e.cause }

// turnEndError marks an error as one that ends the whole turn, however many
// sub-agents it passes through. Any other failure of a sub-agent is only its result.
type turnEndError struct{ cause error }

func (e *turnEndError) Error() string { return e.cause.Error() }
func (e *turnEndError) Unwrap() error { return e.cause }
