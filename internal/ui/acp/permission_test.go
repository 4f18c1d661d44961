package acp

import (
	"flag"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func drawText(t *rapid.T, label string, most int, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most).Draw(t, label), "")
}

// Files this short make one hunk that holds all of them.
func TestARequestsDiffGivesBackBothTexts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := []string{"a\n", "\n", "b\r\n", "@@ -1 +1 @@\n", "--- a\n", "+", `\ No newline`}
		before, after := drawText(t, "before", 3, pieces...), drawText(t, "after", 3, pieces...)
		if before == after {
			return
		}
		content := hunks("/f", udiff.Unified("a/f", "b/f", before, after))
		if len(content) != 1 || *content[0].Diff.OldText != before || content[0].Diff.NewText != after {
			t.Fatalf("%d hunks, the first %q to %q", len(content), *content[0].Diff.OldText, content[0].Diff.NewText)
		}
	})
}

func TestOutputAndNoticesDoNotActAsMarkdown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hostile := drawText(t, "text", 8,
			"```", "`", "\n", "\r", "~~~", "![x](y)", "<b>", `\`, "**a**", " ", "<http://x>")
		for _, markdown := range []string{fence("", hostile), "Why: " + prose(hostile)} {
			document := goldmark.DefaultParser().Parse(text.NewReader([]byte(markdown)))
			_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
				switch node.Kind() {
				case ast.KindLink, ast.KindAutoLink, ast.KindImage, ast.KindRawHTML,
					ast.KindHTMLBlock, ast.KindEmphasis:
					t.Fatalf("%q holds %s", markdown, node.Kind())
				}
				return ast.WalkContinue, nil
			})
		}
	})
}
