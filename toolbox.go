package belay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/frontmatter"
	"github.com/belay/belay/internal/mcp"
	"github.com/belay/belay/internal/tools"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/session"
)

const searchKeyVariable = "BRAVE_API_KEY"

// toolbox is what an agent can call on.
type toolbox struct {
	fixed   []gate.Tool
	skills  []config.Skill
	agents  []config.Agent
	servers *mcp.Manager // nil when there are none
}

func (a *Agent) gatherTools() error {
	a.agents = builtInAgents()
	if a.options.LoadSettings {
		finder := config.Finder{Sources: a.sources(), Parse: func(file []byte) (frontmatter.Document, error) { return a.gate.Guest().FrontMatter(file) }}
		agents, agentNotices := finder.Agents()
		skills, skillNotices := finder.Skills()
		a.skills, a.notices = skills, slices.Concat(a.notices, agentNotices, skillNotices)
		for _, agent := range agents {
			if i := slices.IndexFunc(a.agents, func(known config.Agent) bool { return known.Name == agent.Name }); i >= 0 {
				a.agents[i] = agent
			} else {
				a.agents = append(a.agents, agent)
			}
		}
	}
	a.fixed = append(tools.Core(), tools.Agent(a.agents))
	if offered := slices.DeleteFunc(slices.Clone(a.skills), func(s config.Skill) bool { return s.Manual }); len(offered) > 0 {
		a.fixed = append(a.fixed, tools.Skill(offered))
	}
	if search := a.settings.WebSearch; search.Provider != "" || search.URL != "" || a.getenv(searchKeyVariable) != "" {
		a.fixed = append(a.fixed, tools.WebSearch())
	}
	if err := a.keepChosenTools(); err != nil {
		return err
	}
	for _, custom := range a.options.CustomTools {
		name := gate.Tool(custom).Name()
		if name == "" || slices.ContainsFunc(a.fixed, func(t gate.Tool) bool { return strings.EqualFold(t.Name(), name) }) {
			return fmt.Errorf("the custom tool %q must come from tool.New, and have a name of its own", name)
		}
		a.fixed = append(a.fixed, gate.Tool(custom))
	}
	return nil
}

func (a *Agent) keepChosenTools() error {
	chosen := a.options.Tools
	if chosen == nil {
		return nil
	}
	known := []string{"agent", "skill", "websearch"}
	for _, tool := range tools.Core() {
		known = append(known, tool.Name())
	}
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no built-in tool named %q; choose from %s", name, strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	a.fixed = slices.DeleteFunc(a.fixed, func(t gate.Tool) bool { return !slices.Contains(chosen, t.Name()) })
	return nil
}

func (a *Agent) tools() []gate.Tool { return append(slices.Clip(a.fixed), a.serverTools()...) }

// Command is a skill or an MCP prompt, which a prompt runs as "/NAME ARGUMENTS".
type Command struct {
	Name        string
	Description string

	tool gate.Tool
}

// Commands lists the skills, and the prompts of the MCP servers that are connected.
func (a *Agent) Commands(ctx context.Context) []Command {
	var commands []Command
	load := tools.Skill(a.skills)
	for _, skill := range a.skills {
		commands = append(commands, Command{skill.Name, skill.Description, load})
	}
	return append(commands, a.serverCommands(ctx)...)
}

// runCommand gives the model the instructions that a prompt's slash command stands for.
func (a *Agent) runCommand(ctx context.Context, text string) error {
	rest, slashed := strings.CutPrefix(strings.TrimSpace(text), "/")
	words := strings.Fields(rest)
	if !slashed || len(words) == 0 || a.player != nil {
		return nil
	}
	commands := a.Commands(ctx)
	i := slices.IndexFunc(commands, func(c Command) bool { return c.Name == words[0] })
	if i < 0 {
		return nil // a path, most likely
	}
	args, err := json.Marshal(map[string]string{"name": words[0], "arguments": strings.TrimSpace(strings.TrimPrefix(rest, words[0]))})
	if err != nil {
		return err
	}
	result, err := a.user.Command(ctx, commands[i].tool, string(args))
	if err != nil {
		return err
	}
	if result.Status != session.StatusOK {
		return fmt.Errorf("/%s: %s", words[0], result.Text)
	}
	a.share("The user's command stands for these instructions. Follow them.", result)
	return nil
}
