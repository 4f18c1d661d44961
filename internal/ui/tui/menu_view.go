package tui

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/style"
)

// roomyHeight is the least height at which a question leaves the footer in view.
const roomyHeight = 36

// fitMenu lays out the menu's body, and prints it if the screen cannot hold it.
func (u *ui) fitMenu() {
	m := u.menu
	if m == nil || m.body == nil {
		return
	}
	if m.laidFor != u.columns() && !m.spilled {
		m.laid, m.laidFor = m.body(u.columns()), u.columns()
	}
	tooTall := func() bool {
		var f frame
		u.drawMenu(&f)
		return len(f.lines) > u.liveRows()
	}
	if !m.spilled && tooTall() {
		u.transcript.paragraph(u.menuTitle()...)
		u.print(m.laid...)
		m.spilled, u.transcript.shown = true, m.call
	}
	if len(m.facts) > 0 && tooTall() {
		u.transcript.paragraph(u.menuFacts()...)
		m.facts = nil
	}
}

func (u *ui) menuFacts() (lines []string) {
	for _, fact := range u.menu.facts {
		lines = append(lines, style.Item("  "+style.Faint.Of(fact.label), fact.text, u.columns())...)
	}
	return lines
}

func (u *ui) menuTitle() []string {
	colour := style.Faint
	if u.menu.question {
		colour = style.Yellow
	}
	return append([]string{u.rule(colour)}, style.Item("  ", style.Bold.Of(u.menu.title), u.columns())...)
}

func (u *ui) drawMenu(f *frame) {
	m, width := u.menu, u.columns()
	if m.spilled {
		f.add("")
		f.add(style.Item("  ", style.Bold.Of(m.title)+style.Yellow.Of(fmt.Sprintf("  ↑ %s above", plain.Count(len(m.laid), "line"))), width)...)
	} else {
		if !u.blank {
			f.add("")
		}
		f.add(u.menuTitle()...)
		if len(m.laid) > 0 {
			f.add(m.laid...)
			f.add("")
		}
	}
	if len(m.facts) > 0 {
		f.add(u.menuFacts()...)
		f.add("")
	}
	if m.search {
		u.drawInput(f, "  "+style.Faint.Of("Search: "))
	}
	u.drawChoices(f)
	if draft := u.editor.Text(); m.question && draft != "" {
		f.add(style.Faint.Of("  Your draft is kept: ") + u.transcript.line(lastBytes(draft, max(width-24, 8))))
	}
	f.add("  " + style.Faint.Of(u.menuKeys()))
	if m.call != 0 && u.height >= roomyHeight {
		f.add(u.rule(style.Faint))
		f.add(u.footer()...)
	}
}

func (u *ui) drawInput(f *frame, label string) {
	indent := style.Width(label)
	lines, x, y := u.menu.input.View(u.columns()-indent-1, 4)
	f.point(indent+x, y)
	f.add(style.Hang(label, strings.Repeat(" ", indent), lines)...)
}

func (u *ui) drawChoices(f *frame) {
	m := u.menu
	choices := m.visible()
	rows := len(choices)
	if !m.question {
		rows = min(rows, max(min(u.height-14, 10), 3))
	}
	top, labels := max(m.selected-rows+1, 0), 0
	for _, c := range choices {
		if c.hint != "" {
			labels = max(labels, min(style.Width(c.label), u.columns()*3/5))
		}
	}
	for i := top; i < top+rows; i++ {
		c, marker := choices[i], "  "
		if !m.search {
			marker += style.Faint.Of(strconv.Itoa(i+1) + ". ")
		}
		text := c.label
		if c.hint != "" {
			text = style.Pad(style.Fit(text, labels), labels)
		}
		if i == m.selected {
			if marker = style.Cyan.Of("❯") + marker[1:]; m.armed {
				text = style.Cyan.Of(style.Bold.Of(text))
			}
			if !m.search {
				f.point(0, 0)
			}
		}
		if !m.search && c.hint == "" {
			f.add(style.Item(marker, text, u.columns())...)
		} else {
			f.add(marker + text + "  " + style.Faint.Of(c.hint))
		}
		if i == m.selected && m.writing {
			u.drawInput(f, style.Cyan.Of("     › "))
		}
	}
	if len(choices) == 0 {
		f.add(style.Faint.Of("  Nothing matches."))
	} else if preview := choices[m.selected].preview; preview != nil {
		f.add("")
		f.add(preview()...)
	}
	f.add("")
}

func (u *ui) menuKeys() string {
	m := u.menu
	switch {
	case m.writing:
		return "enter sends · esc goes back"
	case !m.armed:
		return "…"
	case m.question:
		ahead := ""
		if u.transcript.waiting != nil {
			ahead = " · nothing is written yet"
		}
		return "↑↓ · enter confirms · esc stops" + ahead
	}
	position := ""
	if n := len(m.visible()); n > 7 {
		position = fmt.Sprintf("%d of %d · ", m.selected+1, n)
	}
	return cmp.Or(position, "↑↓ · ") + "enter chooses · esc closes"
}
