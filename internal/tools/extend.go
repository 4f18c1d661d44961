package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/plain"
)

const longestDescription = 300

type agentArgs struct {
	Prompt string `json:"prompt"`
	Name   string `json:"name,omitempty"`
}

// Agent returns the tool that starts one of agents. The first is the default.
func Agent(agents []config.Agent) gate.Tool {
	description := "Give a task to a sub-agent, which sees only your prompt and returns one answer. " +
		"Several calls in one step run at once. Names:"
	var known []string
	for _, agent := range agents {
		known = append(known, agent.Name)
		description += "\n- " + agent.Name + ": " + plain.Line(agent.Description, longestDescription)
	}
	return gate.Declare(gate.Spec[agentArgs]{
		Tool:  shown("agent", description, `"prompt":{"type":"string"},"name":{"type":"string"}`, "prompt"),
		Class: gate.Delegates,
		Effects: func(args agentArgs) (gate.Intent, error) {
			name := cmp.Or(args.Name, known[0])
			if !slices.Contains(known, name) {
				return gate.Intent{}, fmt.Errorf(
					"There is no sub-agent named %s. Use one of: %s.",
					name,
					strings.Join(known, ", "),
				)
			}
			if strings.TrimSpace(args.Prompt) == "" {
				return gate.Intent{}, errors.New("prompt is empty. Say what the sub-agent is to do.")
			}
			return gate.Intent{Subject: name}, nil
		},
		Perform: func(ctx context.Context, h *gate.Handle, args agentArgs) (gate.Output, error) {
			answer, err := h.Delegate(ctx, cmp.Or(args.Name, known[0]), args.Prompt)
			return gate.Output{Text: answer}, err
		},
	})
}

type skillArgs struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty"`
}

// Skill returns the tool that loads one of skills.
func Skill(skills []config.Skill) gate.Tool {
	description := "Load a skill's instructions before a task that it fits. Names:"
	for _, skill := range skills {
		description += "\n- " + skill.Name + ": " + plain.Line(skill.Description, longestDescription)
	}
	find := func(name string) int {
		return slices.IndexFunc(skills, func(s config.Skill) bool { return s.Name == name })
	}
	return gate.Declare(gate.Spec[skillArgs]{
		Tool:  shown("skill", description, `"name":{"type":"string"},"arguments":{"type":"string"}`, "name"),
		Class: gate.Reads,
		Effects: func(args skillArgs) (gate.Intent, error) {
			if find(args.Name) < 0 {
				return gate.Intent{}, fmt.Errorf(
					"There is no skill named %s. The tool's description lists them.",
					args.Name,
				)
			}
			return gate.Intent{Subject: args.Name}, nil
		},
		Perform: func(_ context.Context, _ *gate.Handle, args skillArgs) (gate.Output, error) {
			skill := skills[find(args.Name)]
			body := strings.ReplaceAll(withArguments(skill.Body, args.Arguments), "${CLAUDE_SKILL_DIR}", skill.Dir)
			return gate.Output{Text: "The files of this skill are in " + skill.Dir + ".\n\n" + body}, nil
		},
	})
}

// withArguments fills in $ARGUMENTS, and $ARGUMENTS[N] or $N where there is such a word. With no place for them, the
// arguments are appended.
func withArguments(body, arguments string) string {
	words, placed := regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`).FindAllStringSubmatch(arguments, -1), false
	body = regexp.MustCompile(`\$(ARGUMENTS(\[\d+\])?|\d+)`).
		ReplaceAllStringFunc(body, func(placeholder string) string {
			n, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(placeholder, "$ARGUMENTS"), "$[]"))
			if err == nil && n >= len(words) {
				return placeholder
			}
			placed = true
			if err != nil {
				return arguments
			}
			return strings.Join(words[n][1:], "")
		})
	if !placed && arguments != "" {
		body += "\n\nArguments: " + arguments
	}
	return body
}
