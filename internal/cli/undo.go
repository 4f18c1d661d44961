package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// restorer is a run of rewind, redo, apply or discard.
type restorer struct {
	*app
	belay.RewindOptions
	action string
	asJSON *bool
}

func (r *restorer) addFlags(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&r.Preview, "preview", false, "show the plan and change nothing")
	command.Flags().BoolVar(&r.Force, "force", false, "override conflicts; what is overwritten can be brought back")
	r.asJSON = jsonFlag(command)
	return command
}

func (r *restorer) options() belay.RestoreOptions {
	return belay.RestoreOptions{Preview: r.Preview, Force: r.Force}
}

func (r *restorer) run(p past, options belay.Options, act func(context.Context, *belay.Agent) (belay.Restored, error)) error {
	begun := history.Unfinished(p.Log)
	if begun != nil && r.Preview {
		r.notice(fmt.Sprintf("this %s was cut short; `belay %[1]s` finishes it", begun.Action))
		return r.report(begun.Restore, nil)
	}
	ctx, stop := interruptible()
	defer stop()
	return r.takeOver(p, options, func(agent *belay.Agent) error {
		// Resuming has finished it. The same command again must not go a step further.
		if begun != nil && begun.Action == r.action && (r.Turn+r.Call == 0 || r.Turn == begun.Turn && r.Call == begun.Call) {
			return r.report(begun.Restore, nil)
		}
		restored, err := act(ctx, agent)
		return r.report(restored.Restore, err)
	})
}

func (r *restorer) report(plan session.Restore, err error) error {
	conflict := errors.Is(err, belay.ErrConflict)
	if err != nil && !conflict {
		return err
	}
	done := !r.Preview && !conflict
	if *r.asJSON {
		err = r.printJSON(struct {
			session.Restore
			Changed bool `json:"changed"`
		}{plan, done})
	} else {
		err = r.printer().Plan(plan, done)
	}
	switch {
	case conflict:
		return fmt.Errorf("%w (%s); settle them by hand, or add --force", belay.ErrConflict, plain.Ends(strings.Join(plan.Conflicts, "; "), 400))
	case done && len(plan.Lost) > 0:
		return fmt.Errorf("%s could not be restored; the rest was", plain.Count(len(plan.Lost), "file"))
	}
	return err
}

// counted checks that the flags, where given, count from 1.
func counted(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if n, _ := command.Flags().GetInt(name); n < 1 && command.Flags().Changed(name) {
			return usage(fmt.Errorf("--%s counts from 1; `belay log` shows the numbers", name))
		}
	}
	return nil
}

func (a *app) rewindCommand() (command *cobra.Command) {
	r := &restorer{app: a, action: session.ActionRewind}
	command = a.sessionCommand("rewind", "Take back the last turn, or all from a turn or a call on", func(p past) error {
		if r.Turn != 0 && r.Call != 0 || r.FilesOnly && r.ConversationOnly {
			return usage(errors.New("give --turn or --call, and --files-only or --conversation-only, not both"))
		}
		if err := counted(command, "turn", "call"); err != nil {
			return err
		}
		return r.run(p, idle, func(ctx context.Context, agent *belay.Agent) (belay.Restored, error) {
			return agent.Rewind(ctx, r.RewindOptions)
		})
	})
	command.Flags().IntVar(&r.Turn, "turn", 0, "go back to before turn `N`")
	command.Flags().IntVar(&r.Call, "call", 0, "go back to before call `N`")
	command.Flags().BoolVar(&r.FilesOnly, "files-only", false, "keep the conversation")
	command.Flags().BoolVar(&r.ConversationOnly, "conversation-only", false, "keep the files")
	return r.addFlags(command)
}

func (a *app) redoCommand() *cobra.Command {
	r := &restorer{app: a, action: session.ActionRedo}
	return r.addFlags(a.sessionCommand("redo", "Take the last rewind back", func(p past) error {
		return r.run(p, idle, func(ctx context.Context, agent *belay.Agent) (belay.Restored, error) {
			return agent.Redo(ctx, r.options())
		})
	}))
}

func (a *app) discardCommand() *cobra.Command {
	r := &restorer{app: a, action: session.ActionDiscard, asJSON: new(bool)}
	return a.sessionCommand("discard", "Drop a dry run's changes", func(p past) error {
		return r.run(p, idle, func(ctx context.Context, agent *belay.Agent) (belay.Restored, error) {
			return belay.Restored{Restore: session.Restore{Action: r.action}}, agent.Discard(ctx)
		})
	})
}

func (a *app) applyCommand() *cobra.Command {
	r := &restorer{app: a, action: session.ActionApply}
	var flags *runFlags
	command := a.sessionCommand("apply", "Land a dry run's changes in the workspace", func(p past) error {
		options, err := flags.options()
		if err != nil {
			return err
		}
		options.Rules = append(options.Rules, p.flagRules(policy.Deny, policy.Ask)...)
		if isTerminal(a.stdin) {
			options.Approve = a.confirm
		}
		err = r.run(p, options, func(ctx context.Context, agent *belay.Agent) (belay.Restored, error) {
			return agent.Apply(ctx, r.options())
		})
		if err != nil && strings.Contains(err.Error(), "nobody to ask") {
			err = fmt.Errorf("%w Run `belay apply` on a terminal; --always-approve lets protected paths through", err)
		}
		return err
	})
	flags = addRunFlags(command)
	hide(command, "model", "base-url", "continue", "resume", "allow", "add-dir", "dry-run", "max-cost", "max-steps", "no-wasm-sandbox", "record")
	return r.addFlags(command)
}

// hide takes the run flags that mean nothing to a command out of its help.
func hide(command *cobra.Command, names ...string) {
	for _, name := range names {
		_ = command.Flags().MarkHidden(name) // it only fails for a flag that is not there
	}
}

// flagRules returns the rules with one of the actions that the session had from flags or a host.
func (p past) flagRules(actions ...policy.Action) (rules []policy.Rule) {
	logged := p.settings().Rules
	for _, action := range actions {
		for _, was := range logged {
			if rule, err := policy.ParseRule(was.Rule, action); err == nil && was.Action == string(action) && (was.Source == "flag" || was.Source == "SDK") {
				rule.Source = was.Source
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// confirm asks on the terminal.
func (a *app) confirm(ctx context.Context, request belay.Request) (belay.Answer, error) {
	parts := cmp.Or(strings.Join(request.Uncovered, "\n  "), request.Subject)
	fmt.Fprint(a.stderr, plain.Text(fmt.Sprintf("This needs your approval: %s\n  %s\nGo ahead? [y/N] ", request.Description, parts)))
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no line is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-typed:
		return belay.Answer{Allow: line == "y" || line == "yes"}, nil
	case <-ctx.Done():
		return belay.Answer{}, ctx.Err()
	}
}

func (a *app) diffCommand() (command *cobra.Command) {
	var turn int
	var asJSON *bool
	command = a.sessionCommand("diff", "Show what the agent changed, or a dry run would, as a patch", func(p past) error {
		if err := counted(command, "turn"); err != nil {
			return err
		}
		changes, err := a.story(p, history.ReadChanges).Changed(turn)
		if err != nil {
			return err
		}
		differ := history.Differ{Blobs: p.home.Blobs, Redact: redactor(), Exact: !isTerminal(a.stdout)}
		if *asJSON {
			var patch strings.Builder
			notes, _ := differ.Write(&patch, changes) // a builder takes all
			return a.printJSON(struct {
				Changes []session.Touch `json:"changes"`
				Patch   string          `json:"patch"`
				Notes   []string        `json:"notes,omitempty"`
			}{history.Touched(changes), patch.String(), notes})
		}
		notes, err := differ.Write(a.stdout, changes)
		for _, note := range notes {
			a.notice(differ.Redact(note))
		}
		return err
	})
	command.Flags().IntVar(&turn, "turn", 0, "only what turn `N` changed")
	asJSON = jsonFlag(command)
	return command
}
