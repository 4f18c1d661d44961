package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/internal/workspace/internal/files"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// draft is a write that has been worked out but not made.
type draft struct {
	name, path string
	existed    bool
	old, data  []byte
}

// mayDraft reports whether an edit may be worked out before it is approved. Its
// result tells of the file, so reading that must need no approval.
func (c *call) mayDraft(v verdict) bool {
	if v.Action == policy.Deny || !v.allows() && !c.canAsk(v) {
		return false
	}
	read := policy.Call{Tool: "read", Subject: c.intent.Subject}
	for _, effect := range c.reach.effects {
		effect.Kind = policy.Read
		read.Effects = append(read.Effects, effect)
	}
	return c.rules.Load().Decide(read).Action == policy.Allow
}

// draft runs an editing tool without letting it change anything.
func (h *Handle) draft(ctx context.Context) error {
	h.granted, h.drafting = []grant{{reach: h.call.reach}}, true
	h.output, h.failure = h.invoke(ctx)
	h.drafting, h.drafted = false, true
	return h.failure
}

// WriteFile replaces an approved file's contents, making its directories.
func (h *Handle) WriteFile(name string, data []byte) error {
	target, err := h.target(name, policy.Write)
	if err != nil {
		return err
	}
	old, err := h.tree().ReadFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return explain(name, err)
	}
	if marker := []byte(guard.Marker); bytes.Count(data, marker) > bytes.Count(old, marker) {
		return explain(name, errMarker)
	}
	h.drafts = append(h.drafts, draft{name: name, path: target, existed: err == nil, old: old, data: data})
	if h.drafting {
		return nil
	}
	return h.land()
}

// land makes the drafted writes, each after saving what it replaces.
func (h *Handle) land() error {
	drafts, tree := h.drafts, h.call.tree(nil)
	h.drafts = nil
	for _, d := range drafts {
		now, err := tree.ReadFile(d.path)
		if target, _ := h.target(d.name, policy.Write); target != d.path || (err == nil) != d.existed || !bytes.Equal(now, d.old) {
			return fmt.Errorf("%s changed while this call waited, so nothing was written. Read it again.", d.name)
		}
		if err := h.write(tree, d); err != nil {
			return err
		}
	}
	return nil
}

func (h *Handle) write(tree files.Tree, d draft) error {
	c := h.call
	if err := c.saving.wait(); err != nil {
		return h.fail(err)
	}
	tracking, err := c.runner.Track(c.entry.Number, d.path, files.Scratch(d.path))
	if err != nil {
		return h.fail(fmt.Errorf("%s was not written, because what it holds could not be saved for undo: %w", d.name, err))
	}
	failure := tree.Write(d.path, d.data)
	changes, err := c.save(capture{tracker: tracking, call: c.entry.Number, agent: c.caller.Name})
	if err != nil {
		return h.fail(err)
	}
	h.touch(touches(changes.Files))
	if err := h.tell(changes.Skipped); err != nil {
		return err
	}
	return explain(d.name, failure)
}

// tell passes what the sandbox or the capture has to say to the model and to the person.
func (h *Handle) tell(notices []string) error {
	for _, notice := range notices {
		h.note("[" + notice + "]")
		if err := h.call.Notice(notice); err != nil {
			return h.fail(err)
		}
	}
	return nil
}

// diff shows the drafted writes.
func (h *Handle) diff() string {
	var text strings.Builder
	for _, d := range h.drafts {
		name := h.call.display(d.path)
		from := "a/" + name
		if !d.existed {
			from = "/dev/null"
		}
		text.WriteString(udiff.Unified(from, "b/"+name, string(d.old), string(d.data)))
	}
	return h.call.Redact(text.String())
}

// promised names the paths that the drafted writes will change.
func (h *Handle) promised() []session.Touch {
	var touched []session.Touch
	for _, d := range h.drafts {
		kind := session.Created
		if d.existed {
			kind = session.Modified
		}
		touched = append(touched, session.Touch{Path: h.call.display(d.path), Kind: kind})
	}
	return touched
}
