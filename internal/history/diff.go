package history

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/history/lines"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// Changed returns the changes of a turn of the current branch. For turn 0 they
// are those that wait in a dry run's shadow, or else those in the workspace.
func (h *History) Changed(turn int) ([]*Changes, error) {
	if turn == 0 {
		real, shadow := h.InEffect()
		if len(shadow) > 0 {
			return shadow, nil
		}
		return real, nil
	}
	wanted, err := h.turn(turn)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(
		slices.Clone(h.Changes),
		func(c *Changes) bool { return c.Turn != wanted || !h.current[c.position] },
	), nil
}

// Differ writes changes as a patch.
type Differ struct {
	Blobs  session.Blobs
	Redact func(string) string
	// Exact makes a patch for git and not for the eye. Lines that hold a secret or
	// a control character are then put in git's binary form, not redacted or escaped.
	Exact bool
	// Dir is the launch directory. An exact patch names files from the top of its
	// repository, since git apply passes over any other name without a word.
	Dir string
	// Withhold, if set, names the files whose contents are left out.
	Withhold func(session.Change) bool
}

// Write writes the patch, a file at a time, and returns notes on what is not plain in it.
func (d Differ) Write(w io.Writer, all []*Changes) (notes []string, err error) {
	byPath := map[string][]session.Change{}
	records, renames := resolveMoves(all)
	doubted := map[string]bool{}
	for _, files := range records {
		for _, file := range files {
			if file.Doubt != "" && file.Doubt != session.DoubtUnwatched && shown(file) {
				doubted[file.Path] = true
			}
			steps := byPath[file.Path]
			if n := len(steps); n > 0 && planning.Same(steps[n-1].After, file.Before) {
				steps[n-1].After = file.After
			} else if shown(file) {
				byPath[file.Path] = append(steps, file)
			}
		}
	}
	launch, top := planning.Tree{Dir: d.Dir}, planning.Tree{Dir: d.Dir}
	if d.Exact {
		if repo, found := gitstate.Find(d.Dir); found {
			top.Dir = repo.Top
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doubted)) {
		notes = append(notes, "some of the changes to "+name+" are possibly yours")
	}
	for _, r := range renames {
		patch := lines.Rename(r.from, r.to)
		if d.Exact {
			patch = lines.Rename(top.Name(launch.Abs(r.from)), top.Name(launch.Abs(r.to)))
		} else {
			patch = plain.Text(d.Redact(patch))
		}
		if _, err := io.WriteString(w, patch); err != nil {
			return notes, err
		}
	}
	var uncopied []string
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		steps := byPath[name]
		if d.Withhold != nil && slices.ContainsFunc(steps, d.Withhold) {
			notes = append(notes, name+" changed; its contents are withheld")
			continue
		}
		inPatch := name
		if d.Exact {
			inPatch = top.Name(launch.Abs(name))
			if !filepath.IsLocal(inPatch) {
				notes = append(notes, name+" changed too, outside "+top.Dir+", where a patch cannot reach")
				continue
			}
		}
		patch, encoded, err := d.file(strings.TrimPrefix(inPatch, "/"), steps)
		if err != nil {
			uncopied = append(uncopied, name)
			continue
		}
		if encoded {
			notes = append(notes, name+" is in git's binary form, because its lines hold a secret or a "+
				"control character")
		}
		if _, err := io.WriteString(w, patch); err != nil {
			return notes, err
		}
	}
	if n := len(uncopied); n > 0 {
		notes = append(
			notes,
			fmt.Sprintf("left out, for want of a saved copy: %s (%s in all)", uncopied[0], plain.Count(n, "file")),
		)
	}
	return notes, nil
}

// file returns one path's patch. What a person changed between two steps is merged out of it.
func (d Differ) file(name string, steps []session.Change) (patch string, encoded bool, err error) {
	var pairs [][2]lines.Side
	for _, step := range steps {
		before, errBefore := d.side(step.Before)
		after, errAfter := d.side(step.After)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return "", false, err
		}
		if n := len(pairs); n > 0 && pairs[n-1][1].Mode != 0 && before.Mode != 0 {
			last := &pairs[n-1][1]
			if after.Mode == 0 {
				*last = after
				continue
			}
			if merged, ok := lines.Merge(before.Data, last.Data, after.Data); ok {
				last.Data = merged
				if before.Mode != after.Mode {
					last.Mode = after.Mode
				}
				continue
			}
		}
		pairs = append(pairs, [2]lines.Side{before, after})
	}
	for _, pair := range pairs {
		part := lines.Patch(name, pair[0], pair[1], func(hunks string) bool {
			unfit := d.Exact && plain.Text(d.Redact(hunks)) != strings.ReplaceAll(hunks, "\r\n", "\n")
			encoded = encoded || unfit
			return unfit
		})
		if head, _, binary := strings.Cut(part, "\nGIT binary patch\n"); binary && !d.Exact {
			part = head + "\nBinary files differ\n"
		}
		patch += part
	}
	if !d.Exact {
		patch = plain.Text(d.Redact(patch))
	}
	return patch, encoded, nil
}

func (d Differ) side(state session.State) (side lines.Side, err error) {
	switch state.Type {
	case session.TypeSymlink:
		return lines.Side{Mode: lines.ModeSymlink, Data: []byte(state.Target)}, nil
	case session.TypeFile:
		side.Mode = lines.ModeFile
		if state.Mode&0o100 != 0 {
			side.Mode = lines.ModeExecutable
		}
		side.Data, err = d.Blobs.Get(state.Blob)
	}
	return side, err
}
