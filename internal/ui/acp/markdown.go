package acp

import (
	"strings"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/plain"
)

// Clients render text as Markdown. These keep what is not meant as Markdown from acting as it.

// fence makes a code block that nothing in text can close.
func fence(language, text string) string {
	longest := 2
	run := 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	mark := strings.Repeat("`", longest+1)
	return mark + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + mark + "\n"
}

// visible shows control and invisible characters as escapes, apart from line ends.
func visible(text string) string {
	lines := strings.Split(text, "\r\n")
	for i, line := range lines {
		lines[i] = plain.Text(line)
	}
	return strings.Join(lines, "\r\n")
}

func verbatim(language, text string) wire.ToolCallContent {
	return wire.ToolContent(wire.TextBlock(fence(language, visible(text))))
}

// prose is a sentence that wraps, and holds no link, image, tag or emphasis.
func prose(text string) string {
	escapes := strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "__", `\_\_`, "[", `\[`, "<", `\<`, "~", `\~`)
	return escapes.Replace(plain.Text(text))
}
