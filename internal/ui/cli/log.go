package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/session"
)

// callJSON is a line of `belay log --json`.
type callJSON struct {
	Call      int              `json:"call"`
	Turn      int              `json:"turn"`
	Agent     string           `json:"agent"`
	Tool      string           `json:"tool"`
	Subject   string           `json:"subject"`
	Decision  string           `json:"decision"`
	By        string           `json:"by"`
	Reason    string           `json:"reason"`
	Rule      string           `json:"rule"`
	Source    string           `json:"source"`
	Mode      string           `json:"mode"`
	Sandbox   string           `json:"sandbox"`
	Status    session.Status   `json:"status"`
	Changes   []session.Touch  `json:"changes"`
	Flags     []string         `json:"flags"`
	Effects   []session.Effect `json:"effects"`
	Abandoned bool             `json:"abandoned,omitempty"`
	Hosts     []history.Host   `json:"hosts,omitzero"`
	Further   []session.Call   `json:"further,omitempty"`
}

func newCallJSON(c *history.Call) callJSON {
	hosts := c.Hosts()
	if hosts == nil && strings.HasPrefix(c.Sandbox, belay.SandboxFenced) {
		hosts = []history.Host{}
	}
	return callJSON{
		Call:      c.Number,
		Turn:      c.Turn.Number,
		Agent:     c.Agent,
		Tool:      c.Tool,
		Subject:   c.Subject,
		Decision:  c.Decision,
		By:        c.By,
		Reason:    c.Reason,
		Rule:      c.Rule,
		Source:    c.Source,
		Mode:      c.Mode,
		Sandbox:   c.Sandbox,
		Status:    c.Status,
		Changes:   history.Touched(c.Changes),
		Flags:     append([]string{}, c.Flags...),
		Effects:   append([]session.Effect{}, c.Effects...),
		Abandoned: !c.Current,
		Hosts:     hosts,
		Further:   c.Further,
	}
}

func (a *app) logCommand() *cobra.Command {
	var filter history.Filter
	var cost bool
	var asJSON *bool
	const short = "Show a session's calls: who allowed each, and what it changed"
	command := a.viewCommand("log", short, func(s storedSession) error {
		if filter.Path != "" {
			path, err := filepath.Abs(filter.Path)
			if err != nil {
				return err
			}
			path = filepath.Join(shell.Resolve(filepath.Dir(path)), filepath.Base(path))
			filter.Path = planning.Tree{Dir: s.dir}.Name(path)
		}
		h := a.readHistory(s, history.Read)
		switch {
		case cost && *asJSON:
			return a.printJSON(h.Costs())
		case cost:
			return a.printer().Costs(h.Costs())
		case !*asJSON:
			return a.printer().Log(h, filter)
		}
		calls := slices.DeleteFunc(h.Calls, func(call *history.Call) bool { return !filter.Takes(call) })
		slices.SortFunc(calls, func(a, b *history.Call) int { return a.Number - b.Number })
		var rows []callJSON
		for _, call := range calls {
			rows = append(rows, newCallJSON(call))
		}
		return printLines(a, rows)
	})
	command.Flags().BoolVar(&filter.Denied, "denied", false, "only denied calls")
	command.Flags().StringVar(&filter.Path, "path", "", "only calls that name or changed `PATH`, or what is below it")
	command.Flags().StringVar(&filter.Tool, "tool", "", "only calls of `TOOL`")
	command.Flags().BoolVar(&cost, "cost", false, "show the cost by turn, agent and model instead")
	asJSON = jsonFlag(command)
	return command
}
