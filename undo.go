package belay

import (
	"context"

	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/session"
)

// ErrConflict reports that a rewind, redo or apply changed nothing, because of
// the conflicts that its [Restored] lists.
var ErrConflict = gate.ErrConflict

// RewindOptions says where [Agent.Rewind] goes.
type RewindOptions struct {
	// Turn or Call is what to go back to before. With neither it is the last
	// turn, or the apply that followed it.
	Turn, Call int
	// Preview returns the plan and changes nothing.
	Preview bool
	// Force overrides conflicts. [Agent.Redo] brings back what it overwrites.
	Force bool
	// FilesOnly keeps the conversation, and ConversationOnly the files.
	FilesOnly, ConversationOnly bool
}

// RestoreOptions are those of [Agent.Redo] and [Agent.Apply], as in [RewindOptions].
type RestoreOptions struct{ Preview, Force bool }

// Restored is what a rewind, redo or apply did, or would do. Check Lost: what it names was not restored.
type Restored struct {
	session.Restore
	// Prompt is that of the turn that was rewound, to edit and send again.
	Prompt string
}

// Rewind takes the files and the conversation back. It touches only paths that the
// session changed, and keeps what others have changed in them since. The conversation
// that it leaves stays in the log. It waits for any [Agent.Call] that is running, and
// ends background commands unless it is refused.
func (a *Agent) Rewind(ctx context.Context, options RewindOptions) (Restored, error) {
	target := history.Target{
		Turn:             options.Turn,
		Call:             options.Call,
		Force:            options.Force,
		FilesOnly:        options.FilesOnly,
		ConversationOnly: options.ConversationOnly,
	}
	return restored(a.inner.Rewind(ctx, target, options.Preview))
}

// Redo takes the last rewind back.
func (a *Agent) Redo(ctx context.Context, options RestoreOptions) (Restored, error) {
	return restored(a.inner.Redo(ctx, gate.RestoreOptions(options)))
}

// Apply lands a dry run's changes in the workspace, merged with what has changed
// there meanwhile. Deny rules apply to its paths, and protected ones need
// [Options.Approve]. The session goes on as a dry run, with an empty shadow.
func (a *Agent) Apply(ctx context.Context, options RestoreOptions) (Restored, error) {
	return restored(a.inner.Apply(ctx, gate.RestoreOptions(options)))
}

// Discard drops a dry run's changes.
func (a *Agent) Discard(ctx context.Context) error {
	return a.inner.Discard(ctx)
}

// Diff returns what a turn changed, or with 0 the session, as a patch to read:
// secrets are redacted, control characters escaped and binary files only named.
func (a *Agent) Diff(turn int) (string, error) {
	return a.inner.Diff(turn)
}

func restored(plan history.Plan, err error) (Restored, error) {
	return Restored{Restore: plan.Restore, Prompt: plan.Prompt}, err
}
