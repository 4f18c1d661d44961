package frontmatter

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzLineEndingsDoNotMatter(f *testing.F) {
	f.Add("---\nname: a\ndescription: Use it: always\ntools: Read, Grep\n---\nBody.\n")
	f.Add("\n---\ntools:\n  - Read\n  - &a [*a]\ndescription: >\n  folded\ndisable-model-invocation: true\n---")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		want := fmt.Sprint(Parse([]byte(text)))
		for _, ending := range []string{"\r\n", "\r"} {
			if got := fmt.Sprint(Parse([]byte(strings.ReplaceAll(text, "\n", ending)))); got != want {
				t.Errorf("with %q: %q, want %q", ending, got, want)
			}
		}
	})
}
