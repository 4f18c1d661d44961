package markdown

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/plain"
)

func shown(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestEachKindOfBlockIsLaidOut(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\nSome *words* that must wrap here.": "Title\n\nSome words that must\nwrap here.",
		"3. one\n   - two\n4. three":                 "3. one\n   • two\n4. three",
		"> quoted":                                   "│ quoted",
		"```go\nif a {\n\tb()\n}\n```":               "  if a {\n      b()\n  }",
		"So:\n| a | `n` |\n|---|--:|\n| 日本 | 10 |":   "So:\na      n\n────────\n日本  10",
		"[a](http://b) <!-- c -->":                   "a (http://b) <!-- c\n-->",
		"[hidden]: http://b":                         "[hidden]: http://b",
		"&#27;[2J &amp; &#x202e;":                    `\x1b[2J & \u202e`,
	} {
		if got := shown(Render(source, 20)); got != want {
			t.Errorf("%q gives\n%s\nwant\n%s", source, got, want)
		}
	}
}

func numbered(layout string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, layout, i+1)
	}
	return text.String()
}

func TestAStreamPrintsWhatTheWholeDocumentWould(t *testing.T) {
	blocks := []string{
		"## Heading\n", "Setext\n===\n", strings.Repeat("many **bold** words ", 30) + "\n",
		"> a\n> b\n", "---\n", "    indented\n",
		"- a\n  - b\n- c\n\n  more\n", numbered("%d. item\n", 50), "```go\n" + numbered("x := %d\n\n", 40) + "```\n",
		"| a | b |\n|---|---|\n" + numbered("| %d | cell |\n", 12), "日本語のテキスト\n", "<div>\nraw\n</div>\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var source string
		for _, i := range random.Perm(len(blocks))[:5] {
			source += blocks[i] + "\n"
		}
		stream := Stream{Clean: plain.Text}
		var printed []string
		for rest := source; rest != ""; {
			n := min(1+random.IntN(60), len(rest))
			stream.Write(rest[:n])
			final, _ := stream.Take(40)
			printed, rest = append(printed, final...), rest[n:]
		}
		if got, want := shown(append(printed, stream.Close(40)...)), shown(Render(source, 40)); got != want {
			t.Fatalf("streamed:\n%s\nwhole:\n%s", got, want)
		}
	}
}

func TestAStreamForgetsWhatItHasPrinted(t *testing.T) {
	for opening, line := range map[string]string{"": "A paragraph.\n\n", "```go\n": "x := 1\n", "List:\n": "- item\n"} {
		stream := Stream{Clean: plain.Text}
		stream.Write(opening)
		for range 100 {
			stream.Write(strings.Repeat(line, 5))
			stream.Take(80)
		}
		if kept := len(stream.source) / len(line); kept > 40 {
			t.Errorf("%d lines like %q are still held", kept, line)
		}
	}
}
