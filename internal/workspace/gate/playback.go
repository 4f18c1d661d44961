package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// flagPlayed marks a call whose result came from a cassette.
const flagPlayed = "played"

// play decides a call like any other, and gives it the recorded result in place of performing it.
func (c *call) play(ctx context.Context, recorded *cassette.Call) (session.Result, error) {
	player := c.cfg.Player
	if recorded == nil {
		return c.abandon(player.Diverged("call", "no such call", c.entry.Tool+" "+c.Redact(c.rawArgs)))
	}
	if err := player.Reach(recorded); err != nil {
		return c.abandon(err)
	}
	was := recorded.Decided
	c.flag(flagPlayed)
	if was.Decision != "allow" && recorded.Result.Status != session.StatusDenied { // it never came to a decision
		return c.refuse(c.denial("builtin", was.Reason), cmp.Or(recorded.Result.Status, session.StatusInterrupted), cmp.Or(recorded.Result.Text, NotRun))
	}
	v, err := c.decideAgain(was)
	if err != nil {
		return c.abandon(player.Diverged("call", c.entry.Tool+" "+was.Subject, err.Error()))
	}
	if now := c.decided(v); now.Decision != was.Decision {
		name := c.entry.Tool + " " + was.Subject + ": "
		return c.abandon(player.Diverged("decision", name+was.Decision+" by "+was.By+" "+was.Rule, name+now.Decision+": "+now.Reason))
	}
	if err := c.recordDecision(v); err != nil {
		return c.result(session.StatusError, err.Error()), err
	}
	for _, child := range recorded.Children {
		block := child.Block
		block.Args = player.Here(block.Args)
		if _, err = c.caller.Child(child.Agent, func(string) bool { return true }).newCall(block).play(ctx, child); err != nil {
			break
		}
	}
	result := c.result(cmp.Or(recorded.Result.Status, session.StatusInterrupted), recorded.Result.Text)
	result.Images, result.Todos, result.Untrusted = recorded.Result.Images, recorded.Result.Todos, recorded.Result.Untrusted
	if result.Untrusted != "" {
		c.untrusted(result, result.Text)
	}
	result, unrecorded := c.recordResult(result)
	return result, cmp.Or(err, unrecorded)
}

// decideAgain applies today's policy. Where a person, their grant, a hook or the
// classifier had a say, the recording answers for them.
func (c *call) decideAgain(was session.Call) (v verdict, err error) {
	args := c.rawArgs
	if slices.Contains(was.Flags, session.FlagRewritten) {
		args = c.cfg.Player.Here(was.Args)
	}
	if c.unknown != nil { // no server is started and no host is here to declare it
		c.tool.foreign, c.intent.Subject, c.entry.Subject, c.args = true, was.Subject, was.Subject, []byte(args)
	} else if err := c.decode(args); err != nil {
		return v, err
	}
	if c.reach, err = c.resolve(c.intent); err != nil {
		return v, err
	}
	switch v = c.decide(c.reach); {
	case v.Action == policy.Deny:
	case slices.Contains([]string{"user", "grant", "hook", "classifier"}, was.By), c.unknown != nil && was.By == "builtin":
		v.override(policy.Action(was.Decision), was.By, "as recorded")
	case v.Action == policy.Ask:
		v.Action, v.Reason = policy.Deny, unasked(v)
	}
	v.sandbox = ""
	return v, nil
}
