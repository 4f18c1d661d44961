package gate

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// ErrConflict reports that a restore changed nothing, because of the conflicts that its plan lists.
var ErrConflict = workspace.ErrConflict

// RestoreOptions say whether a restore is only planned, and whether it overrides conflicts.
type RestoreOptions struct{ Preview, Force bool }

// Restored is what a rewind, a redo, an apply or a discard did, or would do.
type Restored struct {
	history.Plan
	// Logged is set once the restore is in the log, even if it then failed. The conversation must be rebuilt.
	Logged bool
}

type planFunc = func(*history.History, planning.Tree) (history.Plan, error)

// Rewind takes the files and the conversation back.
//
// It is the person's own act on changes that were already admitted, so no rule or mode can stop it.
func (g *Gate) Rewind(ctx context.Context, target history.Target, preview bool) (Restored, error) {
	plan := func(h *history.History, tree planning.Tree) (history.Plan, error) { return h.Rewind(tree, target) }
	return g.restore(ctx, plan, RestoreOptions{Preview: preview, Force: target.Force})
}

// Redo takes the last rewind back.
func (g *Gate) Redo(ctx context.Context, options RestoreOptions) (Restored, error) {
	plan := func(h *history.History, tree planning.Tree) (history.Plan, error) { return h.Redo(tree, options.Force) }
	return g.restore(ctx, plan, options)
}

// Discard drops a dry run's changes.
func (g *Gate) Discard(ctx context.Context) (Restored, error) {
	plan := func(h *history.History, _ planning.Tree) (history.Plan, error) {
		_, err := h.Waiting()
		if errors.Is(err, history.ErrNothingWaits) {
			err = nil
		}
		return history.Plan{Restore: session.Restore{Action: session.ActionDiscard}}, err
	}
	return g.restore(ctx, plan, RestoreOptions{})
}

// FinishRestore carries out a restore that a crash or a failure cut short. It returns nil if there is none.
func (g *Gate) FinishRestore(ctx context.Context) (*history.Restore, error) {
	change, err := g.workspace.Begin(ctx, workspace.Owner{})
	if err != nil {
		return nil, err
	}
	defer change.End()
	return change.FinishRestore(g.host.ExplainRestore)
}

// restore plans and carries out within one change, so that nothing can come between the two.
func (g *Gate) restore(ctx context.Context, plan planFunc, options RestoreOptions) (Restored, error) {
	change, err := g.workspace.Begin(ctx, workspace.Owner{})
	if err != nil {
		return Restored{}, err
	}
	defer change.End()
	restored, err := g.planRestore(change, plan, options)
	if err != nil || options.Preview {
		return restored, err
	}
	err = g.carryOut(change, &restored)
	return restored, err
}

func (g *Gate) planRestore(change *workspace.Change, plan planFunc, options RestoreOptions) (Restored, error) {
	planner := workspace.Planner{Plan: plan, Force: options.Force}
	if options.Preview {
		planned, err := change.Preview(planner)
		return Restored{Plan: planned}, err
	}
	if _, err := change.FinishRestore(g.host.ExplainRestore); err != nil {
		return Restored{}, err
	}
	planned, err := change.Prepare(planner)
	return Restored{Plan: planned}, err
}

func (g *Gate) carryOut(change *workspace.Change, restored *Restored) error {
	if err := change.Announce(&restored.Plan); err != nil {
		return err
	}
	restored.Logged = true
	finished, err := change.FinishRestore(g.host.ExplainRestore)
	if finished != nil {
		restored.Lost = finished.Lost
	}
	return err
}

// Apply lands a dry run, as a call that writes its paths. The person asked for it,
// so it needs no allow rule; deny and ask rules, modes, hooks and protected paths apply.
// beforeCall runs once there is something to land, since a refused plan must leave no entry.
func (c *Caller) Apply(ctx context.Context, options RestoreOptions, beforeCall func() error) (Restored, error) {
	g := c.gate
	restored, err := g.planApply(ctx, options)
	if err != nil || options.Preview {
		return restored, err
	}
	if err := beforeCall(); err != nil {
		return restored, err
	}
	var failure error
	made := c.newCallOf(Declare(Spec[struct{}]{
		Tool:    model.Tool{Name: "apply"},
		Effects: func(struct{}) (Intent, error) { return g.applyIntent(restored.Restore), nil },
		Perform: func(_ context.Context, h *Handle, _ struct{}) (Output, error) {
			failure = g.carryOut(h.change, &restored)
			return Output{Text: "Applied."}, failure
		},
	}), "")
	made.consent = personAsked
	_, err = made.run(ctx)
	if err == nil && made.refusal != nil {
		return restored, fmt.Errorf("nothing was applied. %w", made.refusal)
	}
	return restored, errors.Join(err, failure)
}

func (g *Gate) planApply(ctx context.Context, options RestoreOptions) (Restored, error) {
	change, err := g.workspace.Begin(ctx, workspace.Owner{})
	if err != nil {
		return Restored{}, err
	}
	defer change.End()
	plan := func(h *history.History, tree planning.Tree) (history.Plan, error) {
		return h.Apply(tree, options.Force, g.workspace.ShadowPath)
	}
	return g.planRestore(change, plan, options)
}

// applyIntent declares the paths of an apply. It follows no link: one among them is judged where it lies.
func (g *Gate) applyIntent(plan session.Restore) Intent {
	var intent Intent
	var names []string
	for _, file := range plan.Files {
		if isGitNote(file.Path) || planning.Same(file.Before, file.After) {
			continue
		}
		names = append(names, file.Path)
		intent.replaces = append(intent.replaces, filepath.Clean(planning.Tree{Dir: g.setup.Dir}.Abs(file.Path)))
	}
	intent.Subject = plain.Count(len(names), "path") + ": " + plain.Cut(strings.Join(names, ", "), 2000)
	return intent
}

// isGitNote is true of git's scratch files, such as COMMIT_EDITMSG and ORIG_HEAD, which run nothing.
func isGitNote(name string) bool {
	dir, base := path.Split("/" + name)
	return strings.Contains(dir, "/.git/") && base == strings.ToUpper(base)
}
