package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/shell"
)

// describe names an effect for a person.
func (q *inquiry) describe(e *judged) string {
	switch e.Kind {
	case run:
		return "`" + shorten(e.command.Text) + "`"
	case Host:
		return "reaching " + shorten(e.Host)
	case Read, Write:
		verb := "reading "
		if e.removes {
			verb = "removing "
		} else if e.Kind == Write {
			verb = "writing "
		}
		if strings.Contains(e.path, shell.RunTime) {
			return verb + "a path known only at run time"
		}
		if e.target != e.path {
			return verb + q.relative(e.Path) + " (a link to " + q.relative(e.Target) + ")"
		}
		return verb + q.relative(e.Path)
	}
	if freeTool(q.tool) && e.name != "" {
		return "using " + q.Tool + " " + shorten(e.name)
	}
	return "using " + q.Tool
}

func (q *inquiry) relative(name string) string {
	if rest, ok := q.at.spelledBelow(q.at.dir, name); ok {
		return cmp.Or(rest, ".")
	}
	return name
}

func shorten(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func describeRule(r Rule) string {
	text := fmt.Sprintf("%s rule %s", r.Action, r)
	if r.Grant {
		text = "grant " + r.String()
	}
	if r.Source != "" {
		text += " (" + r.Source + ")"
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}
