package tui

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ui/commands"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

// runCommand runs a slash command off the loop. Messages wait for it, so that they take effect in order.
func (u *ui) runCommand(command commands.Command, args string) {
	screen := commandScreen{u: u, current: u.session}
	invocation := commands.Invocation{Session: u.session, Output: screen, Terminal: screen, Args: args}
	u.commandIsRunning = true
	u.startWork(cmp.Or(command.Activity, "Reading"), func(ctx context.Context) step {
		invocation.Context = ctx
		err := command.Invoke(invocation)
		return func() {
			u.commandIsRunning = false
			u.report(err)
		}
	})
}

// commandScreen is the terminal as a slash command sees it. Its methods are called off the loop.
type commandScreen struct {
	u       *ui
	current *commands.Session
}

func (s commandScreen) Say(text string) { s.u.post(func() { s.u.transcript.note(text) }) }

func (s commandScreen) Warn(text string) { s.u.post(func() { s.u.transcript.warn(text) }) }

func (s commandScreen) Table(rows []commands.Row) { s.u.post(func() { s.u.transcript.table(rows) }) }

func (s commandScreen) Report(text string) {
	s.u.post(func() {
		t := s.u.transcript
		t.paragraph(t.indented(text, t.columns())...)
	})
}

func (s commandScreen) Diff(patch string) {
	s.u.post(func() {
		t := s.u.transcript
		t.paragraph(style.Diff(t.clean(patch), t.columns())...)
	})
}

func (s commandScreen) Offer(offered commands.Menu) { s.u.post(func() { s.u.showOffer(offered) }) }

func (s commandScreen) Confirm(ctx context.Context, question commands.Confirmation) (int, error) {
	answers := make(chan int, 1)
	s.u.post(func() { s.u.showConfirmation(question, answers) })
	select {
	case index := <-answers:
		if index == len(question.Answers) {
			return 0, commands.ErrDeclined
		}
		return index, nil
	case <-ctx.Done():
		s.u.post(s.u.closeMenu)
		return 0, ctx.Err()
	}
}

func (s commandScreen) ReplaceSession(options belay.Options) error {
	adopt, err := s.u.openSession(options, s.current)
	if err == nil {
		s.u.post(adopt)
	}
	return err
}

func (s commandScreen) OfferPrompt(text string) {
	s.u.post(func() {
		if s.u.editor.Text() == "" {
			s.u.editor.Paste(text)
		}
	})
}

func (s commandScreen) Keys() []commands.Row { return keyHelp() }

func (s commandScreen) Leave() { s.u.post(s.u.leave) }

func (u *ui) showOffer(offered commands.Menu) {
	if u.menu != nil && u.menu.kind == questionMenu {
		u.transcript.note("A question came first. Answer it, then give the command again.")
		return
	}
	t := u.transcript
	m := &menu{kind: pickerMenu, title: offered.Title, selected: offered.Selected}
	if offered.Searchable {
		m.kind = searchMenu
	}
	labelWidth := 0
	for _, row := range offered.Facts {
		if row.Name != "" {
			labelWidth = max(labelWidth, style.Width(row.Name)+2)
		}
	}
	for _, row := range offered.Facts {
		m.facts = append(m.facts, fact{style.Pad(row.Name, labelWidth), t.line(row.Text)})
	}
	for _, c := range offered.Choices {
		picked := message{text: c.Line, typed: c.Line, fromMenu: true}
		shown := choice{label: t.line(c.Label), hint: t.line(c.Hint), do: func() { u.dispatch(picked) }}
		if c.TakesBack != nil {
			shown.preview = func() []string { return t.takenBack(c.TakesBack()) }
		}
		m.choices = append(m.choices, shown)
	}
	u.showMenu(m)
}

// showConfirmation sends the index of the answer, or one past the last for Cancel.
func (u *ui) showConfirmation(question commands.Confirmation, answers chan<- int) {
	m := &menu{kind: questionMenu, title: question.Title, no: len(question.Answers)}
	for i, label := range append(question.Answers, "Cancel") {
		m.choices = append(m.choices, choice{label: label, do: func() { answers <- i }})
	}
	m.cancel = m.choices[m.no].do
	if question.Details != "" {
		m.body = func(width int) []string { return u.transcript.indented(question.Details, width) }
	}
	if question.Risky {
		m.selected = m.no
	}
	u.showMenu(m)
}

func (t *transcript) takenBack(touches []session.Touch) []string {
	if len(touches) == 0 {
		return []string{style.Faint.Of("  No file has changed since.")}
	}
	return append([]string{style.Faint.Of("  Takes back:")}, t.touchedFiles(touches)...)
}

func (t *transcript) table(rows []commands.Row) {
	nameWidth := 0
	for _, row := range rows {
		nameWidth = max(nameWidth, min(style.Width(t.line(row.Name)), t.columns()/3))
	}
	t.paragraph()
	for _, row := range rows {
		name := style.Cyan.Of(t.line(row.Name))
		if style.Width(name) > nameWidth {
			t.print(style.Item("  ", name, t.columns())...)
			name = ""
		}
		t.print(style.Item("  "+style.Pad(name, nameWidth+2), t.clean(row.Text), t.columns())...)
	}
}

// indented wraps each line of a report below its own start.
func (t *transcript) indented(text string, width int) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimRight(t.clean(text), "\n"), "\n") {
		rest := strings.TrimLeft(line, " ")
		indent := "  " + line[:min(len(line)-len(rest), width/2)]
		if style.Width(indent+rest) <= width {
			lines = append(lines, indent+rest)
		} else {
			lines = append(lines, style.Hang(indent, indent+"  ", style.Wrap(rest, width-len(indent)-2))...)
		}
	}
	return lines
}
