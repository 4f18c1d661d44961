package editor

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestKeysEditByCharacterWordAndLine(t *testing.T) {
	for _, c := range []struct{ text, keys, want string }{
		{"ae\u0301👩‍💻", "backspace backspace", "a|"},
		{"go test ./a/b", "ctrl+w", "go test |"},
		{"go test ./a/b", "alt+backspace", "go test ./a/|"},
		{"one\ntwo", "ctrl+u ctrl+u", "one|"},
		{"one two", "alt+b ctrl+k home ctrl+y", "two|one "},
		{"日本", "home right delete ctrl+j", "日\n|"},
		{"", "backspace delete left right ctrl+w ctrl+k ctrl+u", "|"},
	} {
		var e Editor
		e.Set(c.text)
		for key := range strings.FieldsSeq(c.keys) {
			e.Key(key)
		}
		if got := e.Before() + "|" + e.Text()[len(e.Before()):]; got != c.want {
			t.Errorf("%q after %s is %q, want %q", c.text, c.keys, got, c.want)
		}
	}
}

func TestTheCursorFollowsWrappingAndWideCharacters(t *testing.T) {
	var e Editor
	e.Set("ab cdef 日本語")
	if lines, x, y := e.View(8, 5); !slices.Equal(lines, []string{"ab cdef ", "日本語"}) || x != 6 || y != 1 {
		t.Errorf("got %q at %d,%d", lines, x, y)
	}
	if !e.MoveRows(-1, 8) || e.Before() != "ab cde" || e.MoveRows(-1, 8) {
		t.Errorf("a row up is after %q", e.Before())
	}
}

func TestALongPasteIsOneLabelAndIsSentWhole(t *testing.T) {
	var e Editor
	e.Paste(strings.Repeat("line\r\n", 20))
	if e.Text() != "[paste 1: 20 lines]" || e.Expanded() != strings.Repeat("line\n", 20) {
		t.Errorf("shows %q, sends %q", e.Text(), e.Expanded())
	}
	e.Key("backspace")
	if e.Paste("\x1b[2J"); e.Expanded() != `\x1b[2J` {
		t.Errorf("left %q", e.Expanded())
	}
}

func TestHistoryIsKeptOwnerOnlyAndGivesTheDraftBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history", "h.jsonl")
	for _, entry := range []string{"first\nprompt", "second", "second"} {
		if h, err := OpenHistory(path); err != nil || h.Add(entry) != nil {
			t.Fatal("the history was not saved", err)
		}
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	h, _ := OpenHistory(path)
	var e Editor
	e.Set("draft")
	var seen []string
	for _, n := range []int{1, 1, 1, -1, -1} {
		h.Step(&e, n)
		seen = append(seen, e.Text())
	}
	if want := []string{"second", "first\nprompt", "first\nprompt", "second", "draft"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q", seen)
	}
}
