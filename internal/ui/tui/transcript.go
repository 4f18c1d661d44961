package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/markdown"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

// transcript turns an agent's events into lines.
type transcript struct {
	*screen
	blobs  session.Blobs
	redact func(string) string

	stream   markdown.Stream
	open     []string // the lines of the answer that may still change
	streamed bool     // the reply has come in pieces
	unlaid   bool     // some of them are not yet laid out
	begun    bool     // some of its lines are printed
	thinking string   // the end of what the model is thinking
	retry    string

	calls    []*call       // running, or waiting for approval
	jobs     map[int]*call // printed, and still able to change files
	inCalls  bool          // the last line printed was a call's own
	todos    []session.Todo
	steering []string // typed, and not yet heard by the model
	shown    int      // the call whose diff a question has put into the scrollback

	// What follows an edit that waits for approval is held back until it is known to count.
	waiting *call
	held    []belay.Event
}

func newTranscript(s *screen, blobs session.Blobs) *transcript {
	t := &transcript{screen: s, blobs: blobs, jobs: map[int]*call{}, redact: func(text string) string { return text }}
	t.stream.Clean = t.clean
	return t
}

// clean makes text from a model, a file or a command safe to style.
func (t *transcript) clean(text string) string { return plain.Text(t.redact(text)) }

// line is clean for what must stay on one line.
func (t *transcript) line(text string) string { return plain.Line(t.redact(text), 400) }

// paragraph prints lines after a blank one.
func (t *transcript) paragraph(lines ...string) {
	t.space()
	t.print(lines...)
	t.inCalls = false
}

func (t *transcript) say(marker, text string) {
	t.paragraph(style.Item(marker, t.clean(text), t.columns())...)
}

func (t *transcript) note(format string, args ...any) {
	t.say(style.Faint.Of("· "), fmt.Sprintf(format, args...))
}

func (t *transcript) warn(text string) { t.say(style.Yellow.Of("! "), text) }
func (t *transcript) fail(err error)   { t.say(style.Red.Of("✗ "), err.Error()) }

func (t *transcript) prompt(text string) {
	t.paragraph(style.Item(style.Cyan.Of(style.Bold.Of("› ")), style.Bold.Of(plain.Ends(t.clean(text), 4000)), t.columns())...)
}

func (t *transcript) observe(event belay.Event) {
	if t.waiting != nil && t.hold(event) {
		return
	}
	switch event := event.(type) {
	case belay.TextEvent:
		switch t.retry = ""; {
		case event.Agent != "":
		case event.Thinking:
			t.thinking = lastBytes(t.thinking+event.Text, 2000)
		default:
			t.stream.Write(event.Text)
			t.streamed, t.unlaid, t.thinking = true, true, ""
		}
	case belay.OutputEvent:
		if c := t.find(event.Call); c != nil {
			c.output = lastBytes(c.output+event.Text, 4000)
		}
	case belay.RetryEvent:
		t.retry = fmt.Sprintf("Trying again in %.0f s: %s", max(event.Wait.Seconds(), 1), t.line(event.Err.Error()))
		if event.Agent == "" {
			t.voidAnswer()
		}
	case belay.EntryEvent:
		t.entry(event.Entry)
	}
}

func lastBytes(text string, n int) string { return text[max(len(text)-n, 0):] }

func (t *transcript) entry(entry session.Entry) {
	switch entry.Type {
	case session.TypeReply:
		if t.retry = ""; entry.Agent == "" {
			if !t.streamed {
				t.stream.Write(entry.Message.Text())
			}
			t.endAnswer()
		}
	case session.TypeContext:
		if entry.Steering {
			text := entry.Message.Text()
			if i := slices.Index(t.steering, text); i >= 0 {
				t.steering = slices.Delete(t.steering, i, i+1)
			}
			t.prompt(text)
		}
	case session.TypePending:
		t.waiting = t.track(entry)
	case session.TypeCall:
		if c := t.find(entry.Call.Number); c != nil && entry.Call.More {
			c.further = append(c.further, *entry.Call)
		} else if !entry.Call.More {
			t.track(entry)
		}
	case session.TypeResult:
		if c := t.find(entry.Result.Call); c != nil {
			c.result = entry.Result
			t.finish(c)
		}
	case session.TypeChanges:
		t.changed(entry.Changed)
	case session.TypeCompaction:
		if entry.Agent == "" {
			t.note("The conversation was summarised to fit the context. The log keeps all of it; the model now has:")
			t.print(t.explanation(plain.Ends(t.redact(entry.Compaction.Summary), 4000))...)
		}
	case session.TypeNotice:
		t.warn(entry.Notice)
	}
}

// hold takes an event that comes while an edit waits, and reports false if it is to be shown now.
func (t *transcript) hold(event belay.Event) bool {
	c := t.waiting
	entry, _ := event.(belay.EntryEvent)
	switch {
	case entry.Type == session.TypeNotice:
		return false
	case entry.Type == session.TypeCall && entry.Call.Number == c.Number:
		c.Call, c.started = *entry.Call, time.Now()
		if c.Decision == "allow" && c.result != nil && len(c.result.Touched) == 0 {
			t.release()
		}
	case entry.Type == session.TypeChanges && entry.Changed.Call == c.Number:
		c.changes = append(c.changes, entry.Changed.Files...)
		t.release()
	case entry.Type == session.TypeResult && entry.Result.Call == c.Number:
		if c.result = entry.Result; c.result.Status != session.StatusOK {
			t.discard()
		}
	default:
		t.held = append(t.held, event)
	}
	return true
}

// release shows an edit that has landed, and what the model did meanwhile.
func (t *transcript) release() {
	c, held := t.waiting, t.held
	t.waiting, t.held = nil, nil
	t.finish(c)
	for _, event := range held {
		t.observe(event)
	}
}

// discard shows an edit that did not land. The log has forked, so what followed it is void.
func (t *transcript) discard() {
	c, steps := t.waiting, t.stepsAhead()
	t.waiting, t.held = nil, nil
	if t.finish(c); steps > 0 {
		t.print(style.Item("  ", style.Faint.Of("Dropped "+plain.Count(steps, "step")+" that the model had taken ahead. No file was changed."), t.columns())...)
	}
}

// settle releases edits that were allowed and, having changed nothing, have no more to report.
func (t *transcript) settle() {
	for t.waiting != nil && t.waiting.Decision == "allow" && t.waiting.result != nil {
		t.release()
	}
}

func (t *transcript) stepsAhead() (steps int) {
	for _, event := range t.held {
		if entry, _ := event.(belay.EntryEvent); entry.Type == session.TypeReply {
			steps++
		}
	}
	return steps
}

// advance lays out what has arrived since the last frame.
func (t *transcript) advance() {
	if t.waiting != nil && time.Since(t.waiting.started) > 2*time.Second {
		t.settle()
	}
	if t.unlaid {
		var final []string
		final, t.open = t.stream.Take(t.columns() - 2)
		t.unlaid = false
		t.answer(final)
	}
}

func (t *transcript) answer(lines []string) {
	if len(lines) > 0 && !t.begun {
		t.paragraph()
	}
	t.print(t.marked(lines)...)
	t.begun = t.begun || len(lines) > 0
}

func (t *transcript) marked(lines []string) []string {
	marker := "  "
	if !t.begun {
		marker = "● "
	}
	lines = style.Hang(marker, "  ", lines)
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			lines[i] = ""
		}
	}
	return lines
}

func (t *transcript) endAnswer() {
	t.answer(t.stream.Close(t.columns() - 2))
	t.open, t.streamed, t.unlaid, t.begun, t.thinking = nil, false, false, false, ""
}

func (t *transcript) voidAnswer() {
	t.stream.Close(t.columns())
	if t.begun {
		t.warn("That answer broke off and does not count. The model starts it again.")
	}
	t.endAnswer()
}

func (t *transcript) endTurn() {
	t.settle()
	t.endAnswer()
	if t.waiting != nil {
		t.forget(t.waiting)
	}
	t.waiting, t.held, t.todos, t.retry = nil, nil, nil, ""
}

// live returns the lines that are still changing.
func (t *transcript) live(spinner string) (lines []string) {
	if len(t.open) > 0 && !t.begun && !t.blank {
		lines = append(lines, "")
	}
	for _, line := range t.marked(t.open[max(len(t.open)-t.height, 0):]) {
		lines = append(lines, style.Break(line, t.columns())...)
	}
	if len(t.calls) > 0 && !t.inCalls && !t.blank {
		lines = append(lines, "")
	}
	for _, c := range t.calls {
		lines = append(lines, t.running(c, spinner)...)
	}
	return lines
}
