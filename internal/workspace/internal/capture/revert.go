package capture

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/session"
)

// Revert puts back the files and links, and removes the new directories, for
// which unwanted returns true. It returns their absolute paths.
func (r *Recording) Revert(unwanted func(path string) bool) ([]string, error) {
	r.collector.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	var reverted []string
	var errs []error
	disk := r.newDiskReader()
	for _, e := range slices.Backward(r.batch.sorted()) {
		if !unwanted(e.path) || disk.kindOfTouch(e) == "" && !disk.hasChanged(e) {
			continue
		}
		reverted = append(reverted, e.path)
		errs = append(errs, r.putBack(r.takeOver(e)))
	}
	return reverted, errors.Join(errs...)
}

// Amend says that Belay is about to correct what the command wrote at path, so
// that the result counts as the call's.
func (r *Recording) Amend(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.batch.entries[path]; e != nil {
		r.takeOver(e)
	}
}

// takeOver makes one entry of all steps at e's path, which ends in whatever will be on disk.
func (r *Recording) takeOver(e *entry) *entry {
	first := e.first()
	first.after = nil
	first.trail = nil
	first.left = nil
	r.batch.add(first)
	return first
}

func (r *Recording) putBack(e *entry) error {
	if dir, _ := r.View.Resolve(filepath.Dir(e.path)); dir != filepath.Dir(e.path) {
		return fmt.Errorf("%s is now behind a symlink", e.path)
	}
	data, err := r.read(e.before)
	if e.movedTo != "" {
		data, err = os.ReadFile(e.movedTo)
	}
	if err != nil {
		return err
	}
	path, err := r.View.PrepareWrite(e.path)
	if err != nil {
		return err
	}
	return replaceWith(path, e.before.State, data)
}

func replaceWith(path string, state session.State, data []byte) error {
	now, err := os.Lstat(path)
	dirStays := err == nil && now.IsDir() && state.Type == session.TypeDir
	if err == nil && !dirStays {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if state.Type == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	switch state.Type {
	case session.TypeSymlink:
		return os.Symlink(state.Target, path)
	case session.TypeDir:
		err = os.MkdirAll(path, 0o700)
	default:
		err = os.WriteFile(path, data, 0o600)
	}
	return errors.Join(err, os.Chmod(path, state.FileMode()))
}
