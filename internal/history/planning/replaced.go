package planning

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/session"
)

// A call that deletes a repository is recorded file by file. If later calls made a new one
// in what was left of it, they are recorded by value. Values are written after files, so
// taking those back would damage the repository that has just come back.

// makeWayForRepositories turns the values planned so far into files, where a record to be undone has those files.
func (p *Planner) makeWayForRepositories(files []session.Change) {
	for _, dir := range slices.Sorted(maps.Keys(p.repos)) {
		left := map[string]session.State{} // what the record left, by git's name
		holdsValues := false
		for _, file := range files {
			path := p.Abs(file.Path)
			if !fspath.Within(path, dir) || isOfDirectory(file) {
				continue
			}
			name := nameIn(dir, path)
			if role := gitstate.RoleOf(name); role != gitstate.Ordinary {
				left[name] = file.After
				holdsValues = holdsValues || role == gitstate.Value
			}
		}
		if holdsValues {
			p.makeWay(dir, left)
		}
	}
}

func (p *Planner) makeWay(dir string, left map[string]session.State) {
	repo := p.repos[dir]
	repo.comesBack = true
	_, packedComeBack := left[gitstate.PackedRefs]
	var replaced []session.GitValue
	for _, name := range slices.Sorted(maps.Keys(repo.values)) {
		value := repo.values[name]
		if _, recorded := left[name]; !recorded {
			if value.After != "" || !packedComeBack {
				continue
			}
			// Deleting the ref by value would take it out of the packed refs that come back.
			left[name] = session.State{}
			if _, recorded := left["logs/"+name]; !recorded {
				left["logs/"+name] = session.State{}
			}
		}
		replaced = append(replaced, value)
		delete(repo.values, name)
	}
	p.guardValues(dir, replaced)
	for _, name := range slices.Sorted(maps.Keys(left)) {
		path := filepath.Join(dir, name)
		if p.routes[path] == nil && fspath.Within(path, dir) {
			p.guardWork(dir, path)
			p.route(path).add(move{from: p.disk.at(path), to: left[name]})
		}
	}
}

// guardValues names the conflicts of values that are to be replaced along with their files.
func (p *Planner) guardValues(dir string, values []session.GitValue) {
	conflicts := p.repos[dir].conflicts
	p.repos[dir].conflicts = nil
	if plan, err := gitstate.Plan(dir, gitstate.Invert(values), p.Blobs); err == nil { // else guardWork still looks
		conflicts = append(conflicts, plan.Conflicts...)
	}
	for _, conflict := range conflicts {
		p.gitConflict(dir, conflict)
	}
}
