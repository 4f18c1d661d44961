package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/policy"
)

const (
	defaultTimeout  = time.Minute
	importedTimeout = 10 * time.Minute // what Claude Code gives
	maxTextBytes    = 10_000
	blockingExit    = 2
)

// Has reports whether any hook matches the event and tool.
func (r *Runner) Has(event Event, tool string) bool {
	if tool == "" {
		return slices.ContainsFunc(r.Hooks, func(h Hook) bool { return h.Event == event })
	}
	return len(r.matching(Input{Event: event, Tool: tool})) > 0
}

func (r *Runner) matching(in Input) []Hook {
	var hooks []Hook
	for _, h := range r.Hooks {
		// Claude Code's PostToolUse hooks expect a call that succeeded.
		if h.Event != in.Event || h.Imported && in.Failed {
			continue
		}
		matches, err := h.matches(cmp.Or(in.Tool, in.source()))
		if (matches || err != nil) && !slices.ContainsFunc(hooks, func(o Hook) bool {
			return o.Command == h.Command && slices.Equal(o.Args, h.Args) && o.Imported == h.Imported && o.Async == h.Async
		}) {
			hooks = append(hooks, h)
		}
	}
	return hooks
}

func (in Input) source() string {
	if in.Resumed {
		return "resume"
	}
	return "startup"
}

// Run runs the hooks that match in, in order, and merges their answers. Each
// sees the call as the ones before it left it.
func (r *Runner) Run(ctx context.Context, in Input) Outcome {
	var o Outcome
	for _, h := range r.matching(in) {
		request := r.request(in)
		out, err := Output{}, h.Check()
		if err == nil {
			out, err = r.Exec(ctx, r.command(h, request))
		}
		a := readAnswer(h, out, err)
		if a.updated != nil {
			in.Arguments = fromClaude(in.Tool, a.updated, request.ToolInput)
			if o.Arguments = in.Arguments; o.Action == policy.Allow {
				o.Action, o.Reason, o.Source = "", "", "" // that approval was for another call
			}
		}
		o.merge(h, a, out.ExitCode)
	}
	return o
}

// request is what a hook reads on standard input.
type request struct {
	SessionID      string      `json:"session_id"`
	TranscriptPath string      `json:"transcript_path"`
	Cwd            string      `json:"cwd"`
	PermissionMode policy.Mode `json:"permission_mode"`
	HookEventName  string      `json:"hook_event_name"`
	AgentType      string      `json:"agent_type,omitempty"`
	ToolName       string      `json:"tool_name,omitempty"`
	ToolInput      fields      `json:"tool_input,omitzero"`
	ToolUseID      string      `json:"tool_use_id,omitempty"`
	ToolResponse   fields      `json:"tool_response,omitzero"`
	Source         string      `json:"source,omitempty"`
	StopHookActive *bool       `json:"stop_hook_active,omitempty"`
	LastMessage    string      `json:"last_assistant_message,omitempty"`
}

func (r *Runner) request(in Input) request {
	q := request{
		SessionID: r.SessionID, TranscriptPath: r.TranscriptPath, Cwd: r.Dir,
		PermissionMode: cmp.Or(in.Mode, policy.Default), HookEventName: in.Event.claudeName(), AgentType: in.Agent,
	}
	switch in.Event {
	case SessionStart:
		q.Source = in.source()
	case RunEnd:
		q.StopHookActive, q.LastMessage = &in.Continued, in.LastMessage
	case PreToolUse, PostToolUse:
		q.ToolName, q.ToolInput, q.ToolUseID = claudeNames(in.Tool)[0], toClaude(in.Tool, in.Arguments, r.Dir), in.CallID
	}
	if in.Event == PostToolUse {
		q.ToolResponse = fields{"success": encode(!in.Failed)}
		if in.Tool == "bash" {
			q.ToolResponse["stdout"], q.ToolResponse["stderr"], q.ToolResponse["interrupted"] = encode(in.Result), encode(""), encode(false)
		} else {
			q.ToolResponse["content"] = encode(in.Result)
		}
		if path := q.ToolInput["file_path"]; path != nil {
			q.ToolResponse["filePath"] = path
		}
	}
	return q
}

func (r *Runner) command(h Hook, q request) Command {
	project := cmp.Or(r.ProjectDir, r.Dir)
	c := Command{
		Stdin: append(encode(q), '\n'), Async: h.Async, Timeout: h.timeout(),
		Env: []string{"CLAUDE_PROJECT_DIR=" + project, "BELAY_PROJECT_DIR=" + project},
	}
	switch {
	case h.Args != nil:
		// No shell is there to expand the variable.
		fill := strings.NewReplacer("${CLAUDE_PROJECT_DIR}", project, "${BELAY_PROJECT_DIR}", project)
		for _, word := range append([]string{h.Command}, h.Args...) {
			c.Argv = append(c.Argv, fill.Replace(word))
		}
	case len(r.Shell) > 0:
		c.Argv = append(slices.Clone(r.Shell), h.Command)
	default:
		c.Argv = []string{"sh", "-c", h.Command}
	}
	return c
}

func (h Hook) timeout() time.Duration {
	if h.Imported {
		return cmp.Or(h.Timeout, importedTimeout)
	}
	return cmp.Or(h.Timeout, defaultTimeout)
}

// response is what a hook may print when it exits with 0.
type response struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		PermissionDecision       string `json:"permissionDecision"`
		PermissionDecisionReason string `json:"permissionDecisionReason"`
		UpdatedInput             fields `json:"updatedInput"`
		AdditionalContext        string `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
}

// An answer is one hook's output, understood.
type answer struct {
	response
	action  policy.Action // Deny stands for any objection
	reason  string
	failure string
	updated json.RawMessage
}

func readAnswer(h Hook, out Output, err error) answer {
	stdout, stderr := bytes.TrimSpace(bytes.TrimPrefix(out.Stdout, []byte("\ufeff"))), clip(string(out.Stderr))
	var a answer
	switch {
	case out.TimedOut:
		return answer{failure: fmt.Sprintf("it did not finish within %s", h.timeout())}
	case err != nil:
		return answer{failure: "it could not be run: " + err.Error()}
	case h.Async:
		return a
	case out.ExitCode == blockingExit:
		return answer{action: policy.Deny, reason: stderr}
	case out.ExitCode != 0:
		return answer{failure: strings.TrimSuffix(fmt.Sprintf("it exited with status %d: %s", out.ExitCode, stderr), ": ")}
	case !bytes.HasPrefix(stdout, []byte("{")):
		if h.Event == SessionStart {
			a.Specific.AdditionalContext = string(stdout)
		} else if bytes.Contains(stdout, []byte(`"permissionDecision"`)) || bytes.Contains(stdout, []byte(`"decision"`)) {
			a.failure = "it printed other text before its JSON"
		}
		return a
	}
	if err := json.Unmarshal(stdout, &a.response); err != nil {
		return answer{failure: "its JSON cannot be read: " + err.Error()}
	}
	a.reason = clip(cmp.Or(a.Specific.PermissionDecisionReason, a.Reason, a.StopReason))
	for _, decision := range []string{a.Decision, a.Specific.PermissionDecision} {
		switch strings.ToLower(decision) {
		case "", "defer":
		case "allow", "approve":
			a.action = severer(a.action, policy.Allow)
		case "ask":
			a.action = severer(a.action, policy.Ask)
		case "deny", "block":
			a.action = policy.Deny
		default:
			return answer{failure: fmt.Sprintf("its decision %q is not allow, ask or deny", decision)}
		}
	}
	if h.Event == PreToolUse && a.stops() {
		a.action = policy.Deny
	}
	if h.Event == PreToolUse && a.action != policy.Deny && a.Specific.UpdatedInput != nil {
		a.updated = encode(a.Specific.UpdatedInput)
	}
	return a
}

func (a answer) stops() bool { return a.Continue != nil && !*a.Continue }

func severer(a, b policy.Action) policy.Action {
	order := []policy.Action{policy.Allow, policy.Ask, policy.Deny}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func (o *Outcome) merge(h Hook, a answer, exitCode int) {
	v := Verdict{Event: h.Event, Command: h.Command, Source: h.Source, Result: "ok", Reason: a.reason, ExitCode: exitCode, Rewrote: a.updated != nil}
	name := "hook " + h.Command
	if h.Source != "" {
		name += " (" + h.Source + ")"
	}
	decide := func(action policy.Action, reason string) {
		if severer(o.Action, action) != o.Action {
			o.Action, o.Reason, o.Source = action, reason, h.Source
		}
	}
	switch {
	case a.failure != "":
		v.Result, v.Reason = "error", a.failure
		if h.Event == PreToolUse && !h.Imported && !h.Async {
			decide(policy.Deny, name+" failed, so the call is denied: "+a.failure)
		} else {
			o.Warnings = append(o.Warnings, name+" failed: "+a.failure)
		}
	case h.Async:
		v.Result = "async"
	case h.Event == PreToolUse && a.action != "":
		v.Result = string(a.action)
		decide(a.action, cmp.Or(a.reason, name+" answered "+string(a.action)))
	case a.action == policy.Deny:
		v.Result = "feedback"
		o.Feedback = joinLines(o.Feedback, cmp.Or(a.reason, name+" objected, and gave no reason"))
	}
	if a.stops() {
		o.Stop, o.StopReason = true, cmp.Or(clip(a.StopReason), name+" ended the turn")
	}
	if o.Stop && h.Event == RunEnd {
		o.Feedback = "" // ending the turn outranks continuing it
	}
	if a.SystemMessage != "" {
		o.Warnings = append(o.Warnings, clip(a.SystemMessage))
	}
	o.Context = joinLines(o.Context, clip(a.Specific.AdditionalContext))
	o.Verdicts = append(o.Verdicts, v)
}

func joinLines(a, b string) string { return strings.Trim(a+"\n"+b, "\n") }

func clip(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes], "") + "\n[cut]"
	}
	return text
}
