package belay

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/model"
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
	q, subscriber := &a.events, &handle
	q.mu.Lock()
	defer q.mu.Unlock()
	q.subscribers = append(slices.Clip(q.subscribers), subscriber)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.subscribers = slices.DeleteFunc(slices.Clone(q.subscribers), func(s *func(Event)) bool { return s == subscriber })
	}
}

// eventQueue delivers on a goroutine of its own, so that whoever emits may hold
// locks that a handler needs.
type eventQueue struct {
	mu          sync.Mutex
	subscribers []*func(Event)
	waiting     []queued
	delivering  bool
}

type queued struct {
	event   Event
	reached chan struct{} // in place of an event
}

func (q *eventQueue) emit(event Event) { q.push(queued{event: event}) }

// flush returns when all earlier events have been handled.
func (q *eventQueue) flush() {
	if reached := make(chan struct{}); q.push(queued{reached: reached}) {
		<-reached
	}
}

func (q *eventQueue) push(item queued) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.subscribers) == 0 {
		return false
	}
	if q.waiting = append(q.waiting, item); !q.delivering {
		q.delivering = true
		go q.deliver()
	}
	return true
}

func (q *eventQueue) deliver() {
	for {
		q.mu.Lock()
		if len(q.waiting) == 0 {
			q.waiting, q.delivering = nil, false
			q.mu.Unlock()
			return
		}
		item, subscribers := q.waiting[0], q.subscribers
		q.waiting = q.waiting[1:]
		q.mu.Unlock()
		if item.reached != nil {
			close(item.reached)
			continue
		}
		for _, handle := range subscribers {
			(*handle)(item.event)
		}
	}
}

// textStream turns one agent's deltas into events, with secrets redacted even where a delta splits one.
type textStream struct {
	agent     *Agent
	name      string
	kind      model.BlockType
	redacting io.WriteCloser
}

func (s *textStream) add(delta model.Delta) {
	if delta.Type != s.kind || s.redacting == nil {
		if s.redacting != nil {
			_ = s.redacting.Close() // Write never fails
		}
		s.kind, s.redacting = delta.Type, s.agent.gate.Redacting(s)
	}
	_, _ = io.WriteString(s.redacting, delta.Text)
}

func (s *textStream) Write(text []byte) (int, error) {
	if len(text) > 0 {
		s.agent.events.emit(TextEvent{Agent: s.name, Text: string(text), Thinking: s.kind == model.Thinking})
	}
	return len(text), nil
}
