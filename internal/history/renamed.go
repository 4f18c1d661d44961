package history

import (
	"os"
	"path/filepath"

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
// holds one of the files that the session left, or the session left none.
func CouldBeIn(log *session.Log, dir string) bool {
	real, _ := ReadChanges(log).InEffect()
	leftAny := false
	for _, file := range net(real) {
		if file.After.Type == "" || !filepath.IsLocal(file.Path) {
			continue
		}
		leftAny = true
		if _, err := os.Lstat(filepath.Join(dir, file.Path)); err == nil {
			return true
		}
	}
	return !leftAny
}
