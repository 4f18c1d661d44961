package acp

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// view turns a session's events into the client's updates.
//
// The protocol cannot take an update back. So what the model does on top of an
// edit that awaits approval is held until the edit is allowed.
type view struct {
	dir    string
	blobs  session.Blobs
	redact func(string) string
	write  func(wire.SessionUpdate)

	mu           sync.Mutex
	unannounced  map[callKey]model.Block // the model's calls that have no entry yet
	calls        map[int]*call
	pendingEdits []*pendingEdit
	midText      bool // the client's last update was a piece of the agent's message
}

// callKey is what the model calls a call.
type callKey struct{ agent, id string }

// pendingEdit is an edit that the model takes as made, and what has been built on it.
type pendingEdit struct {
	edit  *call
	held  []wire.SessionUpdate
	later []*call
}

func newView(dir string, blobs session.Blobs, redact func(string) string, write func(wire.SessionUpdate)) *view {
	return &view{
		dir: dir, blobs: blobs, redact: redact, write: write,
		unannounced: map[callKey]model.Block{},
		calls:       map[int]*call{},
	}
}

func (v *view) send(update wire.SessionUpdate) {
	if update.ToolCallUpdate == nil { // which changes a call in place, and so interrupts no text
		v.midText = update.AgentMessageChunk != nil
	}
	v.write(update)
}

// sendOrHold sends an update, or holds it behind the newest edit that waits.
func (v *view) sendOrHold(update wire.SessionUpdate) {
	if n := len(v.pendingEdits); n > 0 {
		v.pendingEdits[n-1].held = append(v.pendingEdits[n-1].held, update)
	} else {
		v.send(update)
	}
}

// say sends Belay's own words, as a paragraph of the agent's message.
func (v *view) say(markdown string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.paragraph(markdown)
}

func (v *view) paragraph(markdown string) {
	if v.midText {
		markdown = "\n\n" + markdown
	}
	v.send(wire.UpdateAgentMessageText(strings.TrimRight(markdown, "\n") + "\n\n"))
	v.midText = false
}

func (v *view) notice(text string) { v.say(v.quote(text)) }

func (v *view) quote(text string) string {
	return "> Belay: " + strings.ReplaceAll(prose(v.redact(text)), "\n", "\n> ")
}

func (v *view) show(event belay.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch event := event.(type) {
	case belay.TextEvent:
		if event.Agent == "" {
			v.text(event.Text, event.Thinking)
		}
	case belay.OutputEvent:
		v.output(event.Call, event.Text)
	case belay.RetryEvent:
		if event.Agent == "" {
			text := fmt.Sprintf("The answer starts again in %.1f s: %v", event.Wait.Seconds(), event.Err)
			v.paragraph(v.quote(text))
		}
	case belay.EntryEvent:
		v.entry(event.Entry)
	}
}

func (v *view) text(text string, thinking bool) {
	if thinking {
		v.sendOrHold(wire.UpdateAgentThoughtText(text))
	} else {
		v.sendOrHold(wire.UpdateAgentMessageText(text))
	}
}

func (v *view) entry(entry session.Entry) {
	switch entry.Type {
	case session.TypeReply:
		for _, block := range entry.Message.Calls() {
			v.unannounced[callKey{entry.Agent, block.ID}] = block
		}
	case session.TypePending:
		edit := v.announce(entry.Agent, *entry.Call, wire.ToolCallStatusPending)
		edit.speculative = true
		v.pendingEdits = append(v.pendingEdits, &pendingEdit{edit: edit})
	case session.TypeCall:
		v.decided(entry.Agent, *entry.Call)
	case session.TypeResult:
		v.finished(entry.Agent, *entry.Result)
	case session.TypeChanges:
		v.changed(*entry.Changed)
	case session.TypeNotice:
		v.paragraph(v.quote(entry.Notice))
	case session.TypeCompaction:
		if entry.Agent == "" {
			v.paragraph(v.quote("The conversation was summarised to fit the context. The log keeps all of it."))
		}
	}
}

// releasePendingEdit sends what was held behind the first waiting edit, which is now allowed.
func (v *view) releasePendingEdit() {
	first := v.pendingEdits[0]
	v.pendingEdits = v.pendingEdits[1:]
	for _, update := range first.held {
		v.send(update)
	}
	for _, c := range first.later {
		c.hidden = false
	}
}

// discardPendingEdits follows a refusal: the words built on the edit are dropped, and the calls shown as failed.
func (v *view) discardPendingEdits() {
	waiting := v.pendingEdits
	v.pendingEdits = nil
	for _, p := range waiting {
		for _, c := range p.later {
			c.hidden = false
			c.discarded = true
		}
	}
	for i, p := range waiting {
		if i == 0 {
			v.fail(p.edit, "This edit was not made.")
		}
		for _, c := range p.later {
			v.send(c.start(wire.ToolCallStatusPending))
			v.fail(c, "Discarded: it was built on an edit that was not made.")
		}
	}
}

// endTurn closes the calls that are still open, and forgets those that can change no more.
func (v *view) endTurn() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closeOpenCalls()
}

func (v *view) closeOpenCalls() {
	v.discardPendingEdits()
	for number, c := range v.calls {
		switch {
		case c.speculative && c.status == wire.ToolCallStatusInProgress: // allowed, and it changed nothing
			v.update(c, wire.ToolCallStatusCompleted)
		case c.isOpen():
			v.fail(c, "The turn ended before this call did.")
		}
		if !c.background {
			delete(v.calls, number)
		}
	}
	clear(v.unannounced)
}

func imageBlock(image model.Picture) wire.ContentBlock {
	return wire.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}
