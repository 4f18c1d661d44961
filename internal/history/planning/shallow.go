package planning

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/session"
)

// keepShallowEnds leaves the file that says where a repository's history ends, if
// without it git would look for commits that it no longer has.
func (p *Planner) keepShallowEnds() {
	for _, path := range slices.Sorted(maps.Keys(p.routes)) {
		if filepath.Base(path) != gitstate.Shallow || p.ObjectsFollow {
			continue
		}
		dir, found := filepath.Dir(path), p.disk.at(path)
		if found.Type != session.TypeFile || SameContents(found, p.wanted[path]) || !p.keepsItsObjects(dir) {
			continue
		}
		var wanted []byte
		if blob := p.wanted[path].Blob; blob != "" {
			var err error
			wanted, err = p.Blobs.Get(blob)
			p.disk.fail(err)
		}
		whole, err := gitstate.HasHistory(dir, p.Dir, p.plannedValues(dir), wanted)
		p.disk.fail(err)
		if !whole {
			p.leaveAsFound(path)
			p.say(&p.record.Lost, path, "left, because git no longer has the history behind it; "+
				"`git fetch --unshallow` gets what was pushed")
		}
	}
}

// keepsItsObjects reports whether dir is a repository whose objects the plan neither removes nor brings back.
func (p *Planner) keepsItsObjects(dir string) bool {
	objects := filepath.Join(dir, "objects")
	if p.disk.at(objects).Type != session.TypeDir || p.after(filepath.Join(dir, "HEAD")).Type == "" {
		return false
	}
	for path, wanted := range p.wanted {
		if fspath.Within(path, objects) && !SameContents(wanted, p.disk.at(path)) {
			return false
		}
	}
	return true
}

func (p *Planner) plannedValues(dir string) []session.GitValue {
	for _, git := range p.record.Git {
		if git.Dir == p.Name(dir) {
			return git.Values
		}
	}
	return nil
}
