// Package plain keeps text from models, files and commands from acting on a
// terminal or disguising itself.
package plain

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text shows control, bidirectional and invisible characters as escapes. Newlines and tabs stay.
func Text(s string) string {
	s = strings.ReplaceAll(s, "\r\n", "\n")
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		switch {
		case !hidden(r) || r == utf8.RuneError:
			out.WriteRune(r)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

func hidden(r rune) bool {
	const nonJoiner, joiner = 0x200c, 0x200d // Persian, Indic scripts and emoji need them
	switch r {
	case '\n', '\t', nonJoiner, joiner:
		return false
	case utf8.RuneError: // may stand for a raw C1 byte
		return true
	}
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Line is Text on one line of at most limit characters.
func Line(s string, limit int) string {
	s = strings.TrimSpace(s)
	s = Cut(s, utf8.UTFMax*(limit+1))
	s = strings.NewReplacer("\n", " ⏎ ", "\t", " ").Replace(Text(s))
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:max(limit-1, 0)]) + "…"
	}
	return s
}

// Cut returns at most limit bytes from the start of s, without splitting a character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for end := limit; end > 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:limit]
}

// Ends returns s, or its start and end around a note of what was cut, within about limit bytes.
func Ends(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head, tail := Cut(s, limit/2), strings.ToValidUTF8(s[len(s)-limit/2:], "")
	return fmt.Sprintf("%s\n[%d bytes cut]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Count writes a number with its noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
