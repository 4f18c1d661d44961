package tui

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

// How many lines a call shows.
const (
	liveOutputLines   = 5
	outputLines       = 4
	failedOutputLines = 10
	ownOutputLines    = 200
	diffLines         = 40
	touchedLines      = 6
)

const maxDiffed = 1 << 20

// call is a call that has yet to be printed.
type call struct {
	session.Call
	agent   string
	started time.Time
	output  string
	further []session.Call
	changes []session.Change
	result  *session.Result
}

// own reports whether the person made the call.
func (c *call) own() bool { return c.ID == "" }

func (t *transcript) track(entry session.Entry) *call {
	c := &call{Call: *entry.Call, agent: entry.Agent, started: time.Now()}
	t.calls = append(t.calls, c)
	return c
}

func (t *transcript) find(number int) *call {
	if i := slices.IndexFunc(t.calls, func(c *call) bool { return c.Number == number }); i >= 0 {
		return t.calls[i]
	}
	return nil
}

func (t *transcript) forget(c *call) {
	t.calls = slices.DeleteFunc(t.calls, func(other *call) bool { return other == c })
}

func (t *transcript) changed(changed *session.Changed) {
	if c := t.find(changed.Call); c != nil {
		c.changes = append(c.changes, changed.Files...)
	} else if changed.Mechanism == "direct" {
		t.print(t.diffs(changed.Call, changed.Files)...)
	} else if job := t.jobs[changed.Call]; job != nil && len(changed.Files) > 0 {
		t.paragraph(t.heading(style.Faint.Of("·"), job, "in the background")...)
		t.print(t.touched(history.Touched([]*history.Changes{{Changes: changed.Changes}}))...)
	}
	if len(changed.Skipped) > 0 {
		t.warn(fmt.Sprintf("Call %d is not wholly on record, so a rewind may miss: %s", changed.Call, plain.Cut(strings.Join(changed.Skipped, "; "), 400)))
	}
}

// heading is a call's own line. Its facts go below it if the subject needs the room.
func (t *transcript) heading(mark string, c *call, facts string) []string {
	name := style.Bold.Of(t.line(c.Tool))
	if agent, _, _ := strings.Cut(c.agent, "#"); agent != "" {
		name = style.Magenta.Of(t.line(agent)) + " " + name
	}
	head := mark + " " + name + " " + t.line(c.Subject)
	room := t.columns() - style.Width(facts) - 2
	if style.Width(head) <= room || room >= 70 {
		return []string{style.Fit(head, room) + "  " + style.Faint.Of(facts)}
	}
	return append([]string{style.Fit(head, t.columns())}, style.Item("  ", style.Faint.Of(facts), t.columns())...)
}

func (t *transcript) running(c *call, spinner string) []string {
	if c.Decision == "" {
		return t.heading(style.Yellow.Of("?"), c, "waits for approval")
	}
	return append(t.heading(spinner, c, time.Since(c.started).Truncate(time.Second).String()), t.output(c.output, liveOutputLines, false)...)
}

func (t *transcript) finish(c *call) {
	t.forget(c)
	result := c.result
	if slices.Contains(c.Flags, session.FlagBackground) {
		t.jobs[c.Number] = c
	}
	if c.Tool == "todo" && result.Status == session.StatusOK && c.agent == "" {
		t.setTodos(result.Todos)
		return
	}
	mark, facts := style.Green.Of("✓"), found(c.Tool, result)+duration(time.Duration(result.Millis)*time.Millisecond)+" · "+t.verdict(c.Call)
	if c.Tool == "plan" && len(c.further) > 0 {
		c.Call, c.further, facts = c.further[0], nil, t.verdict(c.further[0])
	}
	var body []string
	switch {
	case result.Status == session.StatusInterrupted:
		mark, facts = style.Yellow.Of("■"), "interrupted"
		if body = t.output(c.output, outputLines, true); c.Decision == "deny" {
			facts = "not run"
		}
	case result.Status == session.StatusError && c.Tool != "bash":
		mark, facts, body = style.Red.Of("✗"), "failed", t.explanation(plain.Cut(result.Text, 400))
	case c.Decision == "deny":
		mark, facts = style.Red.Of("✗"), t.verdict(c.Call)
		if _, feedback, said := strings.Cut(result.Text, " They say: "); said {
			body = t.explanation("“" + feedback + "”")
		} else if c.By != "user" {
			body = t.explanation(c.Reason)
		}
	case c.Tool == "bash" || c.Tool == "job":
		limit := outputLines
		if result.Status == session.StatusError {
			mark, limit = style.Red.Of("✗"), failedOutputLines
		}
		if c.own() {
			limit = ownOutputLines
		}
		body = t.output(printed(result), limit, true)
	}
	for _, further := range c.further {
		if further.Decision == "deny" {
			body = append(body, t.explanation(further.Subject+": "+t.verdict(further))...)
		}
	}
	if c.Tool == "edit" || c.Tool == "write" {
		body = append(body, t.diffs(c.Number, c.changes)...)
	} else {
		body = append(body, t.touched(result.Touched)...)
	}
	if !t.inCalls {
		t.space()
	}
	t.print(append(t.heading(mark, c, facts), body...)...)
	t.inCalls = len(body) == 0
}

// found counts what a read or a search gave the model, which is not shown.
func found(tool string, result *session.Result) string {
	nouns, counted := map[string][2]string{"read": {"line", "lines"}, "grep": {"match", "matches"}, "glob": {"file", "files"}, "ls": {"entry", "entries"}}[tool]
	if !counted || result.Status != session.StatusOK || len(result.Images) > 0 {
		return ""
	}
	n := 0
	for line := range strings.Lines(result.Text) {
		line = strings.TrimSpace(line)
		remark := strings.Contains(line, " ") && strings.ContainsAny(line[:1], "[(") || strings.HasPrefix(line, "No ") && strings.HasSuffix(line, ".")
		if line != "" && !remark {
			n++
		}
	}
	if n == 1 {
		return "1 " + nouns[0] + " · "
	}
	return fmt.Sprintf("%d %s · ", n, nouns[1])
}

// printed is a command's result without the notes that are shown in another way.
func printed(result *session.Result) string {
	text := strings.TrimPrefix(result.Text, "(no output)")
	if at := strings.LastIndex("\n"+text, "\n[changed: "); at >= 0 && len(result.Touched) > 0 {
		_, rest, _ := strings.Cut(text[at:], "\n")
		return text[:at] + rest
	}
	return text
}

// verdict says who decided a call.
func (t *transcript) verdict(c session.Call) string {
	who := c.By
	switch c.By {
	case "user":
		who = "you"
	case "builtin":
		who = "Belay"
	case "rule", "grant":
		who = strings.TrimSpace(c.By + " " + style.Fit(t.line(c.Rule), 40))
	case "mode":
		if who = modeName(c.Mode) + " mode"; strings.Contains(c.Reason, "auto_allow") {
			who = "auto_allow"
		}
	}
	facts := []string{"allowed by " + who}
	if c.Decision == "deny" {
		facts[0] = "denied by " + who
	} else if c.By == "builtin" {
		facts[0] = "needs no approval"
	}
	if c.Sandbox == "off" {
		facts = append(facts, "no sandbox")
	}
	for _, flag := range c.Flags {
		if flag != session.FlagUntrusted && flag != session.FlagEscalated {
			facts = append(facts, t.line(flag))
		}
	}
	return strings.Join(facts, " · ")
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d.Milliseconds(), 1))
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func gutter(lines []string) []string {
	bar := style.Faint.Of("  │ ")
	return style.Hang(bar, bar, lines)
}

func (t *transcript) explanation(text string) []string {
	return gutter(style.Wrap(t.clean(strings.TrimSpace(text)), t.columns()-4))
}

// output shows the end of what a command printed, as a terminal would have left it but without its colours.
func (t *transcript) output(text string, limit int, count bool) (shown []string) {
	if text = strings.TrimRight(text, " \r\n"); text == "" {
		return nil
	}
	lines := strings.Split(t.redact(ansi.Strip(strings.ToValidUTF8(text, "\uFFFD"))), "\n")
	if earlier := len(lines) - limit; earlier > 1 || earlier > 0 && !count {
		if lines = lines[earlier:]; count {
			shown = append(shown, style.Faint.Of("… "+plain.Count(earlier, "earlier line")))
		}
	}
	for _, line := range lines {
		line = strings.TrimRight(line, "\r")
		line = plain.Text(line[strings.LastIndexByte(line, '\r')+1:])
		if limit == ownOutputLines {
			shown = append(shown, style.Break(line, t.columns()-4)...)
		} else {
			shown = append(shown, style.Faint.Of(style.Fit(style.Lines(line)[0], t.columns()-4)))
		}
	}
	return gutter(shown)
}

func (t *transcript) touched(touches []session.Touch) (lines []string) {
	for i, touch := range touches {
		if i == touchedLines && len(touches) > i+1 {
			return append(lines, style.Faint.Of("  … and more; /diff shows all"))
		}
		colour := map[string]style.Style{session.Created: style.Green, session.Deleted: style.Red, session.Modified: style.Yellow}[touch.Kind]
		lines = append(lines, style.Fit("  "+colour.Of(t.line(touch.Kind))+" "+t.line(touch.Path), t.columns()))
	}
	return lines
}

func (t *transcript) diffs(number int, changes []session.Change) (lines []string) {
	if number == t.shown {
		return nil
	}
	for _, change := range changes {
		if cmp.Or(change.After.Type, change.Before.Type) != session.TypeFile {
			continue
		}
		before, readBefore := t.contents(change.Before)
		after, readAfter := t.contents(change.After)
		if readBefore && readAfter {
			lines = append(lines, style.Diff(t.clean(udiff.Unified("a", "b", before, after)), t.columns())...)
		} else {
			lines = append(lines, t.touched([]session.Touch{{Path: change.Path, Kind: change.Kind}})...)
		}
	}
	if more := len(lines) - diffLines; more > 1 {
		return append(lines[:diffLines], style.Faint.Of("   … "+plain.Count(more, "more line")+"; /diff shows all"))
	}
	return lines
}

// contents returns a saved file, if it is text of a size to show.
func (t *transcript) contents(state session.State) (string, bool) {
	if state.Blob == "" || state.Size > maxDiffed {
		return "", state.Type == ""
	}
	data, err := t.blobs.Get(state.Blob)
	return t.redact(string(data)), err == nil && bytes.IndexByte(data, 0) < 0
}

// setTodos prints the list when it is new or done. In between it is among the live lines.
func (t *transcript) setTodos(todos []session.Todo) {
	fresh := !slices.EqualFunc(t.todos, todos, func(a, b session.Todo) bool { return a.Text == b.Text })
	if t.todos = todos; len(todos) > 0 && (fresh || len(t.openTodos()) == 0) {
		t.paragraph(style.Bold.Of("Tasks"))
		for _, todo := range todos {
			t.print(t.todo(todo))
		}
	}
}

func (t *transcript) openTodos() []session.Todo {
	return slices.DeleteFunc(slices.Clone(t.todos), func(todo session.Todo) bool { return todo.Status == "completed" })
}

func (t *transcript) todo(todo session.Todo) string {
	text := style.Fit(t.line(todo.Text), t.columns()-4)
	switch todo.Status {
	case "completed":
		return style.Green.Of("  ✓ ") + style.Faint.Of(text)
	case "in_progress":
		return style.Cyan.Of("  ▸ ") + text
	}
	return style.Faint.Of("  ○ ") + text
}
