package tui

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/tui/editor"
	"github.com/belay/belay/internal/tui/style"
)

// A question takes an answer only after the keys have been still for this long,
// and for longer if a message is half written.
const (
	quiet         = 400 * time.Millisecond
	quietDrafting = 1200 * time.Millisecond
)

// roomyHeight is the least height at which a question leaves the footer in view.
const roomyHeight = 36

// menu is a question or a picker. Its texts are clean.
type menu struct {
	title string
	// body is shown whole: in place if it fits, else in the scrollback.
	body    func(width int) []string
	facts   []fact
	choices []choice
	// search lets typing narrow the choices, which then have no numbers.
	search bool
	// question marks a menu that came up unasked, so that keys may be on their way to it.
	question bool
	call     int // the call that it is about
	cancel   func()

	selected int
	armed    bool
	arming   int // counts the waits, of which only the last arms
	writing  bool
	input    editor.Editor // the search, or the feedback
	laid     []string
	laidFor  int
	spilled  bool
}

type fact struct{ label, text string }

type choice struct {
	label, hint string
	preview     func() []string
	do          func()
	// write, in place of do, first takes a line of text.
	write func(text string)
}

func (u *ui) show(m *menu) {
	u.menu, u.completion.items = m, nil
	if m.armed = !m.question; m.question {
		u.disarm()
	}
}

func (u *ui) disarm() {
	m, wait := u.menu, quiet
	if u.editor.Text() != "" {
		wait = quietDrafting
	}
	m.armed = false
	m.arming++
	arming := m.arming
	u.after(wait, func() {
		if m.arming == arming && u.menu == m {
			if m.armed = true; len(u.outbox) > 0 { // its body is still being printed
				u.disarm()
			}
		}
	})
}

func (m *menu) visible() []choice {
	if !m.search {
		return m.choices
	}
	var found []choice
	for _, c := range m.choices {
		if strings.Contains(strings.ToLower(c.label+" "+c.hint), strings.ToLower(m.input.Text())) {
			found = append(found, c)
		}
	}
	return found
}

func (u *ui) menuKey(msg tea.KeyPressMsg) {
	m, key := u.menu, msg.String()
	choices := m.visible()
	number, _ := strconv.Atoi(key)
	switch {
	case key == "esc" && m.writing:
		m.writing = false
	case key == "esc", key == "alt+esc", key == "ctrl+c":
		if u.menu = nil; m.cancel != nil {
			m.cancel()
		}
	case m.writing && key == "enter":
		u.menu = nil
		choices[m.selected].write(strings.TrimSpace(m.input.Expanded()))
	case m.writing:
		edit(&m.input, msg)
	case !m.armed:
		if number == 0 || u.editor.Text() != "" { // a lone digit is an answer that came too soon
			edit(&u.editor, msg)
		}
		u.disarm()
	case key == "up", key == "ctrl+p":
		m.selected = max(m.selected-1, 0)
	case key == "down", key == "ctrl+n":
		m.selected = max(min(m.selected+1, len(choices)-1), 0)
	case key == "enter" && len(choices) > 0:
		u.choose(choices[m.selected])
	case m.search:
		edit(&m.input, msg)
		m.selected = 0
	case number >= 1 && number <= len(choices) && (!m.question || u.editor.Text() == ""):
		m.selected = number - 1
		u.choose(choices[m.selected])
	case m.question && edit(&u.editor, msg): // the person is still writing their message
		u.disarm()
	}
}

func (u *ui) choose(c choice) {
	if u.menu.writing = c.write != nil; c.write == nil {
		u.menu = nil
		c.do()
	}
}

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
		return "enter confirms · esc stops" + ahead
	}
	position := ""
	if n := len(m.visible()); n > 7 {
		position = fmt.Sprintf("%d of %d · ", m.selected+1, n)
	}
	return cmp.Or(position, "↑↓ · ") + "enter chooses · esc closes"
}
