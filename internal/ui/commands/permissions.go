package commands

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/policy"
)

func permissions(in Invocation) error {
	switch verb, rest := cutWord(in.Args); {
	case verb == "":
		listRules(in)
		offerModes(in)
		return nil
	case in.Args == "list":
		listRules(in)
		return nil
	case in.Args == "clear":
		return clearGrants(in)
	case verb == "revoke":
		return revokeGrant(in, rest)
	case verb == "share":
		return shareGrant(in, rest)
	}
	mode, err := policy.ParseMode(in.Args)
	if err != nil {
		return errUsage
	}
	return switchMode(in, mode)
}

// listRules shows the rules in force, the strictest first, and then the grants with their numbers.
func listRules(in Invocation) {
	status := in.Agent.Status()
	var rows []Row
	for _, action := range []policy.Action{policy.Deny, policy.Ask, policy.Allow} {
		for _, rule := range status.Rules {
			if rule.Action == action && !rule.Grant {
				source := ShortPath(status.Dir, rule.Source)
				rows = append(rows, Row{string(action), fmt.Sprintf("%s  (%s)", rule, source)})
			}
		}
	}
	for i, grant := range grantsOf(status) {
		scope := cmp.Or(grant.Scope, policy.Session)
		rows = append(rows, Row{fmt.Sprint("grant ", i+1), fmt.Sprintf("%s  (this %s)", grant, scope)})
	}
	if len(rows) == 0 {
		in.Say("No rule or grant is in force.")
		return
	}
	in.Table(rows)
}

// grantsOf returns the rules that answers have put in force, in the order of their numbers.
func grantsOf(status belay.Status) []policy.Rule {
	return slices.DeleteFunc(slices.Clone(status.Rules), func(rule policy.Rule) bool { return !rule.Grant })
}

func (s *Session) storedGrants() config.Grants {
	return config.Grants{BelayHome: s.Home.Dir, ProjectRoot: config.ProjectRoot(s.Agent.Status().Dir)}
}

// revokeGrant takes a grant's number or its text.
func revokeGrant(in Invocation, which string) error {
	grants := grantsOf(in.Agent.Status())
	if which == "" && len(grants) > 0 {
		offerGrants(in, grants)
		return nil
	}
	for i, grant := range grants {
		done := ""
		switch which {
		case grant.String():
			done = "Revoked that grant."
		case strconv.Itoa(i + 1):
			done = fmt.Sprintf("Revoked %s.", grant)
		default:
			continue
		}
		if err := in.revoke(grant); err != nil {
			return err
		}
		in.Say(done)
		return nil
	}
	return errors.New("there is no such grant; /permissions list shows them")
}

// shareGrant writes the grant with a number to the project's config, as an allow rule for all who trust that file.
func shareGrant(in Invocation, which string) error {
	status := in.Agent.Status()
	grants := grantsOf(status)
	number, err := strconv.Atoi(which)
	if err != nil || number < 1 || number > len(grants) {
		return errors.New("give a grant's number; /permissions list shows them")
	}
	if err := in.Limits.CheckSettingsChange(); err != nil {
		return err
	}
	path, err := config.AppendProjectRule(in.Home.Dir, config.ProjectRoot(status.Dir), grants[number-1])
	if err != nil {
		return err
	}
	in.Say(fmt.Sprintf("Wrote %s to %s.", grants[number-1], ShortPath(status.Dir, path)))
	return nil
}

func offerGrants(in Invocation, grants []policy.Rule) {
	menu := Menu{Title: "Revoke which grant?"}
	var rows []Row
	for i, grant := range grants {
		line := fmt.Sprint("/permissions revoke ", i+1)
		menu.Choices = append(menu.Choices, Choice{Label: grant.String(), Line: line})
		rows = append(rows, Row{line, grant.String()})
	}
	offerOrShow(in, menu, rows)
}

// revoke takes a grant out of force, and out of the project's store.
func (s *Session) revoke(grant policy.Rule) error {
	same := func(other policy.Rule) bool { return other.Grant && other.String() == grant.String() }
	stored, err := s.storedGrants().List()
	if slices.ContainsFunc(stored, same) {
		_, err = s.storedGrants().Revoke(grant.String())
	}
	return errors.Join(err, s.Agent.RemoveRules(same))
}

func clearGrants(in Invocation) error {
	isGrant := func(rule policy.Rule) bool { return rule.Grant }
	if err := errors.Join(in.storedGrants().Clear(), in.Agent.RemoveRules(isGrant)); err != nil {
		return err
	}
	in.Say("There are no grants now. Rules in settings files are as they were.")
	return nil
}
