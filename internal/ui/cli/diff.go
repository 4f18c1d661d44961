package cli

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

func (a *app) diffCommand() (command *cobra.Command) {
	var turn int
	var asJSON *bool
	command = a.sessionCommand("diff", "Show what the agent changed, or a dry run would, as a patch", func(p past) error {
		if err := counted(command, "turn"); err != nil {
			return err
		}
		changes, err := a.story(p, history.ReadChanges).Changed(turn)
		if err != nil {
			return err
		}
		differ := history.Differ{Blobs: p.home.Blobs, Redact: redactor(), Dir: p.dir, Exact: !isTerminal(a.stdout)}
		if *asJSON {
			var patch strings.Builder
			notes, _ := differ.Write(&patch, changes) // a builder takes all
			return a.printJSON(struct {
				Changes []session.Touch `json:"changes"`
				Patch   string          `json:"patch"`
				Notes   []string        `json:"notes,omitempty"`
			}{history.Touched(changes), patch.String(), notes})
		}
		out := a.stdout
		if !differ.Exact && os.Getenv("NO_COLOR") == "" {
			out = coloured{out}
		}
		notes, err := differ.Write(out, changes)
		for _, note := range notes {
			a.notice(differ.Redact(note))
		}
		return err
	})
	command.Flags().IntVar(&turn, "turn", 0, "only what turn `N` changed")
	asJSON = jsonFlag(command)
	return command
}

// coloured takes a file's whole patch in each write.
type coloured struct{ io.Writer }

func (c coloured) Write(patch []byte) (int, error) {
	_, err := io.WriteString(c.Writer, style.Patch(string(patch)))
	return len(patch), err
}
