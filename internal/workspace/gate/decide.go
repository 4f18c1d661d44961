package gate

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/gate/hook"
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
	further.hooked, further.approved, further.handle = hook.Outcome{}, false, &Handle{}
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
