package restore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// work is one path of a plan that is being carried out.
type work struct {
	path          string
	found, wanted session.State
	inPlace       bool
}

// Carry carries a plan out. It may be repeated after a crash: what has become
// something that the plan does not know is then left, and named.
func (t Tree) Carry(plan session.Restore) (left []string, err error) {
	d := newDisk()
	var works []work
	for i, file := range plan.Files {
		w := work{path: t.Abs(file.Path), wanted: file.After, inPlace: slices.Contains(plan.InPlace, i)}
		w.found = d.at(w.path)
		if d.at(filepath.Dir(w.path)).Type == session.TypeDir {
			_ = os.Remove(scratch(w.path)) // left by a crash, if there
		}
		known := w.found.Type == "" || w.found.Type == typeOther || w.inPlace || sameContents(w.found, file.Before) || sameContents(w.found, file.After)
		if !known {
			left = append(left, file.Path+": left, because it has changed meanwhile")
			continue
		}
		if works = append(works, w); w.found.Type == session.TypeDir && w.found.Mode&ownerAll != ownerAll {
			_ = os.Chmod(w.path, w.found.FileMode()|ownerAll) // a failure shows in what is done there
		}
	}
	if d.close(); d.err != nil {
		return nil, d.err
	}
	var failures []error
	for _, w := range works {
		if w.found.Type == session.TypeDir && w.found.Mode&0o500 != 0o500 {
			failures = append(failures, os.Chmod(w.path, w.found.FileMode()|ownerAll))
		}
	}
	for _, w := range slices.Backward(works) {
		if err := w.remove(); errors.Is(err, fs.ErrExist) {
			left = append(left, t.Name(w.path)+": left, because it holds other files")
		} else {
			failures = append(failures, err)
		}
	}
	dirs := newDisk()
	for _, w := range works {
		if parent := filepath.Dir(w.path); w.wanted.Type != "" && dirs.at(parent).Type != session.TypeDir {
			left = append(left, t.Name(w.path)+": left, because its directory has changed meanwhile")
			continue
		}
		failures = append(failures, w.place(t.Blobs))
	}
	dirs.close()
	for _, git := range plan.Git {
		moves, err := gitstate.Plan(t.Abs(git.Dir), gitstate.Invert(git.Values), t.Blobs)
		if err == nil {
			err = moves.Apply()
		}
		failures = append(failures, err)
	}
	for _, w := range slices.Backward(works) {
		if info, err := os.Lstat(w.path); err == nil && info.IsDir() && w.wanted.Type == session.TypeDir && info.Mode() != fs.ModeDir|w.wanted.FileMode() {
			failures = append(failures, os.Chmod(w.path, w.wanted.FileMode()))
		}
	}
	// Trying again would not mend these, and an open restore keeps its session from resuming.
	for i, failure := range failures {
		if errors.Is(failure, fs.ErrPermission) || errors.Is(failure, syscall.EROFS) || errors.Is(failure, syscall.EBUSY) {
			left, failures[i] = append(left, strings.ToValidUTF8(failure.Error(), "?")), nil
		}
	}
	return left, cmp.Or(failures...)
}

func scratch(path string) string {
	return filepath.Join(filepath.Dir(path), ".belay-restore-"+blob.Sum([]byte(filepath.Base(path)))[:12])
}

// remove takes away what a rename cannot replace.
func (w work) remove() error {
	if w.found.Type == "" || w.found.Type == w.wanted.Type {
		return nil
	}
	if err := os.Remove(w.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (w work) place(blobs *blob.Store) (err error) {
	switch draft := scratch(w.path); {
	case w.wanted.Type == "" || Same(w.found, w.wanted):
		return nil
	case w.wanted.Type == session.TypeDir && w.found.Type == session.TypeDir:
		return nil
	case w.wanted.Type == session.TypeDir:
		return os.Mkdir(w.path, ownerAll)
	case sameContents(w.found, w.wanted):
		return os.Chmod(w.path, w.wanted.FileMode())
	case w.inPlace && w.found.Type == session.TypeFile:
		_ = os.Chmod(w.path, w.found.FileMode()|0o200) // a failure shows in the write
		return fill(w.path, os.O_TRUNC, w.wanted, blobs)
	case w.wanted.Type == session.TypeSymlink:
		err = os.Symlink(w.wanted.Target, draft)
	default:
		err = fill(draft, os.O_CREATE|os.O_EXCL, w.wanted, blobs)
	}
	if err == nil {
		err = os.Rename(scratch(w.path), w.path)
	}
	if err != nil {
		_ = os.Remove(scratch(w.path))
		return fmt.Errorf("writing %s: %w", w.path, err)
	}
	return nil
}

func fill(path string, flags int, state session.State, blobs *blob.Store) error {
	source, err := blobs.Open(state.Blob)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err = errors.Join(err, file.Chmod(state.FileMode()), file.Close()); err != nil || state.ModTime == 0 {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Unix(0, state.ModTime))
}

// Keep stores a copy of each file that a plan replaces, so that it can be taken back.
func (t Tree) Keep(plan *session.Restore) error {
	d := newDisk()
	defer d.close()
	for i := range plan.Files {
		before, path := &plan.Files[i].Before, t.Abs(plan.Files[i].Path)
		switch {
		case before.Type == typeOther:
			*before = session.State{Type: session.TypeFile, Skipped: "it was not a regular file"}
		case before.Type != session.TypeFile:
		case before.Blob == "":
			before.Skipped = "it was too large"
		default:
			d.at(filepath.Dir(path))
			if err := t.store(path, *before); err != nil {
				return fmt.Errorf("cannot keep a copy of %s, so nothing was changed: %w", plan.Files[i].Path, err)
			}
			if !plan.Files[i].Ignored { // the log may know an ignored file by its time alone
				before.ModTime = 0
			}
		}
	}
	return nil
}

func (t Tree) store(path string, state session.State) error {
	if t.Blobs.Has(state.Blob) && t.Blobs.Verify(state.Blob) == nil {
		return nil
	}
	file, err := open(path, state)
	if err != nil {
		return err
	}
	defer file.Close()
	_ = t.Blobs.Remove(state.Blob) // an altered copy would pass for the new one
	id, err := t.Blobs.PutReader(file)
	if err == nil && id != state.Blob {
		err = errors.New("something is writing to it; try again")
	}
	return err
}
