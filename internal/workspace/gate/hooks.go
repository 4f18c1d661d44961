package gate

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/workspace/internal/process"
	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// hookedCall keys, in a context, the call that a hook's changes belong to.
type hookedCall struct{}

func (g *Gate) setUpHooks() {
	cfg := g.cfg
	g.hooks = &hook.Runner{
		Hooks: cfg.Settings.Hooks, Exec: g.execHook, SessionID: cfg.Log.Header.ID, TranscriptPath: cfg.Log.Path,
		Dir: cfg.Dir, ProjectDir: cfg.Settings.ProjectRoot, UserHome: cfg.UserHome,
	}
	if len(cfg.Settings.Hooks) > 0 {
		// Hooks written where sh is Bash use its syntax. With no shell at all, each reports that it could not be run.
		g.hooks.Shell, _ = process.Shell(cfg.Environ, func(dir string) bool { return fspath.Within(dir, cfg.Dir) })
	}
}

// RunHooks runs the hooks of an event that belongs to no call, and logs their verdicts.
func (g *Gate) RunHooks(ctx context.Context, in hook.Input) (hook.Outcome, error) {
	return g.runHooks(ctx, in, "", 0)
}

func (g *Gate) runHooks(ctx context.Context, in hook.Input, agent string, call int) (hook.Outcome, error) {
	if !g.hooks.Has(in.Event, in.Tool) {
		return hook.Outcome{}, nil
	}
	release, err := g.beginChange(ctx)
	if err != nil {
		return hook.Outcome{}, err
	}
	defer release()
	in.Mode = g.rules.Load().mode
	outcome := g.hooks.Run(context.WithValue(ctx, hookedCall{}, call), in)
	for _, v := range outcome.Verdicts {
		verdict := &session.Hook{Event: string(v.Event), Call: call, Command: g.Redact(v.Command), Source: v.Source, Verdict: v.Result, Reason: g.Redact(v.Reason)}
		if err := g.record(agent, session.TypeHook, session.Body{Hook: verdict}); err != nil {
			return outcome, err
		}
	}
	notices := outcome.Warnings
	if outcome.Stop {
		notices = append(notices, strings.TrimSpace("A hook ended the turn. "+outcome.StopReason))
	}
	for _, notice := range notices {
		if err := g.Notice(notice); err != nil {
			return outcome, err
		}
	}
	outcome.Feedback = plain.Ends(g.Redact(outcome.Feedback), maxResult)
	outcome.Context = plain.Ends(g.Redact(outcome.Context), maxResult)
	return outcome, cmp.Or(g.saving.wait(), context.Cause(ctx))
}

func (c *call) hasHooks() bool {
	return c.hooks.Has(hook.PreToolUse, c.entry.Tool) || c.hooks.Has(hook.PostToolUse, c.entry.Tool)
}

func (c *call) hookInput(event hook.Event) hook.Input {
	in := hook.Input{Event: event, Tool: c.entry.Tool, CallID: c.entry.ID, Arguments: c.args, Agent: c.caller.Name}
	if c.intent.Command != "" {
		in.Dir, _ = c.caller.workingDir() // the call itself reports a directory that is gone
	}
	return in
}

func (c *call) beforeHooks(ctx context.Context) (err error) {
	c.hooked, err = c.runHooks(ctx, c.hookInput(hook.PreToolUse), c.caller.Name, c.entry.Number)
	if c.hooked.Stop && c.hooked.Action != policy.Deny {
		c.hooked.Action, c.hooked.Reason = policy.Deny, cmp.Or(c.hooked.StopReason, "a hook ended the turn")
	}
	if c.hooked.Context != "" {
		c.handle.note("A hook adds: " + c.hooked.Context)
	}
	return err
}

func (c *call) afterHooks(ctx context.Context, result *session.Result) error {
	in := c.hookInput(hook.PostToolUse)
	in.Result, in.Failed = result.Text, result.Status != session.StatusOK
	outcome, err := c.runHooks(ctx, in, c.caller.Name, c.entry.Number)
	if said := joinLines(outcome.Feedback, outcome.Context); said != "" {
		result.Text = joinLines(result.Text, "A hook adds: "+said)
	}
	if err == nil && outcome.Stop {
		return ErrHookStop
	}
	return err
}

// execHook runs a hook's command: outside the sandbox, as its author expects, but captured.
func (g *Gate) execHook(ctx context.Context, command hook.Command) (hook.Output, error) {
	const maxHookOutput = 1 << 20
	stdout, stderr := &ends{limit: 2 * maxHookOutput}, &ends{limit: maxHookOutput}
	call, _ := ctx.Value(hookedCall{}).(int)
	if err := g.saving.wait(); err != nil {
		return hook.Output{}, err
	}
	started, err := g.runner.Start(ctx, runner.Command{
		Call: call, Argv: command.Argv, Stdin: bytes.NewReader(command.Stdin), Stdout: stdout, Stderr: stderr,
		ExtraEnv: command.Env, Timeout: command.Timeout, Hook: true, Background: command.Async,
	})
	if err != nil {
		return hook.Output{}, err
	}
	changes := capture{tracker: started, call: call, real: g.cfg.Log.Header.DryRun}
	if command.Async {
		g.jobs.add(&job{capture: changes, process: started})
		return hook.Output{}, nil
	}
	exit := started.Wait()
	if exit.Survivors {
		g.jobs.add(&job{capture: changes, process: started})
	} else {
		g.saveLater(changes)
	}
	return hook.Output{Stdout: []byte(stdout.String()), Stderr: []byte(stderr.String()), ExitCode: exit.Code, TimedOut: exit.TimedOut}, nil
}
