package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/tools"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// RequestKind says what a [Request] asks for.
type RequestKind string

// The kinds of request.
const (
	RequestCall     RequestKind = "call"     // to run a call
	RequestEscalate RequestKind = "escalate" // to run a command outside the sandbox, this once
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
	// Detail is an edit's diff, a plan, or the arguments of an MCP or custom tool.
	Detail string
	// Uncovered names the parts of the call that no rule covers.
	Uncovered []string
	// Taint says what the call echoes from untrusted content, if anything.
	Taint string
	// Sandbox is the confinement that a command will have.
	Sandbox string
	// Undoable is false if the call may have effects that a rewind cannot take back.
	Undoable bool
	// Suggest holds rules that would allow such calls from now on. It is empty where no sound rule exists.
	Suggest []policy.Rule
}

// Answer answers a [Request].
type Answer struct {
	Allow bool
	// Feedback goes to the model with a denial, or with the answer to a plan.
	Feedback string
	// Remember holds rules to put in force at once. One whose scope is not the
	// session is also stored; see [Options.StoreRule]. Only a [RequestCall] is remembered.
	Remember []policy.Rule
}

func (a *Agent) ask(ctx context.Context, q gate.Question) (gate.Answer, error) {
	a.events.flush()
	answer, err := a.options.Approve(ctx, Request{
		ID: a.log.Header.ID + "-" + strconv.FormatInt(a.requests.Add(1), 10), Kind: RequestKind(q.Kind),
		Tool: q.Tool, Call: q.Call, CallID: q.CallID, Agent: q.Agent,
		Subject: q.Subject, Description: q.Reason, Detail: q.Detail, Uncovered: q.Uncovered, Taint: q.Taint,
		Sandbox: q.Sandbox, Undoable: q.Undoable, Suggest: slices.Clone(q.Suggest),
	})
	if err == nil && ctx.Err() == nil && RequestKind(q.Kind) == RequestCall && len(answer.Remember) > 0 {
		err = a.remember(answer.Remember)
	}
	a.heard(answer.Feedback)
	return gate.Answer{Allow: answer.Allow, Feedback: answer.Feedback}, err
}

func (a *Agent) remember(rules []policy.Rule) error {
	rules = slices.Clone(rules)
	for i := range rules {
		rules[i].Grant, rules[i].Source = rules[i].Action == policy.Allow, cmp.Or(rules[i].Source, "prompt")
	}
	if err := a.AddRules(rules...); err != nil {
		return err
	}
	for _, rule := range rules {
		var err error
		switch {
		case cmp.Or(rule.Scope, policy.Session) == policy.Session:
		case a.options.StoreRule != nil:
			err = a.options.StoreRule(rule)
		case a.options.LoadSettings && rule.Grant:
			err = config.Grants{BelayHome: a.options.Home, ProjectRoot: a.settings.ProjectRoot}.Add(rule)
		}
		if err != nil {
			return a.gate.Notice(fmt.Sprintf("%s holds for this session only, because it could not be stored: %v", rule, err))
		}
	}
	return nil
}

// fromHost fills in where rules came from.
func fromHost(rules []policy.Rule) []policy.Rule {
	rules = slices.Clone(rules)
	for i := range rules {
		rules[i].Source, rules[i].Scope = cmp.Or(rules[i].Source, "SDK"), cmp.Or(rules[i].Scope, policy.Session)
	}
	return rules
}

func (a *Agent) permits(mode policy.Mode) error {
	if mode == policy.Bypass && a.settings.Permission.DisableBypass {
		return fmt.Errorf("always-approve mode (bypassPermissions) is locked off by %s; choose another mode", cmp.Or(a.settings.Required.BypassSource, "disable_bypass_permissions_mode in the settings"))
	}
	return nil
}

// applyPolicy compiles a policy and, if it is sound, puts it in force. The caller holds mu.
func (a *Agent) applyPolicy(mode policy.Mode, rules []policy.Rule, autoAllow bool) error {
	readable := []string{gate.OutputDir(a.log.Path)}
	for _, skill := range a.skills {
		readable = append(readable, skill.Dir)
	}
	compiled, err := policy.New(policy.Config{
		Mode: mode, Rules: rules, Precedence: a.settings.Permission.Precedence, AutoAllow: autoAllow,
		Dir: a.place.Dir, Workspace: a.place.Roots, ProjectRoot: a.settings.ProjectRoot,
		UserHome: a.place.UserHome, BelayHome: a.options.Home, Temp: a.place.Temp, Readable: readable, FoldCase: foldsCase(a.place.Dir),
	})
	if err != nil {
		return err
	}
	a.mode, a.rules, a.autoAllow = mode, rules, autoAllow
	a.gate.SetPolicy(compiled, mode, rules)
	return nil
}

// foldsCase reports whether the file system finds dir under the other letter case too.
func foldsCase(dir string) bool {
	other := strings.ToUpper(dir)
	if other == dir {
		other = strings.ToLower(dir)
	}
	here, err := os.Stat(dir)
	there, otherErr := os.Stat(other)
	return runtime.GOOS == "windows" || other != dir && err == nil && otherErr == nil && os.SameFile(here, there)
}

func (a *Agent) changePolicy(mode policy.Mode, rules []policy.Rule, autoAllow bool) error {
	if err := a.applyPolicy(mode, rules, autoAllow); err != nil {
		return err
	}
	return a.settingsChanged()
}

// settingsChanged logs a change, unless the session has yet to begin. The caller holds mu.
func (a *Agent) settingsChanged() error {
	if a.logged = false; a.log.Position().Head == "" {
		return nil
	}
	return a.logSettings("")
}

// logSettings puts what is in force on the record. The caller holds mu.
func (a *Agent) logSettings(system string) error {
	if a.logged && system == "" {
		return nil
	}
	settings := &session.Settings{
		Model: a.model.Info.Name, Mode: string(a.mode), Sandbox: a.profile, AutoAllow: a.autoAllow,
		Roots: a.place.Roots[1:], MaxCost: a.settings.MaxCost, System: system,
	}
	for _, rule := range a.rules {
		settings.Rules = append(settings.Rules, session.Rule{Rule: rule.String(), Action: string(rule.Action), Source: rule.Source})
	}
	err := a.record(session.Entry{Type: session.TypeSettings, Body: session.Body{Settings: settings}})
	a.logged = err == nil
	return err
}

// SetMode changes the mode for the calls not yet decided.
func (a *Agent) SetMode(mode policy.Mode) error {
	mode, err := policy.ParseMode(string(cmp.Or(mode, policy.Default)))
	if err = cmp.Or(err, a.permits(mode)); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changePolicy(mode, a.rules, a.autoAllow)
}

// leavePlan follows the approval of a plan. A host that chose a mode with its answer keeps it.
func (a *Agent) leavePlan() (policy.Mode, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.mode != policy.Plan {
		return a.mode, nil
	}
	mode := cmp.Or(a.settings.Permission.AfterPlan, policy.Default)
	if mode == policy.Plan || a.permits(mode) != nil {
		mode = policy.Default
	}
	return mode, a.changePolicy(mode, a.rules, a.autoAllow)
}

// AddRules puts rules in force. It stores nothing.
func (a *Agent) AddRules(rules ...policy.Rule) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changePolicy(a.mode, slices.Concat(a.rules, fromHost(rules)), a.autoAllow)
}

// RemoveRules takes the rules for which remove is true out of force, managed ones excepted. It changes no file.
func (a *Agent) RemoveRules(remove func(policy.Rule) bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := slices.DeleteFunc(slices.Clone(a.rules), func(rule policy.Rule) bool { return rule.Scope != policy.Managed && remove(rule) })
	return a.changePolicy(a.mode, kept, a.autoAllow)
}

// ClearScope takes a scope's rules out of force. It changes no file.
func (a *Agent) ClearScope(scope policy.Scope) error {
	if scope == policy.Managed {
		return errors.New("managed rules cannot be cleared")
	}
	return a.RemoveRules(func(rule policy.Rule) bool { return rule.Scope == cmp.Or(scope, policy.Session) })
}

// SetAutoAllow says whether commands that run confined and captured need no approval.
func (a *Agent) SetAutoAllow(on bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changePolicy(a.mode, a.rules, on)
}

// SetSandbox changes the sandbox for later commands, to a profile of [Options.Sandbox].
func (a *Agent) SetSandbox(profile string) error {
	if managed := a.settings.Required; managed.SandboxProfile != "" && profile != managed.SandboxProfile {
		return fmt.Errorf("the sandbox must stay %s: %s requires that", managed.SandboxProfile, managed.ProfileSource)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.gate.SetProfile(profile); err != nil {
		return err
	}
	a.profile = cmp.Or(profile, defaultProfile)
	return a.settingsChanged()
}

// Preview returns what the policy would answer for a call of a tool on a
// subject: a command, a path, a URL or a name. It assumes a person to ask and a
// working sandbox, runs no hook or guard, and logs nothing.
func (a *Agent) Preview(tool, subject string) policy.Decision {
	return a.gate.Preview(tools.IntentOf(tool, subject))
}
