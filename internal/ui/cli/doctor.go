package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Say what works on this machine, and how to fix what does not", Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		findings := belay.Diagnose(belay.Options{LoadSettings: true, Connect: a.connect})
		if *asJSON {
			return printLines(a, findings)
		}
		for _, finding := range findings {
			mark := "✗"
			if finding.OK {
				mark = "✓"
			}
			detail := strings.ReplaceAll(plain.Text(finding.Detail), "; ", "\n    ")
			fmt.Fprintf(a.stdout, "%s %s: %s\n", mark, finding.Name, detail)
			for line := range strings.Lines(plain.Text(finding.Fix)) {
				fmt.Fprintln(a.stdout, "  →", strings.TrimSpace(line))
			}
		}
		return nil
	}
	return command
}
