// Package controls holds what the front ends all say and do about a session's
// mode, rules, sandbox, servers and secrets.
package controls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/policy"
)

// Mode is a permission mode as a picker shows it.
type Mode struct {
	ID           policy.Mode
	Title, About string
}

// Modes are all the modes, in a picker's order.
var Modes = [...]Mode{
	{policy.Default, "Ask", "Asks before edits and commands"},
	{policy.AcceptEdits, "Accept edits", "Edits freely, asks before commands"},
	{policy.Plan, "Plan", "Reads, then puts a plan to you"},
	{policy.ReadOnly, "Read only", "Reads and searches only"},
	{policy.Auto, "Auto", "Edits freely; a classifier judges the rest"},
	{policy.DontAsk, "Don't ask", "Denies whatever it would ask about"},
	{policy.Bypass, "Always approve", "Allows all that no deny or ask rule stops"},
}

// Row is a name and what there is to say about it. Neither is yet fit for a terminal.
type Row = [2]string

// Rules lists the rules in force, the strictest first, and then the grants with their numbers.
func Rules(status belay.Status) (rows []Row) {
	for _, action := range []policy.Action{policy.Deny, policy.Ask, policy.Allow} {
		for _, rule := range status.Rules {
			if rule.Action == action && !rule.Grant {
				rows = append(rows, Row{string(action), fmt.Sprintf("%s  (%s)", rule, rule.Source)})
			}
		}
	}
	for i, rule := range Grants(status) {
		rows = append(rows, Row{fmt.Sprint("grant ", i+1), fmt.Sprintf("%s  (this %s)", rule, cmp.Or(rule.Scope, policy.Session))})
	}
	return rows
}

// Grants are the rules that answers have put in force, in the order of their numbers.
func Grants(status belay.Status) []policy.Rule {
	return slices.DeleteFunc(slices.Clone(status.Rules), func(rule policy.Rule) bool { return !rule.Grant })
}

// Revoke takes a grant, given by its number or its text, out of force and out of the project's store.
func Revoke(agent *belay.Agent, home *store.Home, which string) (policy.Rule, error) {
	for i, rule := range Grants(agent.Status()) {
		if which != strconv.Itoa(i+1) && which != rule.String() {
			continue
		}
		same := func(other policy.Rule) bool { return other.Grant && other.String() == rule.String() }
		kept, err := stored(agent, home).List()
		if slices.ContainsFunc(kept, same) {
			_, err = stored(agent, home).Revoke(rule.String())
		}
		return rule, errors.Join(err, agent.RemoveRules(same))
	}
	return policy.Rule{}, errors.New("there is no such grant; /permissions list shows them")
}

// ClearGrants revokes them all.
func ClearGrants(agent *belay.Agent, home *store.Home) error {
	return errors.Join(stored(agent, home).Clear(), agent.RemoveRules(func(rule policy.Rule) bool { return rule.Grant }))
}

func stored(agent *belay.Agent, home *store.Home) config.Grants {
	return config.Grants{BelayHome: home.Dir, ProjectRoot: config.ProjectRoot(agent.Status().Dir)}
}

// Sandbox describes the sandbox, and what it cannot enforce.
func Sandbox(status belay.Status) []Row {
	rows := []Row{{"Sandbox", status.Sandbox}, {"Enforced by", cmp.Or(status.Backend, "nothing: commands are not confined")}}
	for _, gap := range status.SandboxGaps {
		rows = append(rows, Row{"Not enforced", gap})
	}
	return rows
}

// Servers lists the MCP servers with their states.
func Servers(agent *belay.Agent) (rows []Row) {
	for _, server := range agent.Servers() {
		about := server.State + ", " + plain.Count(server.Tools, "tool")
		if server.Err != nil {
			about = server.State + ": " + server.Err.Error()
		}
		rows = append(rows, Row{server.Name, about})
	}
	return rows
}
