package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/git/gitstate"
)

// indexes remembers what each repository tracks, until its index changes.
type indexes struct {
	mu    sync.Mutex
	known map[string]index
}

type index struct {
	file  fs.FileInfo
	paths map[string]bool
}

// tracked returns the files that the repository around dir tracks, and the directories that hold them.
func (x *indexes) tracked(s *Sandbox, dir string) map[string]bool {
	repo, ok := gitstate.Find(dir)
	if !ok {
		return nil
	}
	file, err := os.Stat(s.View.Real(filepath.Join(repo.Dir, "index")))
	if err != nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	known := x.known[repo.Dir]
	if known.file == nil || !os.SameFile(known.file, file) || !known.file.ModTime().Equal(file.ModTime()) ||
		known.file.Size() != file.Size() {
		if x.known == nil {
			x.known = map[string]index{}
		}
		known = index{file, repo.Tracked(s.View.ReadFile)}
		x.known[repo.Dir] = known
	}
	return known.paths
}
