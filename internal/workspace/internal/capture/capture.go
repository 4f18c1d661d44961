// Package capture records what a call changes, so that it can be undone.
//
// A Recording collects each path's earlier state, from one of three sources: the
// journal (Observe), a scan (Scan), or a file tool (Save). It writes them to a
// pending file at once, and later compares them with what is on disk.
package capture

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/internal/workspace/internal/shadow"
	"github.com/belay/belay/session"
)

// The mechanisms.
const (
	Journal = "journal"
	Scan    = "scan"
	Direct  = "direct"
)

const separator = string(filepath.Separator)

// Config says what to capture and where to keep it. Paths are absolute and resolved.
type Config struct {
	Dir         string   // recorded paths are relative to it
	Roots       []string // the workspace
	GitDirs     []string // its repositories' directories, which may lie outside it
	BelayHome   string   // never captured
	PendingDir  string
	Blobs       *blob.Store
	MaxFileSize int64
	Quota       int64
	View        *shadow.View
}

// Capture is one session's capture.
type Capture struct {
	Config
	scanner   scanner
	reporting sync.Mutex // orders every recording's Changes and Commit
	open      sync.Map   // each *Recording that has yet to make its last report
}

// New returns a Capture. It does no I/O.
func New(cfg Config) *Capture {
	c := &Capture{Config: cfg}
	c.scanner.Capture = c
	return c
}

// rootOf returns the captured directory that holds path, or "".
func (c *Capture) rootOf(path string) string {
	for _, roots := range [][]string{c.Roots, c.GitDirs} {
		for _, root := range roots {
			if fspath.Within(path, root) && (!fspath.Within(path, c.BelayHome) || fspath.Within(root, c.BelayHome)) {
				return root
			}
		}
	}
	return ""
}

// name returns path as session.Change writes it.
func (c *Capture) name(path string) string {
	if fspath.Within(path, c.Dir) {
		path = filepath.Clean(strings.TrimPrefix(path[len(c.Dir):], separator))
	}
	return filepath.ToSlash(path)
}

// bulky reports whether a directory of this name, if git ignores it, holds
// dependencies or build output.
func bulky(name string) bool {
	switch name {
	case "node_modules", "target", ".venv", "venv", "__pycache__", ".gradle", ".next", ".nuxt", ".tox", ".terraform",
		".mypy_cache", ".pytest_cache", ".ruff_cache", ".turbo", ".cache", "Pods", "bower_components", "zig-cache", ".zig-cache":
		return true
	}
	return false
}

// inode identifies a file whatever its name.
type inode struct{ device, number uint64 }

// meta is the part of lstat's answer that capture uses. The zero meta is
// nothing, and also stands for sockets, pipes and devices.
type meta struct {
	kind         string // a session type
	mode, links  uint32
	size         int64
	mtime, ctime int64
	inode        inode
}

func (c *Capture) lstat(path string) (meta, error) {
	m, err := lstat(c.View.Real(path))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		err = nil // nothing is there
	}
	return m, err
}

// describe returns the state at path, without a file's contents.
func (c *Capture) describe(path string, m meta) session.State {
	state := session.State{Type: m.kind, Mode: m.mode}
	switch m.kind {
	case session.TypeFile:
		state.Size, state.ModTime = m.size, m.mtime
	case session.TypeSymlink:
		state.Mode = 0
		state.Target, _ = os.Readlink(c.View.Real(path))
	}
	return state
}

// limit returns why a file of this size is not to be copied, or nil.
func (c *Capture) limit(size int64) error {
	if size > c.MaxFileSize {
		return fmt.Errorf("it is larger than %d MiB", c.MaxFileSize>>20)
	}
	return c.Blobs.Room(size, c.Quota)
}

// keep completes a file's state with a copy of file, or with why there is none.
func (c *Capture) keep(state session.State, file string) session.State {
	if state.Type != session.TypeFile {
		return state
	}
	if data := readSmall(file, state.Size); data != nil {
		return c.keepData(state, data)
	}
	err := c.limit(state.Size)
	if err == nil {
		state.Blob, state.Size, err = c.copy(file, state.Size)
	}
	return kept(state, err)
}

func (c *Capture) keepData(state session.State, data []byte) session.State {
	err := c.limit(state.Size)
	if err == nil {
		state.Blob, err = c.Blobs.Put(data)
	}
	return kept(state, err)
}

// smallFile is the size up to which a file is read in one call.
const smallFile = 16 << 10

// readSmall returns a small file's contents if they have the size expected, or nil.
func readSmall(file string, size int64) []byte {
	if size > smallFile {
		return nil
	}
	data := make([]byte, size+1)
	if n, err := readOnce(file, data); err != nil || int64(n) != size {
		return nil
	}
	return data[:size]
}

func kept(state session.State, err error) session.State {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		state.Skipped = "it could not be copied: " + pathErr.Err.Error()
	} else if err != nil {
		state.Skipped = err.Error()
	} else {
		state.ModTime = 0
	}
	return state
}

// copy stores a file, and returns its size, which may differ from the one expected.
func (c *Capture) copy(file string, expected int64) (string, int64, error) {
	f, err := os.OpenFile(file, os.O_RDONLY|openPlain, 0)
	if err != nil {
		return "", expected, err
	}
	defer f.Close()
	id, err := c.Blobs.PutReader(f)
	if err != nil {
		return "", expected, err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	return id, size, err
}

// walk calls fn for everything below dir, and enters the directories for which it returns true.
func (c *Capture) walk(dir string, fn func(path string, isDir bool) bool) {
	entries, _ := c.View.ReadDir(dir) // what cannot be listed cannot be saved either
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); fn(path, e.IsDir()) && e.IsDir() {
			c.walk(path, fn)
		}
	}
}

// outermost returns dirs without those that lie inside another.
func outermost(dirs []string) []string {
	var kept []string
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !slices.ContainsFunc(kept, func(outer string) bool { return fspath.Within(dir, outer) }) {
			kept = append(kept, dir)
		}
	}
	return kept
}
