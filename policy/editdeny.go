package policy

import "slices"

// EditDenies returns a test for the absolute paths that an Edit or Write rule with a
// pattern denies, or nil if there is no such rule. The test does not follow links.
func (p *Policy) EditDenies() func(path string) bool {
	var rules []*compiled
	for _, c := range p.rules.paths {
		if c.tool == "edit" || c.tool == "write" {
			rules = append(rules, c)
		}
	}
	if !slices.ContainsFunc(rules, func(c *compiled) bool { return c.Action == Deny }) {
		return nil
	}
	return func(path string) bool {
		e := newSubject("edit", Effect{Kind: Write, Path: path}, &p.at)
		matching := slices.DeleteFunc(slices.Clone(rules), func(c *compiled) bool { return !c.matches(&e, &p.at) })
		c := winner(matching, p.precedence)
		return c != nil && c.Action == Deny
	}
}
