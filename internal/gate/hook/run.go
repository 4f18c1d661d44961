package hook

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/policy"
)

const (
	defaultTimeout  = time.Minute
	importedTimeout = 10 * time.Minute // what Claude Code gives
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
			return o.Command == h.Command && slices.Equal(o.Args, h.Args) &&
				o.Imported == h.Imported && o.Strict == h.Strict &&
				o.Async == h.Async && o.If == h.If &&
				o.ProjectDir == h.ProjectDir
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
		if !r.meets(h, in, policy.Ask) {
			continue
		}
		request := r.request(in)
		out, err := Output{}, h.Check()
		if err == nil {
			out, err = r.Exec(ctx, r.command(h, request))
		}
		a := readAnswer(h, out, err)
		if a.action == policy.Allow && !r.meets(h, in, policy.Allow) {
			a.action = "" // a hook for git does not approve what else is on the line
		}
		if a.updated != nil {
			in.Arguments = fromClaude(in.Tool, a.updated, request.ToolInput)
			o.Arguments = in.Arguments
			if o.Action == policy.Allow {
				// That approval was for another call.
				o.Action = ""
				o.Reason = ""
				o.Source = ""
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
		SessionID: r.SessionID, TranscriptPath: r.TranscriptPath, Cwd: cmp.Or(in.Dir, r.Dir),
		PermissionMode: cmp.Or(in.Mode, policy.Default), HookEventName: in.Event.claudeName(), AgentType: in.Agent,
	}
	switch in.Event {
	case SessionStart:
		q.Source = in.source()
	case RunEnd:
		q.StopHookActive = &in.Continued
		q.LastMessage = in.LastMessage
	case PreToolUse, PostToolUse:
		q.ToolName = claudeNames(in.Tool)[0]
		q.ToolInput = r.toClaude(in.Tool, in.Arguments)
		q.ToolUseID = in.CallID
	}
	if in.Event == PostToolUse {
		q.ToolResponse = fields{"success": encode(!in.Failed)}
		if in.Tool == "bash" {
			q.ToolResponse["stdout"], q.ToolResponse["stderr"], q.ToolResponse["interrupted"] = encode(
				in.Result,
			), encode(
				"",
			), encode(
				false,
			)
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
	project := cmp.Or(h.ProjectDir, r.ProjectDir, r.Dir)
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

func (h Hook) lenient() bool { return h.Imported && !h.Strict }

func (h Hook) timeout() time.Duration {
	if h.Imported {
		return cmp.Or(h.Timeout, importedTimeout)
	}
	return cmp.Or(h.Timeout, defaultTimeout)
}
