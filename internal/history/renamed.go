package history

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// TreeOf returns the tree in which a session's recorded paths lie, now that its launch directory is dir.
func TreeOf(home *store.Home, header session.Header, dir string) planning.Tree {
	tree := planning.Tree{Dir: dir, Blobs: home.Blobs}
	// What was renamed may be a directory above the launch directory, which also holds the repository.
	was, now := header.Dir, dir
	for was != now && filepath.Base(was) == filepath.Base(now) && isGone(filepath.Dir(was)) {
		was = filepath.Dir(was)
		now = filepath.Dir(now)
	}
	if was != now && isGone(was) {
		tree.Renamed = [][2]string{{was, now}}
	}
	return tree
}

func isGone(dir string) bool {
	_, err := os.Lstat(dir)
	return os.IsNotExist(err)
}

// CouldBeIn reports whether dir may be a session's project under a new name: it
// shows a trace of the session's changes, or the session changed no file.
func CouldBeIn(log *session.Log, dir string) bool {
	h := ReadChanges(log)
	isLeft := map[string]bool{} // by path; false for a file that was deleted
	changedGit := false
	for _, changes := range h.writtenToWorkspace() {
		changedGit = changedGit || touchesGit(changes)
		for _, file := range changes.Files {
			if shown(file) && filepath.IsLocal(file.Path) {
				isLeft[file.Path] = file.After.Type != ""
			}
		}
	}
	var left, deletedFrom []string
	for name, stays := range isLeft {
		if stays {
			left = append(left, name)
		} else {
			deletedFrom = append(deletedFrom, path.Dir(name))
		}
	}
	isHere := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil && name != "."
	}
	switch {
	case len(left) > 0:
		return slices.ContainsFunc(left, isHere)
	case len(deletedFrom) > 0:
		return slices.ContainsFunc(deletedFrom, isHere) || h.lastChanged(dir)
	case changedGit:
		_, inRepository := gitstate.Find(dir)
		return inRepository || h.lastChanged(dir)
	}
	return true
}

// writtenToWorkspace returns what calls and restores did to the real tree, the earliest first.
func (h *History) writtenToWorkspace() (records []session.Changes) {
	byEntry := map[int]session.Changes{}
	for _, r := range h.Restores {
		byEntry[r.Entry] = r.Changes
	}
	if !h.Log.Header.DryRun {
		for _, changes := range h.Changes {
			byEntry[changes.Entry] = changes.Changes
		}
	}
	for _, entry := range slices.Sorted(maps.Keys(byEntry)) {
		records = append(records, byEntry[entry])
	}
	return records
}

// lastChanged reports whether dir's entries last changed while the session was at work. A
// directory keeps that time when it is renamed, and it is the only trace that a deletion leaves.
func (h *History) lastChanged(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && slices.ContainsFunc(h.busy(), func(s planning.Span) bool { return s.Holds(info.ModTime()) })
}
