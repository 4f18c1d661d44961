package belay

import (
	"context"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/policy"
)

// RequestKind says what a [Request] asks for.
type RequestKind string

// The kinds of request.
const (
	RequestCall     RequestKind = "call"     // to run a call
	RequestEscalate RequestKind = "escalate" // to run a command outside the sandbox, this once
	RequestHost     RequestKind = "host"     // to let a running, fenced command reach Subject, a host and port
	RequestPlan     RequestKind = "plan"     // to leave plan mode and carry out a plan
)

// Request asks a person for approval. Its texts come from the model: show them as text.
type Request struct {
	ID     string
	Kind   RequestKind
	Tool   string
	Call   int    // the call's number in the log
	CallID string // the model's id for it
	Agent  string // the sub-agent that makes the call, if any

	// Subject is the command, path or URL, whole.
	Subject string
	// Description says why approval is needed.
	Description string
	// Detail is an edit's diff, a plan, the command that wants a host, or the
	// arguments and effects of an MCP or custom tool.
	Detail string
	// Uncovered names the parts of the call that no rule covers.
	Uncovered []string
	// Taint says what the call echoes from untrusted content, if anything.
	Taint string
	// Sandbox is the confinement that a command will have.
	Sandbox string
	// Undoable is false if the call may have effects that a rewind cannot take back.
	Undoable bool
	// Lasting says what those effects are, as in "it changes a remote repository". It is empty for a plan.
	Lasting string
	// Spared says that [policy.Reversible] mode would have allowed the call without this request.
	// For a plan it says that the mode works on this machine.
	Spared bool
	// Suggest holds rules that would allow such calls from now on. It is empty where no sound rule exists.
	Suggest []policy.Rule
}

// Answer answers a [Request].
type Answer struct {
	Allow bool
	// Feedback goes to the model with a denial, or with the answer to a plan.
	Feedback string
	// Remember holds rules to put in force at once. One whose scope is not the
	// session is also stored; see [Options.StoreRule]. Only a [RequestCall] or a [RequestHost] is remembered.
	Remember []policy.Rule
}

// SetMode changes the mode for the calls not yet decided.
func (a *Agent) SetMode(mode policy.Mode) error {
	return a.inner.Controls.SetMode(mode)
}

// AddRules puts rules in force. It stores nothing.
func (a *Agent) AddRules(rules ...policy.Rule) error {
	return a.inner.Controls.AddRules(rules...)
}

// RemoveRules takes the rules for which remove is true out of force, managed ones excepted. It changes no file.
func (a *Agent) RemoveRules(remove func(policy.Rule) bool) error {
	return a.inner.Controls.RemoveRules(remove)
}

// ClearScope takes a scope's rules out of force. It changes no file.
func (a *Agent) ClearScope(scope policy.Scope) error {
	return a.inner.Controls.ClearScope(scope)
}

// SetAutoAllow says whether commands that run confined and captured need no approval.
func (a *Agent) SetAutoAllow(on bool) error {
	return a.inner.Controls.SetAutoAllow(on)
}

// SetSandbox changes the sandbox for later commands, to a profile of [Options.Sandbox].
func (a *Agent) SetSandbox(profile string) error {
	return a.inner.Controls.SetSandbox(profile)
}

// Preview returns what the policy would answer for a call of a tool on a
// subject: a command, a path, a URL or a name. It assumes a person to ask and a
// working sandbox, runs no hook or guard, and logs nothing.
func (a *Agent) Preview(tool, subject string) policy.Decision {
	return a.inner.Controls.Preview(tool, subject)
}

// approver adapts Options.Approve, which may be nil.
func approver(approve func(context.Context, Request) (Answer, error)) agent.Approver {
	if approve == nil {
		return nil
	}
	return func(ctx context.Context, id string, q gate.Question) (agent.Answer, error) {
		answer, err := approve(ctx, Request{
			ID:          id,
			Kind:        RequestKind(q.Kind),
			Tool:        q.Tool,
			Call:        q.Call,
			CallID:      q.CallID,
			Agent:       q.Agent,
			Subject:     q.Subject,
			Description: q.Reason,
			Detail:      q.Detail,
			Uncovered:   q.Uncovered,
			Taint:       q.Taint,
			Sandbox:     q.Sandbox,
			Undoable:    q.Undoable,
			Lasting:     q.Lasting,
			Spared:      q.Spared,
			Suggest:     q.Suggest,
		})
		return agent.Answer(answer), err
	}
}
