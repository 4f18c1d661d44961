package restore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/fspath"
)

// errNoDirectory reports that a path is missing, is a file, or leads through a link.
var errNoDirectory = errors.New("it is not a real directory")

// dirs opens directories as os.Roots without following any link. Whatever is
// swapped in after the plan was made can therefore not redirect a write.
type dirs struct {
	workspace string
	chain     []openDir // each lies inside the one before it
}

type openDir struct {
	path string
	root *os.Root
}

// open returns the directory at path. It stays valid until the next call.
func (d *dirs) open(path string) (*os.Root, error) {
	for len(d.chain) > 0 && !fspath.Within(path, d.innermost().path) {
		d.closeInnermost()
	}
	if len(d.chain) > 0 && d.innermost().path == path {
		return d.innermost().root, nil
	}
	var root *os.Root
	var err error
	if path != d.workspace && fspath.Within(path, d.workspace) {
		root, err = d.openFromParent(path)
	} else {
		root, err = openByName(path)
	}
	if err != nil {
		return nil, err
	}
	d.chain = append(d.chain, openDir{path, root})
	return root, nil
}

// workspaceRoot returns the workspace's own directory, and keeps those inside it open.
func (d *dirs) workspaceRoot() (*os.Root, error) {
	for _, dir := range d.chain {
		if dir.path == d.workspace {
			return dir.root, nil
		}
	}
	return d.open(d.workspace)
}

// parentOf returns the directory that holds path, and the name of path in it.
func (d *dirs) parentOf(path string) (*os.Root, string, error) {
	parent, err := d.open(filepath.Dir(path))
	return parent, filepath.Base(path), err
}

func (d *dirs) openFromParent(path string) (*os.Root, error) {
	parent, name, err := d.parentOf(path)
	if err != nil {
		return nil, err
	}
	info, err := parent.Lstat(name)
	if err := requireDirectory(info, err); err != nil {
		return nil, err
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return confirm(root, info)
}

// openByName is for the workspace itself and what lies outside it, whose
// parents the user may not be allowed to list.
func openByName(path string) (*os.Root, error) {
	info, err := os.Lstat(path)
	if err := requireDirectory(info, err); err != nil {
		return nil, err
	}
	for above := filepath.Dir(path); above != filepath.Dir(above); above = filepath.Dir(above) {
		if err := requireDirectory(os.Lstat(above)); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return confirm(root, info)
}

func requireDirectory(info fs.FileInfo, err error) error {
	if isAbsent(err) || (err == nil && !info.IsDir()) {
		return errNoDirectory
	}
	return err
}

// confirm checks that the directory which was opened is the one which was looked at.
func confirm(root *os.Root, expected fs.FileInfo) (*os.Root, error) {
	opened, err := root.Stat(".")
	if err == nil && !os.SameFile(opened, expected) {
		err = errNoDirectory
	}
	if err != nil {
		_ = root.Close()
		return nil, err
	}
	return root, nil
}

func (d *dirs) innermost() openDir { return d.chain[len(d.chain)-1] }

func (d *dirs) closeInnermost() {
	_ = d.innermost().root.Close() // it was only read
	d.chain = d.chain[:len(d.chain)-1]
}

func (d *dirs) close() {
	for len(d.chain) > 0 {
		d.closeInnermost()
	}
}
