package agent

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/internal/lock"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Event is something that an agent did. The root package describes each kind.
type Event interface{ isEvent() }

// The kinds of event.
type (
	EntryEvent struct{ session.Entry }
	TextEvent  struct {
		Agent    string
		Text     string
		Thinking bool
	}
	OutputEvent struct {
		Call int
		Text string
	}
	RetryEvent struct {
		Agent   string
		Attempt int
		Wait    time.Duration
		Err     error
	}
)

func (EntryEvent) isEvent()  {}
func (TextEvent) isEvent()   {}
func (OutputEvent) isEvent() {}
func (RetryEvent) isEvent()  {}

// Events delivers on a goroutine of its own, so that whoever emits may hold locks that a handler needs.
type Events struct {
	mu          sync.Mutex
	subscribers []*subscriber
	queue       []queuedEvent
	delivering  bool
	deliverer   string // the goroutine that runs the handlers, once one has run
}

type subscriber struct{ handle func(Event) }

// queuedEvent is an event, or a mark that somebody is waiting to reach.
type queuedEvent struct {
	event   Event
	reached chan struct{}
}

// Subscribe passes every later event to handle: in order, one at a time, and none dropped.
func (e *Events) Subscribe(handle func(Event)) (unsubscribe func()) {
	added := &subscriber{handle}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.subscribers = append(slices.Clip(e.subscribers), added)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.subscribers = slices.DeleteFunc(slices.Clone(e.subscribers), func(s *subscriber) bool { return s == added })
	}
}

func (e *Events) emit(event Event) { e.push(queuedEvent{event: event}) }

// flush returns when all earlier events have been handled. A handler cannot wait for itself, and returns at once.
func (e *Events) flush() {
	if e.insideHandler() {
		return
	}
	reached := make(chan struct{})
	if e.push(queuedEvent{reached: reached}) {
		<-reached
	}
}

func (e *Events) insideHandler() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.deliverer != "" && e.deliverer == lock.Goroutine()
}

// push reports false if there is nobody to deliver to.
func (e *Events) push(item queuedEvent) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.subscribers) == 0 {
		return false
	}
	e.queue = append(e.queue, item)
	if !e.delivering {
		e.delivering = true
		go e.deliver()
	}
	return true
}

func (e *Events) deliver() {
	self := lock.Goroutine()
	for {
		item, subscribers, ok := e.pop(self)
		switch {
		case !ok:
			return
		case item.reached != nil:
			close(item.reached)
		default:
			for _, s := range subscribers {
				s.handle(item.event)
			}
		}
	}
}

func (e *Events) pop(deliverer string) (item queuedEvent, subscribers []*subscriber, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		e.queue = nil
		e.delivering = false
		e.deliverer = ""
		return item, nil, false
	}
	e.deliverer = deliverer
	item = e.queue[0]
	e.queue = e.queue[1:]
	return item, e.subscribers, true
}

// textStream turns one agent's deltas into events, with secrets redacted even where a delta splits one.
type textStream struct {
	events   *Events
	redactor *guard.Redactor
	agent    string

	kind      model.BlockType
	redacting io.WriteCloser
}

func (s *textStream) add(delta model.Delta) {
	if s.redacting != nil && delta.Type != s.kind {
		_ = s.redacting.Close() // Write never fails
		s.redacting = nil
	}
	if s.redacting == nil {
		s.kind = delta.Type
		s.redacting = s.redactor.Writer(s)
	}
	_, _ = io.WriteString(s.redacting, delta.Text)
}

func (s *textStream) Write(text []byte) (int, error) {
	if len(text) > 0 {
		s.events.emit(TextEvent{Agent: s.agent, Text: string(text), Thinking: s.kind == model.Thinking})
	}
	return len(text), nil
}
