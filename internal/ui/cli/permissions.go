package cli

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/policy"
)

type ruleJSON struct {
	Grant  int           `json:"grant,omitempty"` // its number for revoke
	Action policy.Action `json:"action"`
	Rule   string        `json:"rule"`
	Scope  policy.Scope  `json:"scope"`
	Source string        `json:"source"`
	Reason string        `json:"reason,omitempty"`
}

func projectGrants() (config.Grants, error) {
	home, dir, err := place()
	if err != nil {
		return config.Grants{}, err
	}
	return config.Grants{BelayHome: home.Dir, ProjectRoot: config.ProjectRoot(dir)}, nil
}

func (a *app) permissionsCommand() *cobra.Command {
	command := a.listRulesCommand("permissions", "List the rules in force; revoke or clear grants")
	revoke := &cobra.Command{Use: "revoke NUMBER-OR-RULE", Short: "Withdraw a grant", Args: cobra.ExactArgs(1)}
	revoke.RunE = func(_ *cobra.Command, args []string) error {
		grants, err := projectGrants()
		if err != nil {
			return err
		}
		rule, err := grants.Revoke(args[0])
		if err == nil {
			fmt.Fprintln(a.stdout, "Revoked", plain.Text(rule.String()))
		}
		return err
	}
	clearAll := &cobra.Command{Use: "clear", Short: "Withdraw all of this project's grants", Args: cobra.NoArgs}
	clearAll.RunE = func(*cobra.Command, []string) error {
		grants, err := projectGrants()
		if err == nil {
			err = grants.Clear()
		}
		if err == nil {
			fmt.Fprintln(a.stdout, "This project has no grants now. Rules in settings files are as they were.")
		}
		return err
	}
	list := a.listRulesCommand("list", "List the rules in force, and where each comes from")
	command.AddCommand(list, revoke, clearAll)
	return command
}

func (a *app) listRulesCommand(name, short string) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	asJSON, flags := jsonFlag(command), addRunFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		flags.Continue, flags.Resume = false, ""
		return a.withAgent(flags, func(agent *belay.Agent) error {
			status, grants := agent.Status(), 0
			var rows []ruleJSON
			for _, rule := range status.Rules {
				row := ruleJSON{Action: rule.Action, Rule: rule.String(), Scope: rule.Scope, Source: rule.Source, Reason: rule.Reason}
				if rule.Grant {
					grants++
					row.Grant = grants
				}
				rows = append(rows, row)
			}
			order := []policy.Action{policy.Deny, policy.Ask, policy.Allow}
			slices.SortStableFunc(rows, func(a, b ruleJSON) int { return slices.Index(order, a.Action) - slices.Index(order, b.Action) })
			if *asJSON {
				return printLines(a, rows)
			}
			fmt.Fprintf(a.stdout, "Mode %s, sandbox %s, %s.\n", status.Mode, status.Sandbox, plain.Count(len(rows), "rule"))
			table := a.table()
			for _, row := range rows {
				from := string(row.Scope)
				if row.Grant > 0 {
					from = "grant " + strconv.Itoa(row.Grant)
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Action, plain.Line(row.Rule, 400), from, plain.Line(row.Source+"  "+row.Reason, 400))
			}
			return table.Flush()
		})
	}
	return command
}
