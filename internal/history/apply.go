package history

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/session"
)

// Apply plans to land a dry run. upper returns where its shadow keeps a path.
func (h *History) Apply(tree planning.Tree, force bool, upper func(path string) string) (Plan, error) {
	plan := Plan{Restore: session.Restore{Action: session.ActionApply}}
	shadow, err := h.Waiting()
	if err != nil {
		return plan, err
	}
	if len(h.Unread) > 0 {
		return plan, fmt.Errorf("part of the record is missing, so nothing was changed: %w", h.Unread[0])
	}
	planner := tree.Plan(force)
	planner.ObjectsFollow = true
	for _, changes := range shadow {
		planner.Do(changes.Changes)
	}
	for _, dir := range createdRepositories(shadow) {
		files, err := tree.Snapshot(upper(tree.Abs(dir)), dir)
		if err != nil {
			return plan, err
		}
		planner.Repository(dir, files)
	}
	return plan.with(planner, nil, entriesOf(shadow))
}

// ErrNothingWaits reports a dry run that has no changes to apply or discard.
var ErrNothingWaits = errors.New("this dry run has no changes that wait")

// Waiting returns a dry run's changes that are neither applied nor discarded.
func (h *History) Waiting() ([]*Changes, error) {
	if !h.Log.Header.DryRun {
		return nil, fmt.Errorf("session %s is not a dry run: its changes are in the workspace already, "+
			"and `belay rewind` takes them back", h.Log.Header.ID)
	}
	if _, shadow := h.InEffect(); len(shadow) > 0 {
		return shadow, nil
	}
	return nil, ErrNothingWaits
}
