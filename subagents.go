package belay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// maxDepth lets a sub-agent have sub-agents, and those have none.
const maxDepth = 2

const subAgentPrompt = "You are a sub-agent. Another agent gave you the task and will see only your last message, so make that complete. You cannot ask it questions."

func builtInAgents() []config.Agent {
	return []config.Agent{
		{Name: "general", Description: "any task, with your tools (the default)"},
		{
			Name: "explore", Description: "finds and reads code, and changes nothing", Tools: []string{"read", "grep", "glob", "ls"},
			Prompt: "Search widely, then answer with the paths and line numbers that matter.",
		},
	}
}

// delegate runs a sub-agent. It has a context of its own and nothing else: the
// gate, the log and the ledger are the session's.
func (a *Agent) delegate(ctx context.Context, parent *gate.Caller, call int, name, prompt string) (string, error) {
	role := a.agents[slices.IndexFunc(a.agents, func(agent config.Agent) bool { return agent.Name == name })]
	caller := parent.Child(fmt.Sprintf("%s#%d", name, call), func(tool string) bool {
		if tool == "plan" || tool == "agent" && parent.Depth+1 >= maxDepth {
			return false
		}
		return role.Tools == nil || slices.ContainsFunc(role.Tools, func(listed string) bool {
			return listed == tool || strings.HasPrefix(listed, "mcp__") && strings.HasPrefix(tool, strings.TrimSuffix(listed, "__*")+"__")
		})
	})
	m, err := a.roleModel(role)
	if err != nil {
		return "", err
	}
	system, err := a.systemPrompt()
	if err != nil {
		return "", err
	}
	child := a.newLoop(caller, m)
	child.System = strings.TrimSpace(system + "\n\n" + subAgentPrompt + "\n\n" + role.Prompt)
	task := loop.UserText(prompt)
	if err := child.Add(session.Entry{Type: session.TypePrompt, Body: session.Body{Message: &task}}); err != nil {
		return "", err
	}
	steps := a.settings.MaxSteps
	reply, err := child.Run(ctx, &steps)
	if errors.Is(err, ErrLimit) {
		err = fmt.Errorf("sub-agent %s: %w", caller.Name, err)
	}
	return reply.Message.Text(), err
}

// roleModel is the model that a role names, if the session's provider serves it.
// A file that came with a repository cannot send the work to another provider.
func (a *Agent) roleModel(role config.Agent) (loop.Model, error) {
	m := a.currentModel()
	switch {
	case m.Provider == nil:
		return m, errNoModel
	case role.Model == "", role.Model == "inherit", role.Model == m.Info.Name:
		return m, nil
	case strings.HasPrefix(role.Model, providerOf(m.Info.Name)+"/"):
		return a.connectOther(role.Model)
	case providerOf(m.Info.Name) == "anthropic": // Claude Code's files say "haiku"; the catalogue has the newest first
		for _, info := range model.Catalog() {
			if info.Name == "anthropic/"+role.Model || strings.HasPrefix(info.Name, "anthropic/claude-"+role.Model+"-") {
				return a.connectOther(info.Name)
			}
		}
	}
	return m, a.gate.NoticeOnce(fmt.Sprintf("%s runs on the session's model: to choose another, write %s/MODEL in %s.", role.Name, providerOf(m.Info.Name), role.Path))
}
