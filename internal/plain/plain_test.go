package plain

import "testing"

func TestNothingActsOnATerminalOrHides(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\r\n世界":            "a\tb\n世界",
		"\x1b]52;c;x\a":         `\x1b]52;c;x\x07`,
		"safe\rrm -rf":          `safe\x0drm -rf`,
		"\u009b2J \x9b2J":       "\\u009b2J \uFFFD2J",
		"a\u202eb\u200bc\u2028": `a\u202eb\u200bc\u2028`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestShorteningKeepsCharactersWhole(t *testing.T) {
	if got := Cut("世界", 4) + Line(" a\nbcdefg ", 6) + Ends("世界世界世界", 8); got != "世a ⏎ b…世\n[12 bytes cut]\n界" {
		t.Errorf("got %q", got)
	}
}
