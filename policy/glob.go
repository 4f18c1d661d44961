package policy

import (
	"strings"

	"github.com/belay/belay/internal/shell"
)

// A glob is a text split at its wildcards, each of which stands for any text.
type glob []string

func newGlob(pattern string) glob { return strings.Split(pattern, "*") }

func (g glob) match(text string) bool {
	if len(g) == 1 {
		return text == g[0]
	}
	text, ok := strings.CutPrefix(text, g[0])
	if !ok {
		return false
	}
	text, ok = strings.CutSuffix(text, g[len(g)-1])
	if !ok {
		return false
	}
	for _, part := range g[1 : len(g)-1] {
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
	}
	return true
}

// couldMatch reports whether some value of text's run-time parts makes it match.
func (g glob) couldMatch(text string) bool {
	first, last := strings.Index(text, shell.RunTime), strings.LastIndex(text, shell.RunTime)
	switch {
	case first < 0:
		return g.match(text)
	case len(g) == 1:
		// A run-time word may also vanish, and its blank with it.
		return glob(
			strings.Split(strings.ReplaceAll(text, " "+shell.RunTime, shell.RunTime), shell.RunTime),
		).match(g[0])
	}
	head, tail, end := text[:first], text[last+1:], g[len(g)-1]
	return (strings.HasPrefix(head, g[0]) || strings.HasPrefix(g[0], head)) &&
		(strings.HasSuffix(tail, end) || strings.HasSuffix(end, tail))
}

type globs []glob

func (gs globs) match(text string) bool {
	for _, g := range gs {
		if g.match(text) {
			return true
		}
	}
	return false
}

func (gs globs) couldMatch(text string) bool {
	for _, g := range gs {
		if g.couldMatch(text) {
			return true
		}
	}
	return false
}

// commandGlobs lets a final " *" also match no arguments at all.
func commandGlobs(pattern string) globs {
	if bare, ok := strings.CutSuffix(pattern, " *"); ok {
		return globs{newGlob(pattern), newGlob(bare)}
	}
	return globs{newGlob(pattern)}
}

func isBlank(c rune) bool { return c == ' ' || c == '\t' }

// squeeze turns each run of blanks into one.
func squeeze(s string) string {
	if !strings.Contains(s, "  ") && !strings.Contains(s, "\t") {
		return strings.Trim(s, " ")
	}
	return strings.Join(strings.FieldsFunc(s, isBlank), " ")
}
