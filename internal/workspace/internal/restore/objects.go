package restore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CopyObjects adds the objects of one git directory to another. A dry run's
// commits need that before their refs are applied.
func CopyObjects(from, to string) error {
	target, err := openByName(to)
	if errors.Is(err, errNoDirectory) {
		return nil // the plan says what becomes of a repository that is gone
	}
	if err != nil {
		return err
	}
	defer target.Close()
	return filepath.WalkDir(filepath.Join(from, "objects"), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		name := path[len(filepath.Clean(from))+1:]
		if !entry.Type().IsRegular() || !isObject(name) {
			return nil
		}
		if _, err := target.Lstat(name); err == nil {
			return nil
		}
		return copyObject(path, target, name)
	})
}

func isObject(name string) bool {
	parent := filepath.Base(filepath.Dir(name))
	loose := len(parent) == 2
	packed := parent == "pack" && strings.HasPrefix(filepath.Base(name), "pack-")
	return loose || packed
}

func copyObject(from string, target *os.Root, name string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := makeDirs(target, filepath.Dir(name)); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(name), "tmp_obj_belay") // git itself prunes files so named
	_ = target.Remove(draft)
	file, err := target.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = target.Remove(draft)
		return err
	}
	giveAway(target, draft, name, "")
	return target.Rename(draft, name)
}
