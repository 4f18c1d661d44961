package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/policy"
)

// Delegate runs a sub-agent, whose own calls come back through the gate.
func (h *Handle) Delegate(ctx context.Context, name, prompt string) (string, error) {
	c := h.call
	if c.traits.class != Delegates {
		return "", errors.New("this tool may not start a sub-agent")
	}
	return h.gate.host.Delegate(ctx, c.caller, c.entry.Number, name, prompt)
}

// ProposePlan puts a plan to the person. Their yes is the only way for a call to leave plan mode.
func (h *Handle) ProposePlan(ctx context.Context, plan string) (string, error) {
	g := h.gate
	switch {
	case g.policy.Load().Mode != policy.Plan:
		return "", errors.New("This session is not in plan mode, so there is no plan to approve. " +
			"Go ahead with the work.")
	case g.host.Ask == nil || h.call.caller.Depth > 0:
		return "", errors.New("There is nobody to approve a plan. Give the plan as your answer, and stop.")
	}
	proposal := h.furtherRequest(h.call.effects.Subject)
	proposal.effects.Subject = h.call.effects.Subject
	proposal.plan = &plan
	admitted, refusal := g.admit(ctx, proposal)
	if refusal != nil && refusal.turnEnd != nil {
		return "", h.endTurn(refusal.turnEnd)
	}
	if refusal != nil {
		return joinLines(
			"The user did not approve the plan. You are still in plan mode.",
			refusal.verdict.feedback,
		), nil
	}
	mode, err := g.host.LeavePlanMode()
	if err != nil {
		return "", h.endTurn(err)
	}
	text := fmt.Sprintf("The user approved the plan. The mode is now %s: carry it out.", mode)
	return joinLines(text, admitted.feedback), nil
}
