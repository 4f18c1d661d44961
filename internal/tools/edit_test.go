package tools

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSpliceReplacesTheTextWhateverItsLineEndings(f *testing.F) {
	f.Add("one\r\nx\ntwo\n", "x\nt", "\n\ny")
	f.Add("a\r\n\xfc\xb0", "a", "é\n")
	f.Add("\r\n\r\n", "\n", "")
	f.Fuzz(func(t *testing.T, raw, from, to string) {
		text := toLF(raw)
		if from == "" || !utf8.ValidString(from) || !utf8.ValidString(to) || strings.Contains(text+from+to, "\r") {
			t.Skip("arguments come from JSON, and a lone CR can pair up with an LF")
		}
		got := splice(raw, text, from, to)
		if want := strings.ReplaceAll(text, from, to); toLF(got) != want {
			t.Errorf("got %q, want %q with its endings", got, want)
		}
		if strings.Count(raw, "\r\n") == strings.Count(raw, "\n") && raw != text && got != toCRLF(toLF(got)) {
			t.Errorf("%q got an LF ending: %q", raw, got)
		}
		nearest(text, from)
	})
}
