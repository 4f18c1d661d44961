package restore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

var errHoldsFiles = errors.New("the directory is not empty")

// draftName is where a file is written before it is renamed into place.
func draftName(name string) string { return ".belay-restore-" + blob.Sum([]byte(name))[:12] }

// inspect returns what is at path now.
func (r *restorer) inspect(path string, withHash bool) (session.State, error) {
	parent, name, err := r.dirs.parentOf(path)
	var info fs.FileInfo
	if err == nil {
		info, err = parent.Lstat(name)
	}
	if isAbsent(err) || (err == nil && !r.speller.IsListed(path)) {
		return session.State{}, nil
	}
	if err != nil {
		return session.State{}, err
	}
	state := planning.Describe(info)
	switch {
	case state.Type == session.TypeSymlink:
		state.Target, err = parent.Readlink(name)
	case state.Type == session.TypeFile && withHash && state.Size <= planning.MaxCopy:
		state.Blob, err = hashFile(parent, name, state)
	}
	return state, err
}

func hashFile(dir *os.Root, name string, state session.State) (string, error) {
	file, err := openToRead(dir, name, state)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return planning.Hash(file, state.Size)
}

// openToRead opens a file even if its owner has made it unreadable.
func openToRead(dir *os.Root, name string, state session.State) (*os.File, error) {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if !errors.Is(err, fs.ErrPermission) || dir.Chmod(name, state.FileMode()|0o400) != nil {
		return file, err
	}
	file, err = dir.Open(name)
	return file, errors.Join(err, dir.Chmod(name, state.FileMode()))
}

// remove takes away what a rename cannot replace.
func (r *restorer) remove(s step) error {
	if s.found.Type == "" || s.found.Type == s.wanted.Type {
		return nil
	}
	parent, name, err := r.dirs.parentOf(s.path)
	if err == nil {
		err = parent.Remove(name)
	}
	switch {
	case isAbsent(err):
		return nil
	case errors.Is(err, fs.ErrExist):
		return errHoldsFiles
	}
	return err
}

// place puts what is wanted at a step's path.
func (r *restorer) place(s step) error {
	if s.staged != "" {
		return r.placeStaged(s)
	}
	staysDirectory := s.wanted.Type == session.TypeDir && s.found.Type == session.TypeDir
	if s.wanted.Type == "" || staysDirectory || planning.Same(s.found, s.wanted) {
		return nil
	}
	parent, name, err := r.dirs.parentOf(s.path)
	if err != nil {
		return err
	}
	switch {
	case s.wanted.Type == session.TypeDir:
		return makeDir(parent, name, ownerAll, s.wanted.Owner)
	case planning.SameContents(s.found, s.wanted):
		return parent.Chmod(name, s.wanted.FileMode())
	case s.inPlace && s.found.Type == session.TypeFile:
		_ = parent.Chmod(name, s.found.FileMode()|0o200) // a failure shows in the write
		return r.fill(parent, name, os.O_TRUNC, s.wanted)
	}
	return r.replace(parent, name, s.wanted)
}

// replace puts a file or a link in place with one rename, so that no reader sees half of it.
func (r *restorer) replace(dir *os.Root, name string, wanted session.State) error {
	draft := draftName(name)
	var err error
	if wanted.Type == session.TypeSymlink {
		err = dir.Symlink(wanted.Target, draft)
	} else {
		err = r.fill(dir, draft, os.O_CREATE|os.O_EXCL, wanted)
	}
	if err == nil {
		giveAway(dir, draft, name, wanted.Owner)
		err = keepSetID(dir, draft, wanted)
	}
	if err == nil {
		err = dir.Rename(draft, name)
	}
	if err != nil {
		_ = dir.Remove(draft)
	}
	return err
}

// keepSetID puts back the setuid and setgid bits, which a change of owner clears.
func keepSetID(dir *os.Root, name string, wanted session.State) error {
	if wanted.FileMode()&(fs.ModeSetuid|fs.ModeSetgid) == 0 {
		return nil
	}
	return dir.Chmod(name, wanted.FileMode())
}

// fill writes a file's stored contents, mode and time.
func (r *restorer) fill(dir *os.Root, name string, flags int, wanted session.State) error {
	source, err := r.tree.Blobs.Open(wanted.Blob)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := dir.OpenFile(name, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	err = errors.Join(err, file.Chmod(wanted.FileMode()), file.Close())
	if err != nil || wanted.ModTime == 0 {
		return err
	}
	return dir.Chtimes(name, time.Time{}, time.Unix(0, wanted.ModTime))
}

func (r *restorer) setDirectoryMode(s step) error {
	if s.wanted.Type != session.TypeDir {
		return nil
	}
	parent, name, err := r.dirs.parentOf(s.path)
	if err != nil {
		return nil //nolint:nilerr // place has reported it
	}
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() || info.Mode() == fs.ModeDir|s.wanted.FileMode() {
		return nil //nolint:nilerr // place has reported it
	}
	return parent.Chmod(name, s.wanted.FileMode())
}
