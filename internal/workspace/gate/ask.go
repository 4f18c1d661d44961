package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/policy"
)

// canAsk reports whether an open verdict can go to the person.
func (c *call) canAsk(v verdict) bool { return c.cfg.Ask != nil && v.mode != policy.DontAsk }

// settle turns an ask into an allow or a deny. An error means that no answer came.
func (c *call) settle(ctx context.Context, r reach, v verdict) (verdict, error) {
	if v.Action != policy.Ask {
		return v, nil
	}
	if err := c.caller.awaitAnswers(ctx); err != nil {
		return v, err
	}
	return c.settleNow(ctx, r, v)
}

func (c *call) settleNow(ctx context.Context, r reach, v verdict) (verdict, error) {
	if v.Classify {
		if err := c.classify(ctx, r, &v); err != nil || v.Action != policy.Ask {
			return v, err
		}
	}
	if !c.canAsk(v) {
		v.Action, v.Reason = policy.Deny, unasked(v)
		return v, nil
	}
	if err := c.asking.take(ctx); err != nil {
		return v, err
	}
	defer c.asking.give()
	// The answer to an earlier question may have settled this one.
	if fresh := c.decide(r); fresh.Action != policy.Ask {
		return fresh, nil
	}
	answer, err := c.ask(ctx, c.question(r, v))
	if err != nil {
		return v, err
	}
	if fresh := c.decide(r); fresh.Action == policy.Deny && answer.Allow {
		return fresh, nil // the rules were tightened while the question was open
	}
	if v.feedback = answer.Feedback; answer.Allow {
		c.blocked.Store(0)
		v.override(policy.Allow, "user", "the user approved it")
	} else {
		v.override(policy.Deny, "user", "the user declined")
	}
	return v, nil
}

// unasked is the reason for denying what needed an approval that nobody could give.
func unasked(v verdict) string {
	reason := strings.TrimSuffix(v.Reason, ".") + "; there is nobody to ask"
	if v.Rule != nil || len(v.Suggest) == 0 {
		return reason
	}
	var flags []string
	for _, rule := range v.Suggest {
		flags = append(flags, "--allow '"+strings.ReplaceAll(rule.String(), "'", `'\''`)+"'")
	}
	return reason + " (" + strings.Join(flags, " ") + " would allow it)"
}

func (c *call) classify(ctx context.Context, r reach, v *verdict) error {
	args := string(c.args)
	if r.Subject != c.intent.Subject {
		args = r.Subject
	}
	allow, reason, err := c.cfg.Classify(ctx, c.entry.Tool, c.Redact(args))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		reason = "it gave no verdict: " + err.Error()
	case allow:
		c.blocked.Store(0)
		v.override(policy.Allow, "classifier", reason)
		return nil
	}
	action := policy.Deny
	if after := c.cfg.Settings.Permission.AutoEscalateAfter; c.blocked.Add(1) > int64(after) && after > 0 && c.canAsk(*v) {
		action = policy.Ask
	}
	v.override(action, "classifier", "auto mode's classifier did not approve it: "+reason)
	return nil
}

// Question asks the person about a call.
type Question struct {
	Kind      string // call, escalate or plan
	Call      int
	CallID    string
	Agent     string
	Tool      string
	Subject   string
	Detail    string // a diff, a plan, or arguments
	Reason    string
	Uncovered []string
	Suggest   []policy.Rule
	Taint     string
	Sandbox   string
	Undoable  bool
}

// Answer is the person's answer.
type Answer struct {
	Allow    bool
	Feedback string
}

func (c *call) question(r reach, v verdict) Question {
	q := Question{
		Kind: "call", Subject: r.Subject, Reason: v.Reason, Uncovered: v.Uncovered, Suggest: v.Suggest, Taint: v.taint, Sandbox: v.sandbox,
		Undoable: !c.tool.foreign && !c.tool.untrusted && !r.line.Network && v.sandbox != "off",
	}
	switch {
	case r.Escalate:
		q.Kind, q.Suggest = "escalate", nil
	case c.handle.drafted:
		q.Detail = c.handle.diff()
	case r.Command == "" && (c.tool.foreign || c.tool.class == Edits):
		q.Detail = string(c.args)
	}
	return q
}

func (c *call) ask(ctx context.Context, q Question) (Answer, error) {
	q.Call, q.CallID, q.Agent, q.Tool = c.entry.Number, c.entry.ID, c.caller.Name, c.entry.Tool
	q.Uncovered = slices.Clone(q.Uncovered)
	answer, err := c.cfg.Ask(ctx, q)
	if ctx.Err() != nil {
		return Answer{}, context.Cause(ctx) // an answer that comes too late approves nothing
	}
	if err != nil {
		return Answer{}, fmt.Errorf("no answer came to the question about %s: %w", c.entry.Tool, err)
	}
	return answer, nil
}
