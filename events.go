package belay

import (
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/session"
)

// Event is something that an agent did: an [EntryEvent], a [TextEvent], an
// [OutputEvent] or a [RetryEvent]. Later releases may add others.
type Event interface{ isEvent() }

// EntryEvent is an entry that was just written to the session's log: a prompt,
// a reply, a decision, a result, a change, a notice. Do not modify it.
type EntryEvent struct{ session.Entry }

// TextEvent is a piece of a reply as it arrives, with secrets redacted. The whole reply follows as an [EntryEvent].
type TextEvent struct {
	Agent    string // a sub-agent, as in the log; empty for the main agent
	Text     string
	Thinking bool
}

// OutputEvent is a piece of a running call's output.
type OutputEvent struct {
	Call int
	Text string
}

// RetryEvent says that a request failed and will be sent again. The text that
// had arrived for it is void.
type RetryEvent struct {
	Agent   string
	Attempt int
	Wait    time.Duration
	Err     error
}

func (EntryEvent) isEvent()  {}
func (TextEvent) isEvent()   {}
func (OutputEvent) isEvent() {}
func (RetryEvent) isEvent()  {}

// Subscribe passes every later event to handle: in order, one at a time, and
// none dropped. A slow handler does not slow the model, but a request for
// approval, and the return of [Agent.Prompt], wait until it has caught up. So a
// handler must not itself prompt, call tools, rewind or close the agent.
func (a *Agent) Subscribe(handle func(Event)) (unsubscribe func()) {
	return a.inner.Events.Subscribe(func(event agent.Event) {
		switch event := event.(type) {
		case agent.EntryEvent:
			handle(EntryEvent(event))
		case agent.TextEvent:
			handle(TextEvent(event))
		case agent.OutputEvent:
			handle(OutputEvent(event))
		case agent.RetryEvent:
			handle(RetryEvent(event))
		}
	})
}
