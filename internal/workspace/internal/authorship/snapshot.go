package authorship

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/workspace/internal/filestat"
	"github.com/belay/belay/session"
)

// Snapshots are in memory. A file past these limits is known by its size and time alone.
const (
	largestSnapshot   = 4 << 20
	mostSnapshotBytes = 64 << 20
)

// Snapshot is what was at a path at one moment. It never changes.
type Snapshot struct {
	Info   filestat.Info
	Target string // of a symlink
	Data   []byte // a file's contents, or nil if they were not kept
}

// Take returns what is at path now.
func Take(path string, withContents bool) *Snapshot {
	return takeSnapshot(path, withContents, realDirectories{})
}

func takeSnapshot(path string, withContents bool, realDirs realDirectories) *Snapshot {
	info, _ := filestat.Lstat(path) // what cannot be seen counts as nothing
	if info.Type == "" || !realDirs.has(filepath.Dir(path)) {
		return &Snapshot{}
	}
	s := &Snapshot{Info: info}
	switch {
	case info.Type == session.TypeSymlink:
		s.Target, _ = os.Readlink(path)
	case info.Type == session.TypeFile && withContents && info.Size <= largestSnapshot:
		s.Data = filestat.ReadExactly(path, info.Size)
	}
	return s
}

// realDirectories remembers which directories are reached through no symlink.
// Below one that has become a symlink there is nothing.
type realDirectories map[string]bool

func (known realDirectories) has(dir string) bool {
	isReal, ok := known[dir]
	if !ok {
		resolved, _ := filepath.EvalSymlinks(dir)
		isReal = resolved == dir
		known[dir] = isReal
	}
	return isReal
}

func (s *Snapshot) hasOtherNames() bool { return s.Info.Type == session.TypeFile && s.Info.Links > 1 }

// matches reports whether path still holds what s does. A new time alone is no
// change: the calls that set times are not held.
func (s *Snapshot) matches(path string) bool {
	if info, _ := filestat.Lstat(path); info == s.Info {
		return true
	}
	now := Take(path, s.Data != nil)
	if now.Info.Type != s.Info.Type || now.Target != s.Target {
		return false
	}
	if s.Info.Type != session.TypeFile || now.hasOtherNames() {
		return true
	}
	return now.Info.Mode == s.Info.Mode && now.Info.Size == s.Info.Size && bytes.Equal(now.Data, s.Data)
}

// shows reports whether s was taken after a change whose event has only now come.
func (s *Snapshot) shows(kind eventKind, path string) bool {
	switch kind {
	case created:
		return s.Info.Type != ""
	case movedHere:
		now, _ := filestat.Lstat(path)
		return now.Type != "" && now.Inode == s.Info.Inode && now.ModTime == s.Info.ModTime
	}
	return s.Info.Type == ""
}
