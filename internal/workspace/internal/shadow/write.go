package shadow

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// PrepareWrite returns the real path at which to write path, which must be
// resolved. Its parents exist afterwards, and so does a copy of the file if the
// view has one. A path that no layer covers is returned as it is.
func (v *View) PrepareWrite(path string) (string, error) {
	l, ok := v.layer(path)
	if !ok {
		return path, nil
	}
	if err := l.create(); err != nil {
		return "", err
	}
	return l.raise(path, false)
}

// raise brings path into the upper layer, making it if it is a missing parent.
func (l Layer) raise(path string, isParent bool) (string, error) {
	if path == l.Root {
		return l.Upper, nil
	}
	if _, err := l.raise(filepath.Dir(path), true); err != nil {
		return "", err
	}
	p := l.find(path)
	deleted := p.inUpper != nil && whiteout(p.inUpper.Mode())
	switch {
	case deleted:
		if err := os.Remove(p.upper); err != nil {
			return "", err
		}
	case p.inUpper == nil && !p.masked:
		if err := copyUp(path, p.upper); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	if !isParent {
		return p.upper, nil
	}
	if info, err := os.Lstat(p.upper); err == nil && !info.IsDir() {
		return "", &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	}
	if err := os.MkdirAll(p.upper, 0o777); err != nil || !deleted {
		return p.upper, err
	}
	return p.upper, makeOpaque(p.upper)
}

func copyUp(lower, upper string) error {
	info, err := os.Lstat(lower)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		err = os.MkdirAll(upper, 0o700)
	case info.Mode().IsRegular():
		err = copyFile(lower, upper)
	default:
		err = &fs.PathError{Op: "write", Path: lower, Err: errors.New("not a regular file")}
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(upper, info.Mode()), os.Chtimes(upper, info.ModTime(), info.ModTime()))
}

func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	if err = errors.Join(err, dst.Close()); err != nil {
		_ = os.Remove(to)
	}
	return err
}

// Discard removes the layers in dir, including the directories that overlayfs
// and commands left without permissions.
func Discard(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // a failure shows in RemoveAll
		}
		return nil
	})
	return os.RemoveAll(dir)
}
