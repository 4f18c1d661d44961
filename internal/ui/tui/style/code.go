package style

import (
	"strings"

	"github.com/belay/belay/internal/ui/tui/syntax"
)

// Code highlights source in a language. It never changes the text.
func Code(source, language string) string {
	var out strings.Builder
	for kind, text := range syntax.Pieces(source, language) {
		out.WriteString(styleOf(kind).Of(text))
	}
	return out.String()
}

func styleOf(kind syntax.Kind) Style {
	switch kind {
	case syntax.Type, syntax.Number:
		return Cyan
	case syntax.Keyword:
		return Magenta
	case syntax.Comment:
		return Faint
	case syntax.String, syntax.Inserted:
		return Green
	case syntax.Name:
		return Blue
	case syntax.Deleted:
		return Red
	default:
		return Style{}
	}
}
