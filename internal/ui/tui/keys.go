package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/ui/tui/editor"
)

// edit gives a key to an editor, and reports whether it had a use for it.
func edit(e *editor.Editor, msg tea.KeyPressMsg) bool {
	if msg.Text != "" {
		e.Insert(msg.Text)
		return true
	}
	return e.Key(msg.String())
}

// keyName is the name of a key that is not text. Typed text has none, whatever it spells.
func keyName(msg tea.KeyPressMsg) string {
	if msg.Text != "" {
		return ""
	}
	return msg.String()
}

func isInterruptKey(key string) bool { return key == "esc" || key == "alt+esc" || key == "ctrl+c" }

func (u *ui) paste(text string) {
	if u.menu != nil {
		u.menuPaste(text)
		return
	}
	u.editor.Paste(text)
	u.complete()
}

func (u *ui) key(msg tea.KeyPressMsg) {
	key := keyName(msg)
	switch {
	case u.leaving:
	case key == "ctrl+z":
		u.do(tea.Suspend)
	case u.menu != nil:
		u.menuKey(msg)
	case u.completionKey(key):
	case u.controlKey(key):
		u.completion.items = nil
	default:
		edit(&u.editor, msg)
		u.complete()
	}
}

func (u *ui) controlKey(key string) bool {
	empty := u.editor.Text() == ""
	again := key == u.lastKey && time.Since(u.lastKeyAt) < time.Second
	switch {
	case key == "enter" && strings.HasSuffix(u.editor.Before(), `\`):
		u.editor.Replace(1, "\n")
	case key == "enter":
		u.submit()
	case isInterruptKey(key) && u.busy() && u.work.ctx.Err() == nil:
		u.interrupt()
	case key == "ctrl+c" && !empty:
		u.editor.Set("")
	case key == "ctrl+c" && u.armedToLeave, key == "ctrl+d" && empty:
		u.leave()
	case key == "ctrl+c":
		u.hint = leaveHint
	case u.agent == nil:
		return false
	case (key == "esc" && again || key == "alt+esc") && empty && !u.busy():
		u.rewind("")
	case key == "up", key == "ctrl+p":
		if !u.editor.MoveRows(-1, u.editorWidth()) {
			u.history.Step(&u.editor, 1)
		}
	case key == "down", key == "ctrl+n":
		if !u.editor.MoveRows(1, u.editorWidth()) {
			u.history.Step(&u.editor, -1)
		}
	case key == "ctrl+r":
		u.searchHistory()
	case key == "shift+tab":
		u.cycleMode()
	case key == "ctrl+o":
		u.toggleBypass("")
	default:
		return false
	}
	return true
}

const leaveHint = "Press Ctrl+C again to leave"

func (u *ui) searchHistory() {
	m := &menu{title: "Earlier prompts", kind: searchMenu}
	for _, entry := range slices.Backward(u.history.Entries) {
		m.choices = append(m.choices, choice{label: u.transcript.line(entry), do: func() { u.editor.Set(entry) }})
	}
	u.showMenu(m)
}
