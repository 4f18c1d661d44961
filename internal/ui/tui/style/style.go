// Package style colours and wraps text for a terminal.
//
// It uses only the terminal's own palette and its faint attribute. Whoever made
// the palette made it legible on its background, so light and dark need no query.
package style

import (
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

// A Style is one attribute. Different attributes nest.
type Style struct{ on, off string }

const (
	plainWeight = "\x1b[22m"
	plainColour = "\x1b[39m"
	reset       = "\x1b[m"
)

// The styles.
var (
	Bold      = Style{"\x1b[1m", plainWeight}
	Faint     = Style{"\x1b[2m", plainWeight}
	Italic    = Style{"\x1b[3m", "\x1b[23m"}
	Underline = Style{"\x1b[4m", "\x1b[24m"}
	Red       = Style{"\x1b[31m", plainColour}
	Green     = Style{"\x1b[32m", plainColour}
	Yellow    = Style{"\x1b[33m", plainColour}
	Blue      = Style{"\x1b[34m", plainColour}
	Magenta   = Style{"\x1b[35m", plainColour}
	Cyan      = Style{"\x1b[36m", plainColour}
)

// Of returns text in the style. The zero Style leaves it as it is.
func (s Style) Of(text string) string {
	if s.on == "" || text == "" {
		return text
	}
	return s.on + strings.ReplaceAll(text, s.off, s.off+s.on) + s.off
}

var colours = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		Red.on, "", Green.on, "", Yellow.on, "", Blue.on, "", Magenta.on, "", Cyan.on, "", plainColour, "")
})

// Colourless takes the colours out of text, and leaves its other styles.
func Colourless(text string) string { return colours().Replace(text) }

// Width is how many columns a line takes.
func Width(line string) int { return ansi.StringWidth(line) }

// Fit cuts a line to width, with an ellipsis.
func Fit(line string, width int) string { return ansi.Truncate(line, max(width, 1), "…") }

// Pad fills a line with blanks up to width.
func Pad(line string, width int) string { return line + strings.Repeat(" ", max(width-Width(line), 0)) }

// Wrap breaks prose between words.
func Wrap(text string, width int) []string {
	width = max(width, 2)
	return Break(strings.ReplaceAll(ansi.Wrap(untab(text), width, ""), " \n", "\n"), width)
}

// Break breaks text at the last column, and drops nothing.
func Break(text string, width int) []string {
	return Lines(ansi.Hardwrap(untab(text), max(width, 2), true))
}

func untab(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// Lines splits text so that each line opens and closes its own styles.
func Lines(text string) []string {
	lines := strings.Split(untab(text), "\n")
	var open []Style
	for i, line := range lines {
		for _, s := range open {
			lines[i] = s.on + lines[i]
		}
		for {
			start := strings.Index(line, "\x1b[")
			end := strings.IndexByte(line[max(start, 0):], 'm')
			if start < 0 || end < 0 {
				break
			}
			open = openAfter(open, line[start:start+end+1])
			line = line[start+end+1:]
		}
		if len(open) > 0 {
			lines[i] += reset
		}
	}
	return lines
}

// openAfter returns the styles that are open after a sequence.
func openAfter(open []Style, sequence string) []Style {
	var next Style
	for _, s := range [...]Style{Bold, Faint, Italic, Underline, Red, Green, Yellow, Blue, Magenta, Cyan} {
		if s.on == sequence {
			next = s
		}
	}
	kept := open[:0]
	for _, s := range open {
		if sequence != reset && s.off != sequence && s.off != next.off {
			kept = append(kept, s)
		}
	}
	if next.on != "" {
		kept = append(kept, next)
	}
	return kept
}

// Hang puts first before the first line, and rest before the others.
func Hang(first, rest string, lines []string) []string {
	hung := make([]string, len(lines))
	for i, line := range lines {
		hung[i] = first + line
		first = rest
	}
	return hung
}

// Item wraps text beside a marker.
func Item(marker, text string, width int) []string {
	return Hang(marker, strings.Repeat(" ", Width(marker)), Wrap(text, width-Width(marker)))
}
