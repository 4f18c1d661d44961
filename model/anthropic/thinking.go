package anthropic

import (
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

const minBudget = 1024

var budgetForLevel = map[string]int{"low": 2048, "medium": 8192, "high": 24576}

type thinking struct {
	Type         string `json:"type"`
	Display      string `json:"display,omitempty"`
	BudgetTokens int    `json:"budget_tokens,omitempty"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

func (r *request) askForThinking(req model.Request, messages []model.Message) {
	if req.Thinking == "" {
		return
	}
	if !takesEffort(req.Model) {
		budget := min(budgetForLevel[req.Thinking], r.MaxTokens*3/4)
		if budget >= minBudget && !turnBeganUnthinking(messages) {
			r.Thinking = &thinking{Type: "enabled", BudgetTokens: budget}
		}
		return
	}
	switch {
	case req.Thinking != "off":
		r.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
		r.OutputConfig = &outputConfig{Effort: req.Thinking}
	case containsAny(req.Model, "opus", "sonnet", "haiku"):
		r.Thinking = &thinking{Type: "disabled"}
	default: // the others may not allow it to be switched off
		r.OutputConfig = &outputConfig{Effort: "low"}
	}
}

// takesEffort is true of Claude 4.6 and later. Earlier ones, and other makers' models, take a budget.
func takesEffort(id string) bool {
	return strings.Contains(id, "claude") && !containsAny(id, "claude-3", "-4-0", "-4-1", "-4-5", "-4-2025", "-4@")
}

func containsAny(id string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(id, part) })
}

// turnBeganUnthinking reports whether the turn in progress has no thinking at its start,
// as after a change of model. A budget may not be switched on in the middle of one.
func turnBeganUnthinking(messages []model.Message) bool {
	unthinking := false
	for _, m := range slices.Backward(messages) {
		if m.Role == model.Assistant {
			unthinking = m.Blocks[0].Type != model.Thinking
		} else if m.Blocks[0].Type != model.Result {
			break
		}
	}
	return unthinking
}
