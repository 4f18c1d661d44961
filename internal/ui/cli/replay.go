package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// turnJSON is a line of `belay replay`. It holds no id, time or path of the run, so that two runs can be diffed.
type turnJSON struct {
	Turn  int            `json:"turn"`
	Text  string         `json:"text"`
	Calls []replayedCall `json:"calls"`
	Cost  *float64       `json:"cost_usd"`
	Error string         `json:"error,omitempty"`
}

type replayedCall struct {
	Tool     string         `json:"tool"`
	Subject  string         `json:"subject"`
	Decision string         `json:"decision"`
	Status   session.Status `json:"status"`
}

func (a *app) replayCommand() *cobra.Command {
	var flags *runFlags
	var recording string
	command := a.sessionCommand("replay", "Run a session's prompts again in a scratch copy, or against a cassette", func(p past) error {
		options, err := p.again(flags, recording)
		if err != nil {
			return err
		}
		tape, err := cassette.Read(p.Path, p.home.Blobs)
		if err != nil {
			return err
		}
		if len(tape.Turns) == 0 {
			return usage(fmt.Errorf("session %s has no prompt that a model answered", p.id))
		}
		ctx, stop := interruptible()
		defer stop()
		print := func(turn turnJSON) error { return a.printJSON(turn) }
		if recording != "" {
			return a.replay(ctx, tape, options, print)
		}
		scratch, err := history.NewScratch(p.home, a.story(p, history.ReadChanges), p.dir)
		if err != nil {
			return err
		}
		defer scratch.Close()
		others, err := scratch.Build(0, p.id)
		if err != nil {
			return err
		}
		a.warnOfOthers(others)
		if store.Imported(p.Path) { // someone else's permissions do not hold here
			for _, turn := range tape.Turns {
				turn.Settings = &session.Settings{}
			}
		}
		options.Connect, options.Model = a.connect, cmp.Or(options.Model, tape.Turns[0].Model)
		return a.replay(ctx, tape, p.inScratch(options, scratch), print)
	})
	command.Flags().StringVar(&recording, "cassette", "", "take replies and results from `FILE`; nothing is sent or performed")
	jsonFlag(command)
	flags = addRunFlags(command)
	hide(command, "continue", "resume", "add-dir", "dry-run", "json")
	return command
}

// again returns the options for running a session's prompts again. Where they set no mode, each turn has its own.
func (p past) again(flags *runFlags, recording string) (belay.Options, error) {
	options, err := flags.options()
	switch {
	case err != nil:
		return options, err
	case options.Continue || options.Resume != "" || len(options.AddDirs) > 0:
		return options, usage(errors.New("this runs in a session and a directory of its own, so -c, -r and --add-dir do not apply"))
	case recording != "" && options.Model != "":
		return options, usage(errors.New("give -m or --cassette, not both"))
	}
	settings, err := loadSettings(options.TrustProject)
	if err != nil {
		return options, err
	}
	if today := settings.Permission.Mode; today == policy.Plan || today == policy.ReadOnly {
		options.Mode = cmp.Or(options.Mode, today)
	}
	if options.Cassette = recording; recording != "" {
		options.Dir, options.AddDirs = p.dir, p.resumed(belay.Options{}).AddDirs
	}
	return options, nil
}

// inScratch moves options into a scratch tree, and bars the way back.
func (p past) inScratch(options belay.Options, scratch *history.Scratch) belay.Options {
	options.Dir, options.Env = scratch.Dir, append(os.Environ(), "TMPDIR="+scratch.Temp, "PWD="+scratch.Dir)
	if !strings.HasPrefix(scratch.Dir, p.dir+string(filepath.Separator)) {
		literal := strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(strings.TrimPrefix(filepath.ToSlash(p.dir), "/"))
		options.Rules = append(options.Rules, policy.Rule{Tool: "Edit", Specifier: "//" + literal + "/**", Action: policy.Deny, Source: "replay", Reason: "This is a copy; the original is out of bounds."})
	}
	return options
}

func (a *app) warnOfOthers(others []string) {
	if len(others) > 0 {
		a.notice("these have changed since the session began in ways that no log holds, so the copy may differ from what it saw: " + plain.Ends(strings.Join(others, ", "), 2000))
	}
}

// forget closes an agent whose session is of no further use, and removes its log.
func forget(agent *belay.Agent) error {
	err, path := agent.Close(), agent.Status().SessionFile
	err = errors.Join(err, os.RemoveAll(path), os.RemoveAll(store.SideDir(path)))
	_ = os.Remove(filepath.Dir(path)) // unless it holds other sessions
	return err
}

func (a *app) replay(ctx context.Context, tape *cassette.Tape, options belay.Options, print func(turnJSON) error) (err error) {
	agent, err := a.open(options)
	if err != nil {
		return err
	}
	status := agent.Status()
	defer func() {
		if options.Cassette != "" {
			err = cmp.Or(err, forget(agent))
		} else if err = cmp.Or(err, agent.Close()); agent.Status().Head != "" {
			a.notice("the replay is session " + status.SessionID)
		}
	}()
	neutral := func(text string) string { return strings.ReplaceAll(agent.Redact(text), status.Dir, tape.Header.Dir) }
	before := &session.Settings{}
	for _, turn := range tape.Turns {
		if err := adopt(agent, options, before, turn.Settings); err != nil {
			return usage(err)
		}
		before = turn.Settings
		var images []model.Picture
		for _, block := range turn.Prompt.Blocks {
			images = append(images, block.Images...)
		}
		result, failure := agent.Prompt(ctx, strings.ReplaceAll(turn.Prompt.Text(), tape.Header.Dir, status.Dir), images...)
		if _, left := errors.AsType[*cassette.Divergence](failure); left {
			return failure
		}
		line, err := lastTurn(agent, neutral)
		if line.Turn, line.Text = turn.Number, neutral(result.Text); failure != nil {
			line.Error = neutral(describe(failure))
		}
		if err == nil {
			err = print(line)
		}
		if stopped := errors.Is(failure, belay.ErrLimit) && options.Cassette != ""; !stopped && cmp.Or(failure, err) != nil {
			return cmp.Or(failure, err)
		}
	}
	return nil
}

// adopt puts a turn's mode and flag rules in force, below those that were given for the replay.
func adopt(agent *belay.Agent, given belay.Options, before, turn *session.Settings) (err error) {
	if mode := cmp.Or(given.Mode, policy.Mode(turn.Mode)); mode != "" && mode != agent.Status().Mode {
		err = agent.SetMode(mode)
	}
	if turn.AutoAllow != before.AutoAllow {
		err = cmp.Or(err, agent.SetAutoAllow(turn.AutoAllow))
	}
	if slices.Equal(turn.Rules, before.Rules) {
		return err
	}
	rules := slices.DeleteFunc(slices.Clone(given.Rules), func(rule policy.Rule) bool { return !fromFlag(rule) })
	rules = append(rules, flagRules(*turn, policy.Deny, policy.Ask, policy.Allow)...)
	return cmp.Or(err, agent.RemoveRules(fromFlag), agent.AddRules(rules...))
}

func lastTurn(agent *belay.Agent, neutral func(string) string) (line turnJSON, err error) {
	home, _, err := place()
	if err != nil {
		return line, err
	}
	log, err := home.Read(agent.Status().SessionFile)
	if err != nil {
		return line, err
	}
	defer log.Close()
	h := history.Read(log)
	line.Calls = []replayedCall{}
	for _, turn := range h.Turns[max(len(h.Turns)-1, 0):] {
		for _, call := range h.Nested(turn) {
			line.Calls = append(line.Calls, replayedCall{call.Tool, neutral(call.Subject), call.Decision, call.Status})
		}
		if cost := turn.Cost(); !cost.Unpriced {
			line.Cost = &cost.USD
		}
	}
	return line, nil
}
