package gitstate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// Restoration is a planned change to one git directory.
type Restoration struct {
	// Values is what Apply changes: Before is the value now, After the one wanted.
	Values []session.GitValue
	// Conflicts describes the values that someone else has changed meanwhile.
	// Apply overrides them.
	Conflicts []string

	dir   string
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
	r := &Restoration{dir: dir, blobs: blobs}
	files := filesIn(dir, os.ReadFile)
	current := refs{files: files}
	for _, v := range values {
		if RoleOf(v.Name) != Value || v.Name == packedFile || path.Clean(v.Name) != v.Name || strings.Contains(v.Name, `\`) {
			return nil, fmt.Errorf("%q is not a ref, the stash or the index", v.Name)
		}
		step := session.GitValue{Name: v.Name, After: v.Before}
		var err error
		switch v.Name {
		case indexFile:
			err = r.planIndex(v, files)
			step.Before = step.After // planIndex has added its own step
		case stashLog:
			if _, err = r.load(v.Before); err == nil {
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

func (r *Restoration) planIndex(v session.GitValue, files Files) error {
	to, errTo := r.load(v.Before)
	from, errFrom := r.load(v.After)
	if err := errors.Join(errTo, errFrom); err != nil {
		return err
	}
	current, hash := files(indexFile), hashSize(files)
	if !sameIndex(current, from, hash) && !sameIndex(current, to, hash) {
		c, f, t := parseIndex(current, hash), parseIndex(from, hash), parseIndex(to, hash)
		if c.whole && f.whole && t.whole {
			var conflicts []string
			to, conflicts = mergeIndex(c, f, t, hash)
			for _, name := range conflicts {
				r.Conflicts = append(r.Conflicts, name+" has been staged since")
			}
		} else {
			r.Conflicts = append(r.Conflicts, "the index has changed since")
		}
	}
	if sameIndex(current, to, hash) {
		return nil
	}
	before, errBefore := store(r.blobs, current)
	after, errAfter := store(r.blobs, to)
	r.Values = append(r.Values, session.GitValue{Name: indexFile, Before: before, After: after})
	return errors.Join(errBefore, errAfter)
}

// Apply carries the plan out under git's own locks. It may be repeated.
func (r *Restoration) Apply() error {
	// Deletions go first: refs/heads/a may have to make way for refs/heads/a/b.
	steps := slices.Clone(r.Values)
	slices.SortStableFunc(steps, func(a, b session.GitValue) int { return cmp.Compare(len(a.After), len(b.After)) })
	for _, v := range steps {
		if err := r.set(v.Name, v.After); err != nil {
			return fmt.Errorf("restoring git's %s: %w", v.Name, err)
		}
	}
	return nil
}

func (r *Restoration) set(name, value string) error {
	isBlob := name == indexFile || name == stashLog
	switch {
	case value == "" && isBlob:
		return r.remove(name)
	case value == "":
		return errors.Join(r.unpack(name), r.remove(name), r.remove("logs/"+name))
	case !isBlob:
		return r.replace(name, []byte(value+"\n"))
	}
	data, err := r.blobs.Get(value)
	if err == nil {
		err = r.replace(name, data)
	}
	if err != nil || name != indexFile {
		return err
	}
	// Git trusts an entry's stat data only if it is older than the index file.
	newest := parseIndex(data, hashSize(filesIn(r.dir, os.ReadFile))).newest()
	return os.Chtimes(filepath.Join(r.dir, name), newest, newest)
}

// lockMode marks a lock as Belay's, so that one left by a crash can be told from git's.
const lockMode = 0o744

func (r *Restoration) replace(name string, data []byte) error {
	file := filepath.Join(r.dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	if info, err := os.Lstat(file + ".lock"); err == nil && info.Mode()&0o100 != 0 {
		_ = os.Remove(file + ".lock") // a failure shows below
	}
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, lockMode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("git is at work here; wait for it, or remove %s.lock if it has crashed", file)
	} else if err != nil {
		return err
	}
	_, err = lock.Write(data)
	if err = errors.Join(err, lock.Close()); err == nil {
		_ = removeEmpty(file) // git leaves directories behind where refs were
		err = os.Rename(lock.Name(), file)
	}
	if err != nil {
		_ = os.Remove(lock.Name())
		return err
	}
	info, err := os.Stat(filepath.Dir(file))
	if err != nil {
		return err
	}
	return os.Chmod(file, info.Mode().Perm()&0o666)
}

// removeEmpty removes dir if it holds nothing but directories.
func removeEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := removeEmpty(filepath.Join(dir, e.Name())); err != nil {
			return err
		}
	}
	return os.Remove(dir)
}

func (r *Restoration) remove(name string) error {
	file := filepath.Join(r.dir, name)
	if info, err := os.Lstat(file); err != nil || info.IsDir() {
		return nil //nolint:nilerr // it is gone already
	}
	return os.Remove(file)
}

// unpack takes a ref, with its peeled line, out of packed-refs.
func (r *Restoration) unpack(name string) error {
	data, _ := os.ReadFile(filepath.Join(r.dir, packedFile))
	var kept []byte
	dropping := false
	for line := range strings.Lines(string(data)) {
		if dropping = strings.HasSuffix(line, " "+name+"\n") || dropping && line[0] == '^'; !dropping {
			kept = append(kept, line...)
		}
	}
	if len(kept) == len(data) {
		return nil
	}
	return r.replace(packedFile, kept)
}

// CopyObjects adds the objects of one git directory to another. A dry run's
// commits need it before their refs are applied.
func CopyObjects(from, to string) error {
	return filepath.WalkDir(filepath.Join(from, "objects"), func(file string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		name := file[len(filepath.Clean(from))+1:]
		parent := filepath.Base(filepath.Dir(name))
		isObject := len(parent) == 2 || parent == "pack" && strings.HasPrefix(entry.Name(), "pack-")
		target := filepath.Join(to, name)
		if _, err := os.Lstat(target); err == nil || !entry.Type().IsRegular() || !isObject {
			return nil
		}
		return copyObject(file, target)
	})
}

func copyObject(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(to), "tmp_obj_")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = io.Copy(tmp, src)
	if err = errors.Join(err, tmp.Chmod(0o444), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), to)
}
