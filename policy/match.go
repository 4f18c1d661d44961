package policy

import (
	"cmp"
	"slices"
	"strings"
)

// A compiled is a rule ready to be matched.
type compiled struct {
	Rule
	tool    string
	command *commandPattern
	path    *pathPattern
	name    glob // a host, an MCP tool, a sub-agent, a skill or a query
	// specificity orders rules: exact, then the longer literal part, then bare.
	specificity int
}

func compile(r Rule, at *places) *compiled {
	c := &compiled{Rule: r, tool: canonicalTool(r.Tool)}
	const exact = 1 << 20
	measure := func(text, wildcards string) int {
		if !strings.ContainsAny(text, wildcards) {
			return exact
		}
		return 2 + len(strings.TrimSuffix(text, ":*")) - strings.Count(strings.TrimSuffix(text, ":*"), "*") + strings.Count(text, ":*")
	}
	if c.tool == "mcptool" {
		c.tool = mcpPrefix + strings.TrimPrefix(strings.ToLower(cmp.Or(r.Specifier, "*")), mcpPrefix)
	}
	if server, ok := strings.CutPrefix(c.tool, mcpPrefix); ok {
		if !strings.Contains(server, "__") && !strings.HasSuffix(server, "*") {
			c.tool += "__*"
		}
		c.name, c.specificity = newGlob(c.tool), measure(c.tool, "*")
		return c
	}
	switch {
	case strings.Contains(c.tool, "*"):
		c.name = newGlob(c.tool)
	case r.bare():
		c.specificity = 1
	case c.tool == "bash":
		c.command, c.specificity = newCommandPattern(r.Specifier, r.Action), measure(squeeze(r.Specifier), "*")
	case readTool(c.tool) || c.tool == "edit" || c.tool == "write":
		c.path, c.specificity = newPathPattern(r, at), measure(r.Specifier, "*?[")
	case c.tool == "fetch":
		host, _ := hostPattern(r)
		c.name, c.specificity = newGlob(host), measure(host, "*")
	default:
		name := strings.ToLower(r.Specifier)
		if c.tool == "skill" {
			name = strings.TrimSuffix(strings.TrimSuffix(name, ":*"), " *")
		}
		c.name, c.specificity = newGlob(name), measure(name, "*")
	}
	return c
}

// byToolName reports whether the rule's name pattern is tried on the tool's own name.
func (c *compiled) byToolName() bool {
	return strings.HasPrefix(c.tool, mcpPrefix) || strings.Contains(c.tool, "*")
}

// A subject is an effect ready to be matched.
type subject struct {
	Effect
	tool         string
	path, target string
	forms        []string
	spellings    []Spelling
}

func newSubject(tool string, e Effect, at *places) subject {
	s := subject{Effect: e, tool: tool}
	switch e.Kind {
	case Read, Write:
		s.path = at.clean(cmp.Or(e.Path, RunTime))
		s.target = cmp.Or(at.clean(e.Target), s.path)
	case Command:
		if e.Shell == nil {
			s.Shell = &Shell{Text: e.Name, Forms: [][]string{{RunTime}}}
		}
		for _, form := range s.Shell.Forms {
			if s.Shell.Sequence {
				s.forms = append(s.forms, sequenceText(form))
			} else {
				s.forms = append(s.forms, squeeze(strings.Join(form, " ")))
			}
		}
		for _, spelling := range s.Shell.Spellings {
			s.spellings = append(s.spellings, Spelling{squeeze(spelling.Text), spelling.Names})
		}
	case Host, Use:
	}
	return s
}

func (e *subject) isPath() bool { return e.Kind == Read || e.Kind == Write }

// unparsed reports whether nothing at all is known of the command.
func (e *subject) unparsed() bool { return len(e.spellings) == 0 && slices.Contains(e.forms, RunTime) }

// needsCover is false for effects that exist only to be tried against deny and ask rules.
func (e *subject) needsCover() bool {
	return e.Via != Guess && (e.Kind != Command || !e.Shell.Sequence && !e.Shell.Inert)
}

func (c *compiled) matches(e *subject, at *places) bool {
	switch {
	case c.command != nil:
		if e.Kind != Command {
			return false
		}
		if c.Action == Allow {
			return c.command.allows(e)
		}
		return c.command.stops(e)
	case c.path != nil:
		if !c.governs(e) {
			return false
		}
		if c.Action == Allow {
			return !strings.Contains(e.path, RunTime) && c.path.match(e.path, at) && (e.target == e.path || c.path.match(e.target, at))
		}
		return c.path.match(e.path, at) || e.target != e.path && c.path.match(e.target, at)
	case c.name == nil:
		return c.tool == e.tool || c.governs(e)
	case c.byToolName():
		return c.name.match(e.tool)
	case c.tool == "fetch":
		return c.governs(e) && c.matchesHost(cleanHost(e.Host))
	}
	return c.tool == e.tool && e.Kind == Use && c.name.match(strings.ToLower(e.Name))
}

// governs reports whether the rule's tool has a say over this kind of effect, whoever causes it.
func (c *compiled) governs(e *subject) bool {
	switch e.Kind {
	case Read:
		return c.tool == "read" || c.tool == e.tool && readTool(c.tool)
	case Write:
		return c.tool == "edit" || c.tool == "write" || c.tool == "read" && c.Action == Deny
	case Command:
		return c.tool == "bash"
	case Host:
		return c.tool == "fetch" && e.tool != "websearch"
	case Use:
	}
	return false
}

func (c *compiled) matchesHost(host string) bool {
	if !c.name.match(host) {
		return false
	}
	// In an allow only a leading "*." spans dots, or example.* would approve example.evil.org.
	pattern := strings.Join(c.name, "*")
	return c.Action != Allow || strings.Count(host, ".") == strings.Count(pattern, ".") || len(c.name) == 2 && strings.HasPrefix(pattern, "*.")
}

// An index holds rules by the effects that they can match.
type index struct {
	byProgram              map[string][]*compiled // "" holds the command patterns that start with a wildcard
	stoppers, paths, other []*compiled            // stoppers are the deny and ask command patterns
}

func (x *index) add(c *compiled) {
	switch {
	case c.command != nil:
		program := c.command.program()
		if prefix, ok := strings.CutSuffix(c.command.text, ":*"); ok && c.Action == Allow && !strings.ContainsAny(prefix, " *") {
			program = prefix
		}
		x.byProgram[program] = append(x.byProgram[program], c)
		if c.Action != Allow {
			x.stoppers = append(x.stoppers, c)
		}
	case c.path != nil:
		x.paths = append(x.paths, c)
	default:
		x.other = append(x.other, c)
	}
}

func (x *index) matching(e *subject, at *places) []*compiled {
	var found []*compiled
	try := func(rules []*compiled) {
		for _, c := range rules {
			if c.matches(e, at) {
				found = append(found, c)
			}
		}
	}
	try(x.other)
	if e.isPath() {
		try(x.paths)
	}
	if e.Kind != Command {
		return found
	}
	try(x.byProgram[""])
	var tried []string
	tryProgram := func(text string) {
		if program, _, _ := strings.Cut(text, " "); program != "" && !slices.Contains(tried, program) {
			tried = append(tried, program)
			try(x.byProgram[program])
		}
	}
	for _, text := range e.forms {
		tryProgram(text)
	}
	for _, s := range e.spellings {
		tryProgram(s.Text)
	}
	return found
}

func severity(a Action) int { return slices.Index([]Action{Allow, Ask, Deny}, a) }

func nearness(s Scope) int {
	return slices.Index([]Scope{Managed, User, Project, Session}, cmp.Or(s, Session))
}

// best returns the first of rules by order, with ties broken so that the order of rules never shows.
func best(rules []*compiled, keep func(*compiled) bool, order func(a, b *compiled) int) *compiled {
	var top *compiled
	for _, c := range rules {
		if keep(c) && (top == nil || cmp.Or(order(c, top), c.specificity-top.specificity, nearness(c.Scope)-nearness(top.Scope),
			strings.Compare(describeRule(top.Rule), describeRule(c.Rule))) > 0) {
			top = c
		}
	}
	return top
}

// winner picks the rule that decides one effect from those that match it.
func winner(rules []*compiled, precedence Precedence) *compiled {
	bySeverity := func(a, b *compiled) int { return severity(a.Action) - severity(b.Action) }
	all := func(*compiled) bool { return true }
	top := best(rules, all, bySeverity)
	if precedence == ByScope {
		top = best(rules, func(c *compiled) bool { return c.Scope == Managed && c.Action == Deny }, bySeverity)
		if top != nil {
			return top
		}
		top = best(rules, all, func(a, b *compiled) int {
			return cmp.Or(nearness(a.Scope)-nearness(b.Scope), a.specificity-b.specificity, bySeverity(a, b))
		})
	}
	if top != nil && top.Action == Ask {
		top = cmp.Or(best(rules, func(c *compiled) bool { return c.Grant && c.Action == Allow }, bySeverity), top)
	}
	if precedence == ByScope && top != nil && top.Action == Allow {
		allow := top
		top = cmp.Or(best(rules, func(c *compiled) bool {
			return c.Action == Deny && c.specificity >= allow.specificity || c.Action == Ask && c.Scope == Managed && !allow.Grant
		}, bySeverity), top)
	}
	return top
}
