package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/policy"
)

type checkJSON struct {
	Decision  policy.Action `json:"decision"`
	Reason    string        `json:"reason"`
	By        string        `json:"by"`
	Rule      string        `json:"rule"`
	Source    string        `json:"source"`
	Suggest   []string      `json:"suggest"`
	Uncovered []string      `json:"uncovered"`
}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check TOOL SUBJECT", Short: "Say what the policy would answer, and why", Args: cobra.RangeArgs(1, 2),
		Example: "  belay check bash 'go test ./... | tail' --allow 'Bash(go *)'\n  belay check read .env",
	}
	asJSON, flags := jsonFlag(command), addRunFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		flags.Continue, flags.Resume, flags.DryRun = false, "", false // a question changes no session
		return a.withAgent(flags, func(agent *belay.Agent) error {
			decision := agent.Preview(args[0], strings.Join(args[1:], ""))
			answer := checkJSON{Decision: decision.Action, Reason: decision.Reason, By: decision.By, Suggest: []string{}, Uncovered: append([]string{}, decision.Uncovered...)}
			if decision.Rule != nil {
				answer.Rule, answer.Source = decision.Rule.String(), decision.Rule.Source
			}
			for _, rule := range decision.Suggest {
				answer.Suggest = append(answer.Suggest, rule.String())
			}
			if *asJSON {
				return a.printJSON(answer)
			}
			fmt.Fprintf(a.stdout, "%s: %s\n", answer.Decision, plain.Text(answer.Reason))
			if answer.Rule != "" && !strings.Contains(answer.Reason, answer.Rule) {
				fmt.Fprintf(a.stdout, "rule: %s (%s)\n", plain.Text(answer.Rule), plain.Text(answer.Source))
			}
			if len(answer.Suggest) > 0 {
				fmt.Fprintf(a.stdout, "always allow: %s\n", plain.Text(strings.Join(answer.Suggest, ", ")))
			}
			return nil
		})
	}
	return command
}
