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
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// draft is a write that has been worked out but not made.
type draft struct {
	name, path string // as the tool gave it, and resolved
	existed    bool
	old, data  []byte
}

// draftedRun is a run of an editing tool whose writes were kept in memory.
type draftedRun struct {
	writes  []draft
	output  Output
	failure error
}

// draft runs an editing tool without letting it change anything, and returns its failure.
func (h *Handle) draft(ctx context.Context) error {
	h.approved = []approvedEffects{{resolvedEffects: h.call.effects}}
	h.drafted = &draftedRun{}
	h.drafted.output, h.drafted.failure = h.runTool(ctx)
	return h.drafted.failure
}

// performEdit makes the writes of an admitted edit.
func (h *Handle) performEdit(ctx context.Context) (Output, error) {
	if h.drafted == nil {
		_ = h.draft(ctx) // its failure is returned below
	}
	if h.drafted.failure != nil {
		return Output{}, h.drafted.failure
	}
	for _, write := range h.drafted.writes {
		if err := h.write(write); err != nil {
			return Output{}, err
		}
	}
	return h.drafted.output, nil
}

// WriteFile replaces an approved file's contents, making its directories.
func (h *Handle) WriteFile(name string, data []byte) error {
	target, err := h.approvedPath(name, policy.Write)
	if err != nil {
		return err
	}
	old, err := h.view(nil).ReadFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fileError(name, err)
	}
	marker := []byte(guard.Marker)
	if bytes.Count(data, marker) > bytes.Count(old, marker) {
		return fileError(name, errMarker)
	}
	write := draft{name: name, path: target, existed: err == nil, old: old, data: data}
	if h.drafted != nil {
		h.drafted.writes = append(h.drafted.writes, write)
		return nil
	}
	return h.write(write)
}

// write makes a drafted write, unless the file is no longer what the draft started from.
func (h *Handle) write(d draft) error {
	now, err := h.gate.workspace.View(nil, nil).ReadFile(d.path)
	exists := err == nil
	target, _ := h.approvedPath(d.name, policy.Write) // a link may have been changed meanwhile
	if target != d.path || exists != d.existed || !bytes.Equal(now, d.old) {
		return fmt.Errorf("%s changed while this call waited, so nothing was written. Read it again.", d.name)
	}
	report, failure := h.change.Write(d.path, d.data)
	failure = h.fromWorkspace(failure)
	if h.turnEnd != nil {
		return h.turnEnd
	}
	if err := h.report(report); err != nil {
		return err
	}
	return fileError(d.name, failure)
}

// diff shows the drafted writes.
func (h *Handle) diff() string {
	var text strings.Builder
	for _, d := range h.drafted.writes {
		name := h.gate.setup.Display(d.path)
		from := "a/" + name
		if !d.existed {
			from = "/dev/null"
		}
		text.WriteString(udiff.Unified(from, "b/"+name, string(d.old), string(d.data)))
	}
	return h.Redact(text.String())
}

// draftedTouches names the paths that the drafted writes will change.
func (h *Handle) draftedTouches() []session.Touch {
	var touched []session.Touch
	for _, d := range h.drafted.writes {
		kind := session.Created
		if d.existed {
			kind = session.Modified
		}
		touched = append(touched, session.Touch{Path: h.gate.setup.Display(d.path), Kind: kind})
	}
	return touched
}
