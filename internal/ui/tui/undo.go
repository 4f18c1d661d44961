package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/style"
)

func (u *ui) rewind(args string) {
	if turn, ok := u.turnNumber(args); turn > 0 && ok {
		u.confirmRewind(belay.RewindOptions{Turn: turn})
	} else if ok {
		u.read(func(h *history.History) step { return func() { u.pickPoint(h.Turns) } })
	}
}

// pickPoint offers the turns, and the person's own commands that changed something, the latest first.
func (u *ui) pickPoint(turns []*history.Turn) {
	m := &menu{title: "Rewind to before what?", kind: searchMenu}
	var later []*history.Changes
	offer := func(label string, at time.Time, own []*history.Changes, target belay.RewindOptions) {
		undone := later
		m.choices = append(m.choices, choice{
			label: label, hint: at.Local().Format("15:04") + " · " + plain.Count(len(history.Touched(own)), "file"),
			do:      func() { u.confirmRewind(target) },
			preview: func() []string { return u.takenBack(undone) },
		})
	}
	for _, turn := range slices.Backward(turns) {
		if !turn.Current {
			continue
		}
		after := len(later)
		for _, call := range slices.Backward(turn.Calls) {
			if !call.Current || len(call.Changes) == 0 {
				continue
			}
			if later = slices.Concat(call.Changes, later); call.ID == "" {
				offer("!  "+u.transcript.line(call.Subject), call.Time, call.Changes, belay.RewindOptions{Call: call.Number})
			}
		}
		if turn.Number > 0 {
			offer(strconv.Itoa(turn.Number)+"  "+u.transcript.line(turn.Prompt), turn.Time, later[:len(later)-after], belay.RewindOptions{Turn: turn.Number})
		}
	}
	if len(m.choices) == 0 {
		u.transcript.note("There is nothing to rewind.")
		return
	}
	u.showMenu(m)
}

func (u *ui) takenBack(changes []*history.Changes) []string {
	touches := history.Touched(changes)
	if len(touches) == 0 {
		return []string{style.Faint.Of("  No file has changed since.")}
	}
	return append([]string{style.Faint.Of("  Takes back:")}, u.transcript.touched(touches)...)
}

// A restorer is a rewind, a redo or an apply.
type restorer func(context.Context, belay.RestoreOptions) (belay.Restored, error)

func (u *ui) confirmRewind(target belay.RewindOptions) {
	agent, title := u.agent, fmt.Sprintf("Rewind to before turn %d?", target.Turn)
	if target.Call > 0 {
		title = "Rewind to before your command?"
	}
	rewind := func(files, conversation bool) restorer {
		return func(ctx context.Context, o belay.RestoreOptions) (belay.Restored, error) {
			return agent.Rewind(ctx, belay.RewindOptions{Turn: target.Turn, Call: target.Call, Preview: o.Preview, Force: o.Force, FilesOnly: !conversation, ConversationOnly: !files})
		}
	}
	u.confirm(title, rewind(true, true), func(force bool) []choice {
		return []choice{
			u.restoring("Rewind the files and the conversation", rewind(true, true), force),
			u.restoring("Rewind the files only", rewind(true, false), force),
			u.restoring("Rewind the conversation only", rewind(false, true), false),
		}
	})
}

func (u *ui) redo(string) {
	redo := u.agent.Redo
	u.confirm("Take the last rewind back?", redo, func(force bool) []choice { return []choice{u.restoring("Redo", redo, force)} })
}

func (u *ui) apply(string) {
	apply := u.agent.Apply
	u.confirm("Apply this dry run to the workspace?", apply, func(force bool) []choice { return []choice{u.restoring("Apply", apply, force)} })
}

// confirm shows what a restore would do. Where it would overwrite the person's own edits, the choice starts on Cancel.
func (u *ui) confirm(title string, restore restorer, choices func(force bool) []choice) {
	redact := u.agent.Redact
	u.begin("Looking", func(ctx context.Context) step {
		planned, err := restore(ctx, belay.RestoreOptions{Preview: true})
		conflicts := errors.Is(err, belay.ErrConflict)
		var plan strings.Builder
		if err == nil || conflicts {
			err = history.Printer{W: &plan, Redact: redact}.Plan(planned.Restore, false)
		}
		return func() {
			if u.report(err); err != nil {
				return
			}
			m := &menu{kind: questionMenu, title: title, choices: append(choices(conflicts), choice{label: "Cancel", do: func() {}})}
			m.no = len(m.choices) - 1
			if _, details, _ := strings.Cut(plan.String(), "\n"); details != "" { // the title stands for its heading
				m.body = func(width int) []string { return u.indented(details, width) }
			}
			if conflicts {
				m.selected = len(m.choices) - 1
			}
			u.showMenu(m)
		}
	})
}

func (u *ui) restoring(label string, restore restorer, force bool) choice {
	if force {
		label += ", overwriting the conflicts"
	}
	redact := u.agent.Redact
	return choice{label: label, do: func() {
		u.begin("Restoring", func(ctx context.Context) step {
			done, err := restore(ctx, belay.RestoreOptions{Force: force})
			if err != nil {
				return func() { u.report(err) }
			}
			show := u.written(redact, func(p history.Printer) error { return p.Plan(done.Restore, true) })
			return func() {
				if show(); done.From != 0 {
					u.transcript.steering = nil
					if u.editor.Text() == "" {
						u.editor.Paste(done.Prompt)
					}
				}
			}
		})
	}}
}

func (u *ui) discard(string) {
	if !u.status.DryRun {
		u.transcript.fail(errors.New("this session is not a dry run; /rewind takes changes back"))
		return
	}
	agent := u.agent
	u.showMenu(&menu{title: "Drop all changes of this dry run?", kind: questionMenu, selected: 1, no: 1, choices: []choice{{label: "Discard them", do: func() {
		u.begin("Discarding", func(ctx context.Context) step {
			err := agent.Discard(ctx)
			return func() {
				if u.report(err); err == nil {
					u.transcript.note("The dry run's changes are gone.")
				}
			}
		})
	}}, {label: "Cancel", do: func() {}}}})
}
