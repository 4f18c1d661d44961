package policy

import (
	"cmp"
	"slices"
	"strings"
)

func severity(a Action) int { return slices.Index([]Action{Allow, Ask, Deny}, a) }

func bySeverity(a, b *compiled) int { return severity(a.Action) - severity(b.Action) }

func nearness(s Scope) int {
	return slices.Index([]Scope{Managed, User, Project, Session}, cmp.Or(s, Session))
}

// best returns the first of rules by order, with ties broken so that the order of rules never shows.
func best(rules []*compiled, keep func(*compiled) bool, order func(a, b *compiled) int) *compiled {
	var top *compiled
	for _, c := range rules {
		if keep(c) &&
			(top == nil || cmp.Or(order(c, top), c.specificity-top.specificity, nearness(c.Scope)-nearness(top.Scope),
				strings.Compare(describeRule(top.Rule), describeRule(c.Rule))) > 0) {
			top = c
		}
	}
	return top
}

// winner picks the rule that decides one effect from those that match it.
func winner(rules []*compiled, precedence Precedence) *compiled {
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
			return c.Action == Deny && c.specificity >= allow.specificity ||
				c.Action == Ask && c.Scope == Managed && !allow.Grant
		}, bySeverity), top)
	}
	return top
}
