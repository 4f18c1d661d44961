package history

import (
	"slices"

	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/session"
)

// busy returns the times in which the session ran a call or a restore, or wrote in a git directory.
func (h *History) busy() []planning.Span {
	spans := h.callSpans()
	for _, changes := range h.Changes {
		if !touchesGit(changes.Changes) {
			continue
		}
		start := changes.Turn.Time // a hook's changes have no call
		if changes.Call != nil {
			start = changes.Call.Time
		}
		spans = append(spans, planning.Span{Start: start, End: changes.Time})
	}
	for _, r := range h.Restores {
		spans = append(spans, planning.Span{Start: r.began, End: r.Time})
	}
	return spans
}

// callSpans covers the commands that leave no record, as `git gc` does not.
func (h *History) callSpans() (spans []planning.Span) {
	delegates := map[*Call]bool{}
	for _, call := range h.Calls {
		delegates[h.parent(call)] = true
	}
	for entry, err := range h.Log.Entries(session.Only(h.Log.Refs, session.TypeResult)) {
		if err != nil {
			continue // its call's writes then count as the user's, which loses nothing
		}
		if call := h.calls[entry.Result.Call]; call != nil && call.allowed != 0 && !delegates[call] {
			spans = append(spans, planning.Span{Start: call.Time, End: entry.Time})
		}
	}
	return spans
}

func touchesGit(changes session.Changes) bool {
	isGits := func(file session.Change) bool { return inGit(file.Path) }
	return len(changes.Git) > 0 || slices.ContainsFunc(changes.Files, isGits)
}
