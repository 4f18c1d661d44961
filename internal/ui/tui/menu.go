package tui

import (
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/ui/tui/editor"
)

// A question takes an answer only after the keys have been still for this long,
// and for longer if a message is half written.
const (
	quiet         = 400 * time.Millisecond
	quietDrafting = 1200 * time.Millisecond
)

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
	no       int // its choice that refuses
	cancel   func()

	selected int
	beforeNo int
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
		if m.beforeNo = m.selected; u.draftIs("n", "no") {
			m.selected = m.no
		}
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
			u.draft(msg)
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
	case number >= 1 && number <= len(choices) && (!m.question || !u.drafting()):
		m.selected = number - 1
		u.choose(choices[m.selected])
	case m.question && u.draft(msg): // the person is still writing their message
		u.disarm()
	}
}

// draft gives a key to the message that is being written. A draft that says no
// moves the selection there, so that the Enter which follows it approves nothing.
func (u *ui) draft(msg tea.KeyPressMsg) bool {
	m, refused := u.menu, u.draftIs("n", "no")
	used := edit(&u.editor, msg)
	switch refuses := u.draftIs("n", "no"); {
	case refuses && !refused:
		m.selected, m.beforeNo = m.no, m.selected
	case refused && !refuses:
		m.selected = m.beforeNo
	}
	return used
}

// drafting reports whether a message is half written. A bare yes or no is meant for the question.
func (u *ui) drafting() bool { return !u.draftIs("", "y", "yes", "n", "no") }

func (u *ui) draftIs(words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(u.editor.Text())))
}

func (u *ui) choose(c choice) {
	if u.menu.question && !u.drafting() {
		u.editor.Set("")
	}
	if u.menu.writing = c.write != nil; c.write == nil {
		u.menu = nil
		c.do()
	}
}
