package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/ui/tui/style"
)

func (u *ui) View() tea.View {
	var f frame
	switch {
	case !u.started:
		return tea.NewView("")
	case u.leaving:
		f.add(" ")
	case u.menu != nil:
		u.drawMenu(&f)
	default:
		f.add(u.transcript.live(u.spinner())...)
		if len(f.lines) > 0 || !u.blank {
			f.add("")
		}
		f.add(u.activity()...)
		u.drawEditor(&f)
		if len(u.completion.items) > 0 {
			f.add(u.completion.view(u.columns(), u.height/3)...)
		} else {
			f.add(u.footer()...)
		}
	}
	return u.draw(f)
}

func (u *ui) rule(colour style.Style) string { return colour.Of(strings.Repeat("─", u.columns())) }

func (u *ui) spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return style.Cyan.Of(string(frames[int(time.Since(u.work.since)/(2*tickEvery))%len(frames)]))
}

// activity says what is going on, and what waits.
func (u *ui) activity() (lines []string) {
	t := u.transcript
	if elapsed := time.Since(u.work.since); u.busy() && (u.work.turn || elapsed > 150*time.Millisecond) {
		label, facts := u.work.label, []string{elapsed.Truncate(time.Second).String(), "esc interrupts"}
		if t.thinking != "" && u.work.ctx.Err() == nil {
			thought := style.Wrap(t.clean(strings.TrimSpace(t.thinking)), u.columns()-2)
			for _, line := range thought[max(len(thought)-2, 0):] {
				lines = append(lines, "  "+style.Faint.Of(style.Italic.Of(line)))
			}
			label = "Thinking"
		}
		open := t.openTodos()
		if len(open) > 0 && u.work.turn {
			facts = slices.Insert(facts, 1, fmt.Sprintf("%d of %d tasks done", len(t.todos)-len(open), len(t.todos)))
		}
		lines = append(lines, u.spinner()+" "+label+"  "+style.Faint.Of(strings.Join(facts, " · ")))
		if t.retry != "" {
			lines = append(lines, "  "+style.Yellow.Of(t.retry))
		}
		for i := 0; u.work.turn && i < min(len(open), 3); i++ {
			lines = append(lines, t.todo(open[i]))
		}
	}
	when := "  ↳ for the next step: "
	if !u.busy() {
		when = "  ↳ goes with your next message: "
	}
	for _, text := range t.steering {
		lines = append(lines, style.Faint.Of(when)+t.line(text))
	}
	for _, waiting := range u.later {
		lines = append(lines, style.Faint.Of("  ↳ when this ends: ")+t.line(waiting.text))
	}
	return lines
}

func (u *ui) editorWidth() int { return u.columns() - 3 }

func (u *ui) drawEditor(f *frame) {
	colour := style.Faint
	if strings.HasPrefix(u.editor.Text(), "!") {
		colour = style.Magenta
	}
	lines, x, y := u.editor.View(u.editorWidth(), max(u.height/2-2, 1))
	switch {
	case u.editor.Text() != "":
	case u.work.turn:
		lines[0] = style.Faint.Of("Type to steer")
	default:
		lines[0] = style.Faint.Of("Ask anything · / commands · @ files · ! shell")
	}
	f.add(u.rule(colour))
	f.point(x+2, y)
	f.add(style.Hang(style.Cyan.Of(style.Bold.Of("› ")), "  ", lines)...)
	f.add(u.rule(colour))
}
