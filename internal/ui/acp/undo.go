package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/policy"
)

const restoreFlags = "[--preview] [--force]"

// parse reads a turn's number into turn, if it is not nil, and sets the flags that are given.
func (in invocation) parse(turn *int, flags map[string]*bool) error {
	for word := range strings.FieldsSeq(in.args) {
		if flag := flags[word]; flag != nil {
			*flag = true
		} else if n, err := strconv.Atoi(word); err == nil && n > 0 && turn != nil && *turn == 0 {
			*turn = n
		} else {
			return errUsage
		}
	}
	return nil
}

func (in invocation) printer() history.Printer {
	return history.Printer{W: in.out, Redact: in.agent.Redact}
}

func (in invocation) rewind() error {
	var o belay.RewindOptions
	flags := map[string]*bool{"--preview": &o.Preview, "--force": &o.Force, "--files-only": &o.FilesOnly, "--conversation-only": &o.ConversationOnly}
	if err := in.parse(&o.Turn, flags); err != nil || o.FilesOnly && o.ConversationOnly {
		return errUsage
	}
	restored, err := in.agent.Rewind(in.ctx, o)
	if err == nil && !o.Preview && restored.From != 0 {
		defer fmt.Fprintln(in.out, "The model has forgotten the rewound turns, though this thread still shows them.")
	}
	return in.report(restored, o.Preview, err)
}

func (in invocation) redo() error  { return in.restore(in.agent.Redo) }
func (in invocation) apply() error { return in.restore(in.agent.Apply) }

func (in invocation) restore(do func(context.Context, belay.RestoreOptions) (belay.Restored, error)) error {
	var o belay.RestoreOptions
	if err := in.parse(nil, map[string]*bool{"--preview": &o.Preview, "--force": &o.Force}); err != nil {
		return err
	}
	restored, err := do(in.ctx, o)
	return in.report(restored, o.Preview, err)
}

func (in invocation) report(restored belay.Restored, preview bool, err error) error {
	if errors.Is(err, belay.ErrConflict) {
		return errors.Join(fmt.Errorf("%w; add --force to override them", err), in.printer().Plan(restored.Restore, false))
	} else if err != nil {
		return err
	}
	return in.printer().Plan(restored.Restore, !preview)
}

func (in invocation) discard() error {
	err := in.agent.Discard(in.ctx)
	if err == nil {
		fmt.Fprintln(in.out, "The dry run's changes are gone.")
	}
	return err
}

func (in invocation) diff() error {
	turn := 0
	if err := in.parse(&turn, nil); err != nil {
		return err
	}
	patch, err := in.agent.Diff(turn)
	if err == nil {
		fmt.Fprint(in.out, cmp.Or(patch, "No file was changed."))
	}
	return err
}

func (in invocation) withHistory(use func(*history.History) error) error {
	status := in.agent.Status()
	if status.Head == "" {
		return errors.New("nothing has happened in this session yet")
	}
	log, err := in.host.Home.Read(status.SessionFile)
	if err != nil {
		return err
	}
	defer log.Close()
	return use(history.Read(log))
}

func (in invocation) log() error {
	return in.withHistory(func(h *history.History) error { return in.printer().Log(h, history.Filter{}) })
}

func (in invocation) cost() error {
	return in.withHistory(func(h *history.History) error { return in.printer().Costs(h.Costs()) })
}

// blame shows a file's lines, so it takes only a file within the root that may be read unasked.
func (in invocation) blame() error {
	if in.args == "" {
		return errUsage
	}
	named := in.view.abs(strings.TrimPrefix(in.args, "@"))
	path := shell.Resolve(named)
	if !in.host.Holds(path) || in.agent.Preview("read", named).Action != policy.Allow {
		return fmt.Errorf("%s is not a file that this session may read unasked; run `belay blame` in a terminal", in.args)
	}
	blamed, unread, err := history.Blame(in.host.Home, in.dir, path)
	if err == nil {
		err = in.printer().Blame(blamed)
	}
	return errors.Join(slices.Insert(unread, 0, err)...)
}
