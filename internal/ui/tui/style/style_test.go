package style

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestWrappedLinesEachCarryTheirStyle(t *testing.T) {
	got := Wrap(Red.Of("one two")+" end", 4)
	if want := []string{"\x1b[31mone\x1b[m", "\x1b[31mtwo\x1b[39m", "end"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBreakingDropsNothingAndFitsWideCharacters(t *testing.T) {
	const text = "rm   -rf 日本語のパス   🎉 end"
	lines := Break(Cyan.Of(text), 7)
	if got := ansi.Strip(strings.Join(lines, "")); got != text {
		t.Errorf("got %q", got)
	}
	for _, line := range lines {
		if Width(line) > 7 {
			t.Errorf("%q is too wide", line)
		}
	}
}

func TestHighlightingColoursCodeAndKeepsItsText(t *testing.T) {
	sources := map[string]string{
		"go":     "func f() {\n\t// c\n}",
		"python": "def f():\n  return '''a\nb'''\n",
		"sh":     "if x; then echo \"a", "js": "let a = `b",
	}
	for language, source := range sources {
		if got := Code(source, language); got == source || ansi.Strip(got) != source || Colourless(got) == got {
			t.Errorf("%s: %q", language, got)
		}
	}
}

func TestADiffShowsLinesThatLookLikeItsHeader(t *testing.T) {
	got := ansi.Strip(strings.Join(Diff("--- a/f\n+++ b/f\n@@ -7,2 +7,2 @@\n same\n--- old\n+++ new\n", 40), "\n"))
	if want := "   7   same\n   8 - -- old\n   8 + ++ new"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
