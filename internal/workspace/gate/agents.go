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
	if c.tool.class != Delegates {
		return "", errors.New("this tool may not start a sub-agent")
	}
	return c.cfg.Delegate(ctx, c.caller, c.entry.Number, name, prompt)
}

// ProposePlan puts a plan to the person. Their yes is the only way for a call to leave plan mode.
func (h *Handle) ProposePlan(ctx context.Context, plan string) (string, error) {
	c := h.call
	switch {
	case c.rules.Load().mode != policy.Plan:
		return "", errors.New("This session is not in plan mode, so there is no plan to approve. Go ahead with the work.")
	case c.cfg.Ask == nil || c.caller.Depth > 0:
		return "", errors.New("There is nobody to approve a plan. Give the plan as your answer, and stop.")
	}
	if err := c.asking.take(ctx); err != nil {
		return "", err
	}
	defer c.asking.give()
	answer, err := c.ask(ctx, Question{Kind: "plan", Subject: c.intent.Subject, Detail: plan, Reason: "the agent asks to leave plan mode and carry out this plan"})
	if err != nil {
		return "", h.fail(err)
	}
	v := c.denial("user", "the user did not approve the plan")
	if answer.Allow {
		v.override(policy.Allow, "user", "the user approved the plan")
	}
	c.entry.More = true
	if err := c.recordDecision(v); err != nil {
		return "", h.fail(err)
	}
	if !answer.Allow {
		return joinLines("The user did not approve the plan. You are still in plan mode.", answer.Feedback), nil
	}
	mode, err := c.cfg.PlanApproved()
	if err != nil {
		return "", h.fail(err)
	}
	return joinLines(fmt.Sprintf("The user approved the plan. The mode is now %s: carry it out.", mode), answer.Feedback), nil
}
