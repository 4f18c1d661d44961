package gitstate

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// Restoration is a planned change to one git directory.
type Restoration struct {
	// Values is what has to change: Before is the value now, After the one wanted.
	Values []session.GitValue
	// Conflicts describes the values that someone else has changed meanwhile.
	// Values overrides them.
	Conflicts []string

	blobs *blob.Store
}

// Invert swaps Before and After.
func Invert(values []session.GitValue) []session.GitValue {
	inverse := slices.Clone(values)
	for i, v := range inverse {
		inverse[i].Before, inverse[i].After = v.After, v.Before
	}
	return inverse
}

// Plan works out how to take each value in dir from After back to Before. A
// value that is there already is left out, and what the user has staged since
// stays staged. It changes nothing in dir.
func Plan(dir string, values []session.GitValue, blobs *blob.Store) (*Restoration, error) {
	r := &Restoration{blobs: blobs}
	files := filesIn(dir, os.ReadFile)
	current := refs{files: files}
	for _, v := range values {
		if RoleOf(v.Name) != Value || v.Name == PackedRefs || path.Clean(v.Name) != v.Name ||
			strings.Contains(v.Name, `\`) {
			return nil, fmt.Errorf("%q is not a ref, the stash or the index", v.Name)
		}
		step := session.GitValue{Name: v.Name, After: v.Before}
		var err error
		switch v.Name {
		case indexFile:
			err = r.planIndex(v, files)
			step.Before = step.After // planIndex has added its own step
		case stashLog:
			_, err = r.load(v.Before)
			if err == nil {
				step.Before, err = store(blobs, files(stashLog))
			}
		default:
			step.Before = current.value(v.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("restoring git's %s: %w", v.Name, err)
		}
		if step.Before == step.After || v.Before == v.After {
			continue
		}
		if step.Before != v.After {
			r.Conflicts = append(r.Conflicts, v.Name+" has moved since")
		}
		r.Values = append(r.Values, step)
	}
	return r, nil
}

func (r *Restoration) load(id string) ([]byte, error) {
	if id == "" {
		return nil, nil
	}
	return r.blobs.Get(id)
}

// Join makes one move of two that follow each other. Where someone else changed the
// index in between, what they staged stays staged. Any other gap is a conflict.
func Join(dir string, first, second session.GitValue, blobs *blob.Store) (session.GitValue, []string) {
	joined := second
	joined.Before = first.Before
	if joined.Doubt == "" {
		joined.Doubt = first.Doubt
	}
	if first.After == second.Before {
		return joined, nil
	}
	gap := []string{second.Name + " was moved by someone else in between"}
	if second.Name != indexFile {
		return joined, gap
	}
	r := &Restoration{blobs: blobs}
	between, errBetween := r.load(first.After)
	from, errFrom := r.load(second.Before)
	to, errTo := r.load(second.After)
	if errors.Join(errBetween, errFrom, errTo) != nil {
		return joined, gap
	}
	merged, err := store(blobs, r.changeIndex(between, from, to, hashSize(filesIn(dir, os.ReadFile))))
	if err != nil {
		return joined, gap
	}
	joined.After = merged
	return joined, r.Conflicts
}

// changeIndex makes in current the changes that lead from one index to another, and notes their conflicts.
func (r *Restoration) changeIndex(current, from, to []byte, hash int) []byte {
	if sameIndex(current, from, hash) || sameIndex(current, to, hash) {
		return to
	}
	c, f, t := parseIndex(current, hash), parseIndex(from, hash), parseIndex(to, hash)
	if !c.whole || !f.whole || !t.whole {
		r.Conflicts = append(r.Conflicts, "the index has changed since")
		return to
	}
	merged, conflicts := mergeIndex(c, f, t, hash)
	for _, name := range conflicts {
		r.Conflicts = append(r.Conflicts, name+" has been staged since")
	}
	return merged
}

func (r *Restoration) planIndex(v session.GitValue, files Files) error {
	to, errTo := r.load(v.Before)
	from, errFrom := r.load(v.After)
	if err := errors.Join(errTo, errFrom); err != nil {
		return err
	}
	current, hash := files(indexFile), hashSize(files)
	to = r.changeIndex(current, from, to, hash)
	if sameIndex(current, to, hash) {
		return nil
	}
	before, errBefore := store(r.blobs, current)
	after, errAfter := store(r.blobs, to)
	r.Values = append(r.Values, session.GitValue{Name: indexFile, Before: before, After: after})
	return errors.Join(errBefore, errAfter)
}

// NewestIndexEntry returns the latest modification time in an index that belongs in the git directory dir.
func NewestIndexEntry(dir string, index []byte) time.Time {
	return parseIndex(index, hashSize(filesIn(dir, os.ReadFile))).newest()
}
