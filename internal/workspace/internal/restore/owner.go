package restore

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/workspace/internal/filestat"
)

// owner is a user and a group.
type owner struct{ user, group int }

// ownerFor says whose a file is to be: its recorded owner's, else that of what it replaces, else its directory's.
// Only root can give a file away, so for everyone else ok is false.
func ownerFor(dir *os.Root, name, recorded string) (o owner, ok bool) {
	if os.Geteuid() != 0 {
		return o, false
	}
	if _, err := fmt.Sscanf(recorded, "%d:%d", &o.user, &o.group); err == nil {
		return o, true
	}
	info, err := dir.Lstat(name)
	if err != nil {
		info, err = dir.Stat(filepath.Dir(name))
	}
	if err != nil {
		return o, false
	}
	o.user, o.group, ok = filestat.Owner(info)
	return o, ok
}

// giveAway gives the new file made the owner that is due to name, which it is or will replace.
func giveAway(dir *os.Root, made, name, recorded string) {
	if o, ok := ownerFor(dir, name, recorded); ok {
		o.take(dir, made)
	}
}

// take needs no error: some file systems have no owners, and the contents matter more.
func (o owner) take(dir *os.Root, name string) { _ = dir.Lchown(name, o.user, o.group) }

// makeDir makes a directory with the owner that is due to it.
func makeDir(dir *os.Root, name string, mode fs.FileMode, recorded string) error {
	o, ok := ownerFor(dir, name, recorded)
	if err := dir.Mkdir(name, mode); err != nil {
		return err
	}
	if ok {
		o.take(dir, name)
	}
	return nil
}

// makeDirs makes a directory and those above it, each owned as its parent is.
func makeDirs(root *os.Root, name string) error {
	if _, err := root.Stat(name); err == nil || name == "." {
		return err
	}
	if err := makeDirs(root, filepath.Dir(name)); err != nil {
		return err
	}
	return makeDir(root, name, 0o777, "")
}
