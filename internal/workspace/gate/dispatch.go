package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// ErrHookStop ends a turn because a hook asked for that.
var ErrHookStop = errors.New("a hook ended the turn")

// call is one use of a tool on its way through the gate.
type call struct {
	*Gate
	caller  *Caller
	tool    Tool
	unknown error // why there is no such tool
	rawArgs string

	prepared
	approved bool // the person made this call themselves
	covered  bool // the person asked for it, so it needs no allow rule
	hooked   hook.Outcome
	reach    reach
	entry    session.Call
	handle   *Handle
}

func (c *Caller) newCall(block model.Block) *call {
	call := &call{Gate: c.gate, caller: c, rawArgs: block.Args}
	call.tool, call.unknown = c.find(block.Name)
	call.entry = session.Call{Number: int(c.gate.lastCall.Add(1)), ID: block.ID, Tool: block.Name}
	call.handle = &Handle{call: call}
	return call
}

// dispatch takes a call through the gate. An error means that the turn cannot
// go on; what merely went wrong with the call is in the result.
func (c *call) dispatch(ctx context.Context) (session.Result, error) {
	if player := c.cfg.Player; player != nil {
		return c.play(ctx, player.Take(c.entry.ID))
	}
	if err := c.decode(c.rawArgs); err != nil {
		return c.reject(err)
	}
	if err := c.awaitTurn(ctx); err != nil {
		return c.abandon(err)
	}
	if err := c.beforeHooks(ctx); err != nil {
		return c.abandon(err)
	}
	if rewritten := c.hooked.Arguments; rewritten != nil {
		c.flag(session.FlagRewritten)
		if err := c.decode(string(rewritten)); err != nil {
			return c.reject(fmt.Errorf("A hook rewrote this call. %w", err))
		}
	}
	var err error
	if c.reach, err = c.resolve(c.intent); err != nil {
		return c.reject(err)
	}
	if c.intent.Command != "" {
		if err := c.NoticeOnce(c.Sandbox().Notices...); err != nil {
			return c.abandon(err)
		}
	}
	verdict := c.decide(c.reach)
	if c.tool.class == Edits && c.mayDraft(verdict) {
		if err := c.handle.draft(ctx); err != nil && !verdict.allows() {
			return c.reject(err) // nobody should be asked about an edit that cannot work
		}
		if c.runsAhead(verdict) {
			return c.propose(ctx)
		}
	} else if c.tool.class == Edits && verdict.allows() {
		if err := c.caller.awaitAnswers(ctx); err != nil {
			return c.abandon(err)
		}
	}
	if verdict, err = c.settle(ctx, c.reach, verdict); err != nil {
		return c.abandon(err)
	}
	if !verdict.allows() {
		return c.deny(verdict)
	}
	return c.run(ctx, verdict)
}

func (c *call) decode(args string) (err error) {
	if c.unknown != nil {
		return c.unknown
	}
	if c.prepared, err = c.tool.prepare(args); err != nil {
		return err
	}
	c.entry.Subject = plain.Cut(c.Redact(c.intent.Subject), maxSubject)
	if c.entry.ID == "" || args != c.rawArgs {
		c.entry.Args = c.Redact(string(c.args))
	}
	return nil
}

const maxSubject = 128 << 10

func (c *call) flag(name string) {
	if !slices.Contains(c.entry.Flags, name) {
		c.entry.Flags = append(c.entry.Flags, name)
	}
}

// decided is the call's entry with a verdict on it.
func (c *call) decided(v verdict) *session.Call {
	entry := c.entry
	entry.Decision, entry.By, entry.Reason, entry.Mode = "deny", v.By, c.Redact(v.Reason), string(v.mode)
	entry.Flags, entry.Source = slices.Clone(entry.Flags), v.source
	if v.Rule != nil {
		entry.Rule, entry.Source = v.Rule.String(), v.Rule.Source
	}
	if v.taint != "" {
		entry.Flags = append(entry.Flags, session.FlagTainted)
		entry.Reason = strings.TrimSpace(entry.Reason + " " + c.Redact(v.taintNote()))
	}
	if !v.allows() {
		return &entry
	}
	entry.Decision, entry.Sandbox = "allow", v.sandbox
	return &entry
}

func (c *call) recordDecision(v verdict) error {
	return c.record(c.caller.Name, session.TypeCall, session.Body{Call: c.decided(v)})
}

func (c *call) result(status session.Status, text string) session.Result {
	return session.Result{Call: c.entry.Number, ID: c.entry.ID, Status: status, Text: c.Redact(strings.ToValidUTF8(text, "\uFFFD"))}
}

func (c *call) recordResult(result session.Result) (session.Result, error) {
	return result, c.record(c.caller.Name, session.TypeResult, session.Body{Result: &result})
}

// refuse ends a call that did not run.
func (c *call) refuse(v verdict, status session.Status, text string) (session.Result, error) {
	result := c.result(status, text)
	if err := c.recordDecision(v); err != nil {
		return result, err
	}
	return c.recordResult(result)
}

// reject ends a call that could not have worked.
func (c *call) reject(cause error) (session.Result, error) {
	return c.refuse(c.denial("builtin", plain.Cut(cause.Error(), 300)), session.StatusError, cause.Error())
}

// NotRun is the result of a call that the turn's end overtook.
const NotRun = "This call was not run, because the turn was interrupted."

// abandon ends a call that the turn's end overtook.
func (c *call) abandon(cause error) (session.Result, error) {
	result, err := c.refuse(c.denial("builtin", "the turn was interrupted"), session.StatusInterrupted, NotRun)
	return result, errors.Join(cause, err)
}

func (c *call) deny(v verdict) (session.Result, error) {
	result, err := c.refuse(v, session.StatusDenied, v.explain())
	if err == nil && c.hooked.Stop {
		err = ErrHookStop
	}
	return result, err
}

// run performs an allowed call.
func (c *call) run(ctx context.Context, v verdict) (session.Result, error) {
	release, err := c.exclusive(ctx)
	if err != nil {
		return c.abandon(err)
	}
	c.flagRisks()
	if err := c.recordDecision(v); err != nil {
		release()
		return c.result(session.StatusError, err.Error()), err
	}
	started := time.Now()
	output, failure := c.handle.perform(ctx, v)
	release()
	result := c.outcome(ctx, output, failure)
	result.Millis = time.Since(started).Milliseconds()

	fatal := c.handle.fatal
	if fatal == nil && ctx.Err() == nil {
		fatal = c.afterHooks(ctx, &result)
	}
	if errors.Is(failure, loop.ErrLimit) {
		fatal = failure
	}
	if result, err = c.recordResult(result); err != nil {
		return result, err
	}
	return result, fatal
}

// exclusive makes a changing call the only one, once all earlier changes are on the record.
func (c *call) exclusive(ctx context.Context) (release func(), err error) {
	if class := c.tool.class; class == Reads || class == Delegates || c.entry.Tool == "job" {
		return func() {}, context.Cause(ctx)
	}
	return c.beginChange(ctx)
}

func (c *call) flagRisks() {
	if c.tool.foreign {
		c.flag(session.FlagUncaptured)
	}
	if c.tool.untrusted || c.reach.line.Network {
		c.flag(session.FlagUntrusted)
	}
	if c.intent.Escalate {
		c.flag(session.FlagEscalated)
	}
	if c.intent.Background {
		c.flag(session.FlagBackground)
	}
}

// outcome turns what a tool returned into what the model and the log get.
func (c *call) outcome(ctx context.Context, output Output, failure error) session.Result {
	status, lines := session.StatusOK, []string{output.Text}
	switch {
	case ctx.Err() != nil && (failure != nil || output.Failed):
		status, lines = session.StatusInterrupted, append(lines, "The call was interrupted before it finished.")
	case failure != nil:
		status, lines = session.StatusError, append(lines, failure.Error())
	case output.Failed:
		status = session.StatusError
	}
	result := c.result(status, joinLines(lines...))
	result.Text = joinLines(append([]string{c.shorten(result.Text)}, c.handle.notes...)...)
	if result.Text == "" && len(output.Images) == 0 {
		result.Text = "(no output)"
	}
	result.Images, result.Todos = output.Images, output.Todos
	result.Touched, result.Seen = c.handle.touched, c.handle.remember(status == session.StatusOK)
	if slices.Contains(c.entry.Flags, session.FlagUntrusted) || c.handle.untrusted {
		result.Untrusted = strings.TrimSpace(c.entry.Tool + " " + plain.Cut(c.entry.Subject, 200))
		c.untrusted(result, joinLines(append(lines, c.handle.spilled...)...))
	}
	return result
}

func joinLines(parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		if part != "" && text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		text.WriteString(part)
	}
	return text.String()
}
