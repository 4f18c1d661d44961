package planning

import (
	"path/filepath"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/store/blob"
)

// Tree is a workspace and the store of its saved contents.
type Tree struct {
	Dir   string
	Blobs *blob.Store
	// Moved is set for a copy, and leads from real directories to theirs. An
	// absolute path outside them is then left out.
	Moved [][2]string
	// Renamed leads from where the project was, when it was recorded, to where it is.
	Renamed [][2]string
}

// Relocate returns where an absolute path lies once directories have moved, if it is in one of them.
func Relocate(moved [][2]string, path string) (string, bool) {
	for _, pair := range moved {
		if fspath.Within(path, pair[0]) {
			return pair[1] + path[len(pair[0]):], true
		}
	}
	return path, false
}

// Abs returns the place of a recorded path.
func (t Tree) Abs(name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		name, _ = Relocate(t.Renamed, filepath.Clean(name))
		name, _ = Relocate(t.Moved, name)
		return name
	}
	return filepath.Join(t.Dir, name)
}

// Name writes a path as a record does.
func (t Tree) Name(path string) string {
	if rel, err := filepath.Rel(t.Dir, path); err == nil && filepath.IsLocal(rel) {
		path = rel
	}
	return filepath.ToSlash(path)
}

func (t Tree) covers(name string) bool {
	name = filepath.FromSlash(name)
	_, moved := Relocate(t.Moved, filepath.Clean(name))
	return filepath.IsLocal(name) || filepath.IsAbs(name) && (moved || t.Moved == nil)
}
