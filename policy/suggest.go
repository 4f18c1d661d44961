package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/shell"
)

// explain lists the effects that lack approval and, if each has a sound rule, the grants that would give it.
func (q *inquiry) explain(d *Decision, lacking []*judged) {
	const most = 8 // more rules than a person will read before agreeing
	sound := true
	named := map[string]bool{}
	for _, e := range lacking {
		if text := q.describe(e); !named[text] {
			named[text] = true
			d.Uncovered = append(d.Uncovered, text)
		}
		if !sound ||
			slices.ContainsFunc(d.Suggest, func(r Rule) bool { return compile(r, &q.at).matches(&e.subject, &q.at) }) {
			continue
		}
		var rule Rule
		rule, sound = q.suggest(e)
		d.Suggest = append(d.Suggest, rule)
		sound = sound && len(d.Suggest) <= most
	}
	// No grant opens a protected path or answers for a run-time word.
	_, doubt := q.doubt()
	if !sound || doubt != nil || slices.ContainsFunc(q.effects, func(e judged) bool {
		return q.mode != Bypass && q.writesProtected(&e)
	}) {
		d.Suggest = nil
	}
}

// suggest returns a grant for e that parses back from its own text and matches.
func (q *inquiry) suggest(e *judged) (Rule, bool) {
	r := Rule{Tool: q.Tool}
	switch {
	case e.Kind == run:
		r = Rule{Tool: "Bash", Specifier: e.command.Suggest}
	case e.Kind == Read:
		r = Rule{Tool: "Read", Specifier: q.exactPath(e)}
	case e.Kind == Write:
		r = Rule{Tool: "Edit", Specifier: q.exactPath(e)}
	case q.tool == "websearch":
		r.Tool = "WebSearch"
	case e.Kind == Host && !strings.Contains(e.Host, "*"):
		r = Rule{Tool: "WebFetch", Specifier: "domain:" + e.Host}
	case (q.tool == "agent" || q.tool == "skill") && !strings.Contains(e.name, "*"):
		r = Rule{Tool: strings.ToUpper(q.tool[:1]) + q.tool[1:], Specifier: e.name}
	}
	wholeTool := q.tool == "websearch" || e.Kind == use && !builtinTool(q.tool)
	parsed, err := ParseRule(r.String(), Allow)
	if err != nil || parsed.Specifier != r.Specifier || parsed.bare() && !wholeTool ||
		strings.ContainsAny(r.String(), "\n\r") ||
		strings.Contains(r.Tool, "*") {
		return Rule{}, false
	}
	parsed.Scope = Project
	parsed.Grant = true
	return parsed, compile(parsed, &q.at).matches(&e.subject, &q.at)
}

// exactPath spells e's path so that it means the same from any launch directory of the project.
func (q *inquiry) exactPath(e *judged) string {
	// A rule for a directory also matches all that it holds.
	if strings.Contains(e.path, shell.RunTime) || e.path == "/" || e.path == q.at.home {
		return ""
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
	if rest, ok := q.at.spelledBelow(q.at.project, e.Path); ok {
		return "/" + escape(rest)
	}
	if rest, ok := q.at.spelledBelow(q.at.home, e.Path); ok {
		return "~/" + escape(rest)
	}
	return "//" + escape(strings.TrimPrefix(path.Clean(filepath.ToSlash(e.Path)), "/"))
}

// spelledBelow is like below, but keeps the letter case that name was given in.
func (p *places) spelledBelow(dir, name string) (string, bool) {
	rest, ok := below(dir, p.clean(name))
	if !ok || rest == "" {
		return "", ok
	}
	parts := strings.Split(path.Clean(filepath.ToSlash(name)), "/")
	return strings.Join(parts[len(parts)-1-strings.Count(rest, "/"):], "/"), true
}
