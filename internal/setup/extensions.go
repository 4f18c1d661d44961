package setup

import (
	"slices"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/frontmatter"
)

// Extensions are the skills and sub-agents that a session has.
type Extensions struct {
	Skills []config.Skill
	// Agents starts with the default one.
	Agents []config.Agent
	// Notices name the files that were passed over.
	Notices []string
}

func builtInAgents() []config.Agent {
	return []config.Agent{
		{Name: "general", Description: "any task, with your tools (the default)"},
		{
			Name:        "explore",
			Description: "finds and reads code, and changes nothing",
			Tools:       []string{"read", "grep", "glob", "ls"},
			Prompt:      "Search widely, then answer with the paths and line numbers that matter.",
		},
	}
}

// FindExtensions reads the files of skills and sub-agents. It is no part of Resolve,
// because parse may need the Wasm sandbox, and whether that is in use takes a probe.
func (s *Setup) FindExtensions(parse func(file []byte) (frontmatter.Document, error)) Extensions {
	found := Extensions{Agents: builtInAgents()}
	if !s.LoadSettings {
		return found
	}
	finder := config.Finder{Sources: s.Sources(), Parse: parse}
	agents, agentNotices := finder.Agents()
	skills, skillNotices := finder.Skills()
	found.Skills = skills
	found.Notices = slices.Concat(agentNotices, skillNotices)
	for _, agent := range agents {
		i := slices.IndexFunc(found.Agents, func(known config.Agent) bool { return known.Name == agent.Name })
		if i >= 0 {
			found.Agents[i] = agent
		} else {
			found.Agents = append(found.Agents, agent)
		}
	}
	return found
}

// SkillDirs returns the skills' folders, which may be read without approval.
func (e Extensions) SkillDirs() []string {
	var dirs []string
	for _, skill := range e.Skills {
		dirs = append(dirs, skill.Dir)
	}
	return dirs
}
