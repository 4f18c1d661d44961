package agent

import (
	"slices"
	"sync"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// inbox holds messages for the model's next step: Belay's notes, and words with which the person steers a turn.
type inbox struct {
	mu        sync.Mutex
	entries   []session.Entry
	steerable bool
}

func contextEntry(message model.Message) session.Entry {
	return session.Entry{Type: session.TypeContext, Body: session.Body{Message: &message}}
}

func isSteering(entry session.Entry) bool { return entry.Steering }

// post leaves a note.
func (i *inbox) post(message model.Message) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.entries = append(i.entries, contextEntry(message))
}

// steer leaves the person's words. It reports false if no turn is running to take them.
func (i *inbox) steer(message model.Message) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.steerable {
		entry := contextEntry(message)
		entry.Steering = true
		i.entries = append(i.entries, entry)
	}
	return i.steerable
}

func (i *inbox) openSteering() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.steerable = true
}

// closeSteeringIfIdle ends the turn's steering, unless words are waiting.
func (i *inbox) closeSteeringIfIdle() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if slices.ContainsFunc(i.entries, isSteering) {
		return false
	}
	i.steerable = false
	return true
}

// dropSteering ends the turn's steering. Words that it did not take were meant for it, not for the next one.
func (i *inbox) dropSteering() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.steerable = false
	i.entries = slices.DeleteFunc(i.entries, isSteering)
}

func (i *inbox) takeAll() []session.Entry {
	i.mu.Lock()
	defer i.mu.Unlock()
	taken := i.entries
	i.entries = nil
	return taken
}

// takeNotes leaves the person's words, which must not come before the prompt that they steer.
func (i *inbox) takeNotes() []session.Entry {
	i.mu.Lock()
	defer i.mu.Unlock()
	notes := slices.DeleteFunc(slices.Clone(i.entries), isSteering)
	i.entries = slices.DeleteFunc(i.entries, func(entry session.Entry) bool { return !entry.Steering })
	return notes
}

// putBack returns entries to the front.
func (i *inbox) putBack(entries []session.Entry) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.entries = append(entries, i.entries...)
}
