package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/restore"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/session"
)

// ErrConflict reports that a rewind, redo or apply changed nothing, because of
// the conflicts that its [Restored] lists.
var ErrConflict = errors.New("nothing was changed, because of conflicts")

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

// Rewind takes the files and the conversation back. It ends background commands,
// touches only paths that the session changed, and keeps what others have changed
// in them since. The conversation that it leaves stays in the log.
func (a *Agent) Rewind(ctx context.Context, options RewindOptions) (Restored, error) {
	target := history.Target{Turn: options.Turn, Call: options.Call, Force: options.Force, FilesOnly: options.FilesOnly, ConversationOnly: options.ConversationOnly}
	return a.restore(ctx, RestoreOptions{options.Preview, options.Force}, func(h *history.History) (history.Plan, error) {
		return h.Rewind(a.tree(), target)
	})
}

// Redo takes the last rewind back.
func (a *Agent) Redo(ctx context.Context, options RestoreOptions) (Restored, error) {
	return a.restore(ctx, options, func(h *history.History) (history.Plan, error) { return h.Redo(a.tree(), options.Force) })
}

// Apply lands a dry run's changes in the workspace, merged with what has changed
// there meanwhile. Deny rules apply to its paths, and protected ones need
// [Options.Approve]. The session goes on as a dry run, with an empty shadow.
func (a *Agent) Apply(ctx context.Context, options RestoreOptions) (Restored, error) {
	return a.restore(ctx, options, func(h *history.History) (history.Plan, error) {
		return h.Apply(a.tree(), options.Force, a.gate.Upper)
	})
}

// Discard drops a dry run's changes.
func (a *Agent) Discard(ctx context.Context) error {
	_, err := a.restore(ctx, RestoreOptions{}, func(h *history.History) (plan history.Plan, err error) {
		if _, err = h.Waiting(); errors.Is(err, history.ErrNothingWaits) {
			err = nil
		}
		plan.Action = session.ActionDiscard
		return plan, err
	})
	return err
}

// Diff returns what a turn changed, or with 0 the session, as a patch to read:
// secrets are redacted, control characters escaped and binary files only named.
func (a *Agent) Diff(turn int) (string, error) {
	if err := a.gate.Saved(); err != nil || a.log.Position().Head == "" {
		return "", err
	}
	log, err := a.log.Log()
	if err != nil {
		return "", err
	}
	changes, err := history.ReadChanges(log).Changed(turn)
	if err != nil {
		return "", err
	}
	var patch strings.Builder
	notes, err := history.Differ{Blobs: a.log.Home.Blobs, Redact: a.Redact}.Write(&patch, changes)
	for _, note := range notes {
		fmt.Fprintln(&patch, "#", plain.Line(a.Redact(note), 400))
	}
	return patch.String(), err
}

func (a *Agent) tree() restore.Tree { return restore.Tree{Dir: a.place.Dir, Blobs: a.log.Home.Blobs} }

func (a *Agent) restore(ctx context.Context, options RestoreOptions, prepare func(*history.History) (history.Plan, error)) (Restored, error) {
	ctx, leave, err := a.enter(ctx, true)
	if err != nil {
		return Restored{}, err
	}
	defer leave()
	if options.Preview {
		err = a.gate.Flush()
	} else if err = a.gate.StopJobs(); err == nil {
		_, err = a.finishRestore()
	}
	if err != nil {
		return Restored{}, err
	}
	log, err := a.log.Log()
	if err != nil {
		return Restored{}, err
	}
	plan, err := prepare(history.ReadChanges(log))
	switch {
	case err != nil:
	case store.Imported(a.log.Path) && len(plan.Files)+len(plan.Git) > 0:
		err = errors.New("this session was imported, and its changes were not made in this workspace; `belay diff` gives them as a patch")
	case len(plan.Conflicts) > 0 && !options.Force:
		err = ErrConflict
	case options.Preview:
	case plan.Action == session.ActionApply:
		if err = a.ensureLogged(); err == nil {
			err = a.user.Apply(ctx, gatedPaths(plan.Restore), func() error { return a.carry(&plan) })
		}
	default:
		err = a.carry(&plan)
	}
	return Restored{plan.Restore, plan.Prompt}, err
}

// gatedPaths returns the paths of an apply that the policy has a say in: all but
// git's scratch notes, such as COMMIT_EDITMSG and ORIG_HEAD, which run nothing.
func gatedPaths(plan session.Restore) (paths []string) {
	for _, file := range plan.Files {
		dir, name := path.Split("/" + file.Path)
		if note := strings.Contains(dir, "/.git/") && name == strings.ToUpper(name); !note && !restore.Same(file.Before, file.After) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// carry logs a plan, and then carries it out.
func (a *Agent) carry(plan *history.Plan) (err error) {
	if err := a.tree().Keep(&plan.Restore); err != nil {
		return err
	}
	for _, git := range plan.Git {
		dir := a.tree().Abs(git.Dir) // a linked worktree's own has no objects
		if objects := a.gate.Upper(filepath.Join(dir, "objects")); plan.Action == session.ActionApply && objects != "" {
			if err := gitstate.CopyObjects(filepath.Dir(objects), dir); err != nil {
				return err
			}
		}
	}
	record := plan.Restore
	entry := session.Entry{Type: session.TypeRestore, Body: session.Body{Restore: &record}}
	if plan.From != 0 {
		_, err = a.log.Fork(plan.Parent, entry)
	} else {
		_, err = a.log.Append(entry)
	}
	if err = cmp.Or(err, a.log.Sync()); err != nil {
		return err
	}
	finished, err := a.finishRestore()
	if finished != nil {
		plan.Lost = finished.Lost
	}
	if plan.From != 0 {
		a.mu.Lock()
		a.inbox = nil
		a.mu.Unlock()
	}
	_, reloading := a.reload(nil)
	return cmp.Or(err, reloading)
}

// finishRestore carries out the restore that the log announces, if that is still to do.
func (a *Agent) finishRestore() (*history.Restore, error) {
	log, err := a.log.Log()
	if err != nil {
		return nil, err
	}
	begun := history.Unfinished(log)
	if begun == nil || store.Imported(a.log.Path) && len(begun.Files)+len(begun.Git) > 0 {
		return nil, nil
	}
	left, err := a.tree().Carry(begun.Restore)
	if err == nil && (begun.Action == session.ActionApply || begun.Action == session.ActionDiscard) {
		err = gate.DiscardShadow(a.log.Home.OverlayDir(a.log.Header.ID))
	}
	if err == nil {
		err = a.explain(log, begun.Restore)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s is only partly done: %w; put that right and run `belay %[1]s` again, which finishes it", begun.Action, err)
	}
	done := &session.Restore{Action: session.ActionFinished, Of: begun.Entry, Lost: left}
	begun.Lost = append(begun.Lost, left...)
	return begun, cmp.Or(a.record(session.Entry{Type: session.TypeRestore, Body: session.Body{Restore: done}}), a.log.Sync())
}

// explain keeps the model's picture true where files and conversation have not moved together.
func (a *Agent) explain(log *session.Log, r session.Restore) error {
	if r.Call != 0 && r.From != 0 {
		if err := a.answerRewoundCalls(log); err != nil {
			return err
		}
	}
	var names []string
	for _, file := range r.Files {
		if file.Before.Type != session.TypeDir && file.After.Type != session.TypeDir && !strings.Contains("/"+file.Path, "/.git/") {
			names = append(names, file.Path)
		}
	}
	files := plain.Ends(strings.Join(names, ", "), 1000)
	var note string
	switch {
	case r.Action == session.ActionDiscard:
		note = "The user discarded all changes of this dry run. The files are as they were before it."
	case r.Action == session.ActionApply:
		note = "The user applied this dry run's changes to the real workspace."
	case r.From != 0 || len(r.Files)+len(r.Git) == 0:
		return nil
	case r.Action == session.ActionRedo:
		note = "The user brought back the changes that they had rewound. Read these files again before you rely on them: " + files
	default:
		note = "The user rewound the files, so some of your changes are gone. Read these files again before you rely on them: " + files
	}
	message := loop.Note(strings.ToValidUTF8(a.Redact(note), "?"))
	return a.record(session.Entry{Type: session.TypeContext, Body: session.Body{Message: &message}})
}

// answerRewoundCalls gives a result to each call of the step in which a rewind ends.
func (a *Agent) answerRewoundCalls(log *session.Log) error {
	own := slices.DeleteFunc(log.Branch(log.Leaf()), func(ref session.Ref) bool { return ref.SubAgent })
	start := len(own)
	for start > 0 && (start == len(own) || own[start].Type != session.TypeReply) {
		start--
	}
	var step loop.Rebuilder
	delegated := map[string]bool{}
	for entry, err := range log.Entries(own[start:]) {
		if step.Add(entry); err == nil && entry.Type == session.TypeCall && entry.Call.Tool == "agent" {
			delegated[entry.Call.ID] = true
		}
	}
	for _, call := range step.Unanswered() {
		result := &session.Result{ID: call.ID, Status: session.StatusInterrupted, Text: "This call was not run: the user rewound the session to before it."}
		if delegated[call.ID] {
			result.Text = "The user rewound the session to the middle of this sub-agent's work. What it had changed until then stays."
		}
		if err := a.record(session.Entry{Type: session.TypeResult, Body: session.Body{Result: result}}); err != nil {
			return err
		}
	}
	return nil
}
