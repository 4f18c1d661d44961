package planning

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/session"
)

const (
	// TypeOther is a socket, a pipe or a device, which no record holds.
	TypeOther = "other"
	ownerAll  = 0o700
)

// disk reads the file system without following links, and remembers what it saw.
type disk struct {
	states   map[string]session.State
	infos    map[string]fs.FileInfo
	speller  *fspath.Speller // nil where names come from listings
	unhashed map[string]bool // files that are not read until hashed is called
	opened   []string        // directories that had to be made readable
	err      error           // the first failure
}

func newDisk() *disk {
	return &disk{states: map[string]session.State{}, infos: map[string]fs.FileInfo{}, unhashed: map[string]bool{}}
}

func (d *disk) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// close locks again the directories that had to be opened.
func (d *disk) close() {
	for _, dir := range slices.Backward(d.opened) {
		d.fail(os.Chmod(dir, d.states[dir].FileMode()))
	}
	d.opened = nil
}

// at returns what is at path. Below anything but a real directory there is nothing.
func (d *disk) at(path string) session.State {
	state, known := d.states[path]
	if known {
		return state
	}
	if parent := filepath.Dir(path); parent == path || d.at(parent).Type == session.TypeDir {
		state = d.look(path)
	}
	d.states[path] = state
	return state
}

// skipHash makes at leave out the hash of a file that may only have to be renamed.
func (d *disk) skipHash(path string) { d.unhashed[path] = true }

// hashed is at, with the hash.
func (d *disk) hashed(path string) session.State {
	if d.unhashed[path] {
		delete(d.unhashed, path)
		if d.states[path].Type == session.TypeFile {
			delete(d.states, path)
		}
	}
	return d.at(path)
}

func (d *disk) look(path string) session.State {
	info, err := os.Lstat(path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			d.fail(err)
		}
		return session.State{}
	}
	if d.speller != nil && !d.speller.IsListed(path) {
		return session.State{}
	}
	d.infos[path] = info
	state := Describe(info)
	switch state.Type {
	case session.TypeDir:
		if state.Mode&0o500 != 0o500 && os.Chmod(path, state.FileMode()|0o500) == nil {
			d.opened = append(d.opened, path)
		}
	case session.TypeSymlink:
		state.Target, err = os.Readlink(path)
	case session.TypeFile:
		if state.Size <= MaxCopy && !d.unhashed[path] {
			state.Blob, err = sum(path, state)
		}
	}
	d.fail(err)
	return state
}

// Describe returns a file's state, without its hash or its link's target.
func Describe(info fs.FileInfo) session.State {
	state := session.State{Type: TypeOther, Mode: uint32(info.Mode().Perm())}
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if info.Mode()&bit != 0 {
			state.Mode |= 0o1000 << i
		}
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		state.Type = session.TypeDir
	case fs.ModeSymlink:
		state = session.State{Type: session.TypeSymlink}
	case 0:
		state.Type = session.TypeFile
		state.Size = info.Size()
		state.ModTime = info.ModTime().UnixNano()
	}
	return state
}

// open opens a file for reading, even one that its owner has made unreadable.
func open(path string, state session.State) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, state.FileMode()|0o400) == nil {
		file, err = os.Open(path)
		err = errors.Join(err, os.Chmod(path, state.FileMode()))
	}
	return file, err
}

func sum(path string, state session.State) (string, error) {
	file, err := open(path, state)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Hash(file, state.Size)
}

// Hash returns the blob id of a file of the given size. One that keeps growing is not followed.
func Hash(file io.Reader, size int64) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.LimitReader(file, size+1))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// children returns the paths in a real directory.
func (d *disk) children(dir string) []string {
	if d.at(dir).Type != session.TypeDir {
		return nil
	}
	entries, err := os.ReadDir(dir)
	d.fail(err)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}

// walk visits path, if something is there, and all below it.
func (d *disk) walk(path string, visit func(path string, state session.State)) {
	if state := d.at(path); state.Type != "" {
		visit(path, state)
	}
	for _, child := range d.children(path) {
		d.walk(child, visit)
	}
}

// SameContents goes by size and time where a side has no hash.
func SameContents(a, b session.State) bool {
	switch {
	case a.Type != b.Type || a.Target != b.Target:
		return false
	case a.Type != session.TypeFile:
		return true
	case a.Blob != "" && b.Blob != "":
		return a.Blob == b.Blob
	}
	return a.Size == b.Size && a.ModTime == b.ModTime && a.ModTime != 0
}

// Same reports whether two states hold the same thing with the same mode.
func Same(a, b session.State) bool {
	return SameContents(a, b) && (a.Mode == b.Mode || a.Type == session.TypeSymlink)
}
