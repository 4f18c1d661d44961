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

type diffJSON struct {
	Changes []session.Touch `json:"changes"`
	Patch   string          `json:"patch"`
	Notes   []string        `json:"notes,omitempty"`
}

func (a *app) diffCommand() (command *cobra.Command) {
	var turn int
	var asJSON *bool
	const short = "Show what the agent changed, or a dry run would, as a patch"
	command = a.viewCommand("diff", short, func(s storedSession) error {
		if err := checkCountsFromOne(command, "turn"); err != nil {
			return err
		}
		changes, err := a.readHistory(s, history.ReadChanges).Changed(turn)
		if err != nil {
			return err
		}
		differ := history.Differ{Blobs: s.home.Blobs, Redact: a.redact, Dir: s.dir, Exact: !isTerminal(a.stdout)}
		if *asJSON {
			var patch strings.Builder
			notes, _ := differ.Write(&patch, changes) // a builder takes all
			return a.printJSON(diffJSON{history.Touched(changes), patch.String(), notes})
		}
		out := a.stdout
		if !differ.Exact && os.Getenv("NO_COLOR") == "" {
			out = coloured{out}
		}
		notes, err := differ.Write(out, changes)
		for _, note := range notes {
			a.notice(note)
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
