package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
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
