package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Say what works on this machine, and how to fix what does not", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		findings := belay.Diagnose(belay.Options{LoadSettings: true, Connect: a.connect})
		if *asJSON {
			return printLines(a, findings)
		}
		table := a.table()
		for _, finding := range findings {
			mark := "✗"
			if finding.OK {
				mark = "✓"
			}
			fmt.Fprintf(table, "%s %s\t%s\n", mark, finding.Name, plain.Line(finding.Detail, 600))
			if finding.Fix != "" {
				fmt.Fprintf(table, "\tfix: %s\n", plain.Line(finding.Fix, 600))
			}
		}
		return table.Flush()
	}
	return command
}
