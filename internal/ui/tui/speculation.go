package tui

import (
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

// The model works on while an edit waits for approval. None of that is shown until the edit has landed.

// holdBack takes an event that comes while an edit waits, and reports false if it is to be shown now.
func (t *transcript) holdBack(event belay.Event) bool {
	edit := t.pendingEdit
	entry, _ := event.(belay.EntryEvent)
	switch {
	case entry.Type == session.TypeNotice:
		return false
	case entry.Type == session.TypeCall && entry.Call.Number == edit.Number:
		edit.Call = *entry.Call
		edit.started = time.Now()
		if edit.allowedAndAnswered() && len(edit.result.Touched) == 0 {
			t.releasePendingEdit()
		}
	case entry.Type == session.TypeChanges && entry.Changed.Call == edit.Number:
		edit.changes = append(edit.changes, entry.Changed.Files...)
		t.releasePendingEdit()
	case entry.Type == session.TypeResult && entry.Result.Call == edit.Number:
		edit.result = entry.Result
		if edit.result.Status != session.StatusOK {
			t.discardPendingEdit()
		}
	default:
		t.held = append(t.held, event)
	}
	return true
}

func (c *call) allowedAndAnswered() bool { return c.Decision == "allow" && c.result != nil }

func (t *transcript) takePendingEdit() (edit *call, held []belay.Event) {
	edit, held = t.pendingEdit, t.held
	t.pendingEdit = nil
	t.held = nil
	return edit, held
}

// releasePendingEdit shows an edit that has landed, and what the model did meanwhile.
func (t *transcript) releasePendingEdit() {
	edit, held := t.takePendingEdit()
	t.printCall(edit)
	for _, event := range held {
		t.observe(event)
	}
}

// discardPendingEdit shows an edit that did not land. The log has forked, so what followed it is void.
func (t *transcript) discardPendingEdit() {
	edit, held := t.takePendingEdit()
	t.printCall(edit)
	steps := 0
	for _, event := range held {
		if entry, _ := event.(belay.EntryEvent); entry.Type == session.TypeReply {
			steps++
		}
	}
	if steps > 0 {
		text := "Dropped " + plain.Count(steps, "step") + " that the model had taken ahead. No file was changed."
		t.print(style.Item("  ", style.Faint.Of(text), t.columns())...)
	}
}

// releaseEditsWithoutChanges shows edits that were allowed and, having changed nothing, have no more to report.
func (t *transcript) releaseEditsWithoutChanges() {
	for t.pendingEdit != nil && t.pendingEdit.allowedAndAnswered() {
		t.releasePendingEdit()
	}
}
