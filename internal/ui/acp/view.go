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

	mu      sync.Mutex
	asked   map[[2]string]model.Block // the model's calls that have no entry yet, by agent and id
	calls   map[int]*call
	waiting []*proposal
	midText bool // the client's last update was a piece of the agent's message
}

// proposal is an edit that the model takes as made, and what has been built on it.
type proposal struct {
	edit  *call
	held  []wire.SessionUpdate
	later []*call
}

func newView(dir string, blobs session.Blobs, redact func(string) string, write func(wire.SessionUpdate)) *view {
	return &view{dir: dir, blobs: blobs, redact: redact, write: write, asked: map[[2]string]model.Block{}, calls: map[int]*call{}}
}

func (v *view) send(update wire.SessionUpdate) {
	v.midText = update.AgentMessageChunk != nil || v.midText && update.ToolCallUpdate != nil
	v.write(update)
}

// emit sends an update, or holds it behind the newest edit that waits.
func (v *view) emit(update wire.SessionUpdate) {
	if n := len(v.waiting); n > 0 {
		v.waiting[n-1].held = append(v.waiting[n-1].held, update)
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
			v.paragraph(v.quote(fmt.Sprintf("The answer starts again in %.1f s: %v", event.Wait.Seconds(), event.Err)))
		}
	case belay.EntryEvent:
		v.entry(event.Entry)
	}
}

func (v *view) text(text string, thinking bool) {
	if thinking {
		v.emit(wire.UpdateAgentThoughtText(text))
	} else {
		v.emit(wire.UpdateAgentMessageText(text))
	}
}

func (v *view) entry(entry session.Entry) {
	switch entry.Type {
	case session.TypeReply:
		for _, block := range entry.Message.Calls() {
			v.asked[[2]string{entry.Agent, block.ID}] = block
		}
	case session.TypePending:
		edit := v.begin(entry.Agent, *entry.Call, wire.ToolCallStatusPending)
		edit.ahead = true
		v.waiting = append(v.waiting, &proposal{edit: edit})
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

// release sends what was held behind the first waiting edit, which is now allowed.
func (v *view) release() {
	first := v.waiting[0]
	v.waiting = v.waiting[1:]
	for _, update := range first.held {
		v.send(update)
	}
	for _, c := range first.later {
		c.hidden = false
	}
}

// discard follows the refusal of an edit: the words built on it are dropped, and the calls shown as failed.
func (v *view) discard() {
	waiting := v.waiting
	v.waiting = nil
	for _, p := range waiting {
		for _, c := range p.later {
			c.hidden, c.discarded = false, true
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

// endTurn settles the calls that are still open, and forgets those that can change no more.
func (v *view) endTurn() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.settle()
}

func (v *view) settle() {
	v.discard()
	for number, c := range v.calls {
		switch {
		case c.ahead && c.status == wire.ToolCallStatusInProgress: // allowed, and it changed nothing
			v.update(c, wire.ToolCallStatusCompleted)
		case c.open():
			v.fail(c, "The turn ended before this call did.")
		}
		if !c.background {
			delete(v.calls, number)
		}
	}
	clear(v.asked)
}

func imageBlock(image model.Picture) wire.ContentBlock {
	return wire.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}
