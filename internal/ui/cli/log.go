package cli

import (
	"bufio"
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/restore"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/session"
)

// callJSON is a line of `belay log --json`.
type callJSON struct {
	Call      int             `json:"call"`
	Turn      int             `json:"turn"`
	Agent     string          `json:"agent"`
	Tool      string          `json:"tool"`
	Subject   string          `json:"subject"`
	Decision  string          `json:"decision"`
	By        string          `json:"by"`
	Reason    string          `json:"reason"`
	Rule      string          `json:"rule"`
	Source    string          `json:"source"`
	Mode      string          `json:"mode"`
	Sandbox   string          `json:"sandbox"`
	Status    session.Status  `json:"status"`
	Changes   []session.Touch `json:"changes"`
	Flags     []string        `json:"flags"`
	Abandoned bool            `json:"abandoned,omitempty"`
	Further   []session.Call  `json:"further,omitempty"`
}

func newCallJSON(c *history.Call, redact func(string) string) callJSON {
	row := callJSON{
		c.Number, c.Turn.Number, c.Agent, c.Tool, redact(c.Subject), c.Decision, c.By, redact(c.Reason), redact(c.Rule), c.Source,
		c.Mode, c.Sandbox, c.Status, history.Touched(c.Changes), append([]string{}, c.Flags...), !c.Current, c.Further,
	}
	for i, touch := range row.Changes {
		row.Changes[i].Path = redact(touch.Path)
	}
	for i, further := range row.Further {
		row.Further[i].Subject, row.Further[i].Reason = redact(further.Subject), redact(further.Reason)
	}
	return row
}

// buffered runs print with stdout behind a buffer.
func (a *app) buffered(print func(*app) error) error {
	out, quick := bufio.NewWriterSize(a.stdout, 64<<10), *a
	quick.stdout = out
	return errors.Join(print(&quick), out.Flush())
}

func (a *app) logCommand() *cobra.Command {
	var filter history.Filter
	var cost bool
	var asJSON *bool
	command := a.sessionCommand("log", "Show a session's calls: who allowed each, and what it changed", func(p past) error {
		if filter.Path != "" {
			path, err := filepath.Abs(filter.Path)
			if err != nil {
				return err
			}
			filter.Path = restore.Tree{Dir: p.dir}.Name(filepath.Join(shell.Resolve(filepath.Dir(path)), filepath.Base(path)))
		}
		h, printer := a.story(p, history.Read), a.printer()
		switch {
		case cost && *asJSON:
			return a.printJSON(h.Costs())
		case cost:
			return printer.Costs(h.Costs())
		case !*asJSON:
			return printer.Log(h, filter)
		}
		calls := slices.DeleteFunc(h.Calls, func(call *history.Call) bool { return !filter.Takes(call) })
		slices.SortFunc(calls, func(a, b *history.Call) int { return a.Number - b.Number })
		return a.buffered(func(a *app) (err error) {
			for _, call := range calls {
				err = cmp.Or(err, a.printJSON(newCallJSON(call, printer.Redact)))
			}
			return err
		})
	})
	command.Flags().BoolVar(&filter.Denied, "denied", false, "only denied calls")
	command.Flags().StringVar(&filter.Path, "path", "", "only calls that name or changed `PATH`, or what is below it")
	command.Flags().StringVar(&filter.Tool, "tool", "", "only calls of `TOOL`")
	command.Flags().BoolVar(&cost, "cost", false, "show the cost by turn, agent and model instead")
	asJSON = jsonFlag(command)
	return command
}
