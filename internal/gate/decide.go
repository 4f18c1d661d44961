package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/policy"
)

// verdict is a decision of the policy, as hooks, guards, the classifier or the person left it.
type verdict struct {
	policy.Decision
	mode     policy.Mode
	source   string // of the hook that decided
	sandbox  string // what a command will have
	taint    string // what the call echoes, and from where
	feedback string
}

func (v verdict) allows() bool { return v.Action == policy.Allow }

func (v *verdict) override(action policy.Action, by, reason string) {
	v.Action, v.By, v.Reason, v.Rule, v.Classify, v.source = action, by, reason, nil, false, ""
}

func (v verdict) taintNote() string {
	if v.By == "guard" && strings.Contains(v.Reason, v.taint) {
		return ""
	}
	return "(" + v.taint + ")"
}

// explain is what the model is told of a denial.
func (v verdict) explain() string {
	text := "Denied: " + strings.TrimSuffix(v.Reason, ".") + "."
	if v.feedback != "" {
		return text + " They say: " + v.feedback
	}
	return text + " Do not try to get round this. Do what you can without it, and tell the user."
}

func (c *call) denial(by, reason string) verdict {
	return verdict{Decision: policy.Decision{Action: policy.Deny, By: by, Reason: reason}, mode: c.rules.Load().mode}
}

func (c *call) policyCall(r reach) policy.Call {
	asked := policy.Call{
		Tool: c.entry.Tool, Subject: r.Subject, Effects: r.effects, Escalated: r.Escalate,
		HookAllowed: c.hooked.Action == policy.Allow || c.covered, ReadOnly: c.tool.foreign && c.tool.class == Reads,
	}
	if r.Command != "" {
		sandbox := c.Sandbox()
		asked.Line = &r.line
		asked.NoSandbox = sandbox.Backend == "" && sandbox.Profile != "off" || c.PowerShell()
		asked.Confined = c.runner.Confinement(c.command(r, false)) != "off"
	}
	return asked
}

// decide applies the policy, the hooks' answer and the guards. It asks nobody.
func (c *call) decide(r reach) verdict {
	rules := c.rules.Load()
	v := verdict{Decision: rules.Decide(c.policyCall(r)), mode: rules.mode}
	if v.Action != policy.Deny && (c.hooked.Action == policy.Deny || c.hooked.Action == policy.Ask) {
		v.override(c.hooked.Action, "hook", c.hooked.Reason)
		v.Suggest = nil
	}
	if v.By == "hook" {
		v.source = c.hooked.Source
	}
	if v.Action != policy.Deny {
		c.applyGuards(r, &v)
	}
	if r.Command != "" {
		v.sandbox = c.runner.Confinement(c.command(r, v.ConfineReadOnly))
	}
	if c.approved && v.Action != policy.Deny || c.covered && v.allows() {
		v.override(policy.Allow, "user", "the user's own call")
	}
	return v
}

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

// Preview returns what the policy answers for a tool and its subject, given a
// person to ask and a working sandbox. It runs no hook and logs nothing.
func (g *Gate) Preview(tool string, intent Intent) policy.Decision {
	c := &call{Gate: g, caller: g.NewCaller()}
	c.entry.Tool = tool
	c.tool, _ = c.caller.find(tool) // rules apply to tools that are not loaded, too
	r, err := c.resolve(intent)
	if err != nil {
		return policy.Decision{Action: policy.Deny, By: "builtin", Reason: err.Error()}
	}
	asked := c.policyCall(r)
	asked.NoSandbox = g.PowerShell()
	asked.Confined = r.Command != "" && g.Sandbox().Profile != "off" && !c.command(r, false).Unconfined
	return g.rules.Load().Decide(asked)
}

// request decides one more intent of a running call, and logs the decision.
func (c *call) request(ctx context.Context, intent Intent) (reach, verdict, error) {
	r, err := c.resolve(intent)
	if err != nil {
		return r, verdict{}, err
	}
	further := *c
	further.hooked, further.approved, further.handle = hookOutcome{}, false, &Handle{}
	further.entry.Subject, further.entry.More, further.entry.Args = c.Redact(intent.Subject), true, ""
	if intent.Command != "" || len(intent.Writes) > 0 {
		further.tool.class = Acts
	}
	v := further.decide(r)
	if v.Action == policy.Ask {
		if v, err = further.settleNow(ctx, r, v); err != nil {
			return r, v, c.handle.fail(err)
		}
	}
	if err := further.recordDecision(v); err != nil {
		return r, v, c.handle.fail(err)
	}
	if !v.allows() {
		return r, v, fmt.Errorf("%s: %s", intent.Subject, v.explain())
	}
	return r, v, nil
}
