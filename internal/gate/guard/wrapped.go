package guard

import (
	"slices"
	"strings"
)

// wrapWidth is the narrowest at which common encoders break lines: xxd -p at 60, openssl at 64, base64 at 76.
const wrapWidth = 60

// unwrapped is text without the line breaks that follow a full line of encoded
// text. Other breaks stay, so that ordinary output is never held back at one.
type unwrapped struct {
	text    string
	joins   []int // where in text a break was
	removed []int // the bytes taken out up to each join
}

func unwrap(text string) unwrapped {
	var u unwrapped
	var b strings.Builder
	copied, end := 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if len(body) == len(line) || len(body) < wrapWidth ||
			strings.ContainsFunc(body[len(body)-wrapWidth:], notEncoded) {
			continue
		}
		b.WriteString(text[copied : end-len(line)+len(body)])
		copied = end
		u.joins = append(u.joins, b.Len())
		u.removed = append(u.removed, end-b.Len())
	}
	if u.joins != nil {
		b.WriteString(text[copied:])
		u.text = b.String()
	}
	return u
}

func notEncoded(c rune) bool {
	letterOrDigit := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
	return !letterOrDigit && c != '+' && c != '/' && c != '-' && c != '_'
}

// source returns where the byte at offset stood before.
func (u unwrapped) source(offset int) int {
	if passed, _ := slices.BinarySearch(u.joins, offset+1); passed > 0 {
		return offset + u.removed[passed-1]
	}
	return offset
}
