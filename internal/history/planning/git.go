package planning

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/session"
)

// repository is the values to move in one git directory: Before is the value
// that is expected there, and After the one wanted.
type repository struct {
	values map[string]session.GitValue
	// conflicts are those that the records show by themselves.
	conflicts []string
	// comesBack is set if the plan first puts back the files that hold the values.
	comesBack bool
}

func (p *Planner) addGit(git session.GitChange, back bool) {
	dir, values := p.Abs(git.Dir), git.Values
	if back {
		values = gitstate.Invert(values)
		slices.Reverse(values) // a value may be listed twice
		for _, ref := range git.Pushed {
			p.Leave("the push to " + strings.TrimPrefix(ref, "refs/remotes/") + " is not undone")
		}
	}
	if git.Created {
		if back {
			p.undoCreation(dir, values)
		}
		return
	}
	repo := p.repos[dir]
	if repo == nil {
		repo = &repository{values: map[string]session.GitValue{}}
		p.repos[dir] = repo
	}
	for _, value := range values {
		if back && p.leavesAlone(dir, value.Name+" is ", value.Doubt) {
			continue
		}
		if back && isShared(value.Doubt) {
			repo.conflicts = append(repo.conflicts, value.Name+" is "+sharedChange)
		}
		p.addValue(dir, repo, value)
	}
}

// addValue joins a value's move to the one that comes before it in the plan.
func (p *Planner) addValue(dir string, repo *repository, value session.GitValue) {
	earlier, ok := repo.values[value.Name]
	if ok {
		joined, conflicts := gitstate.Join(dir, earlier, value, p.Blobs)
		repo.conflicts = append(repo.conflicts, conflicts...)
		value = joined
	}
	repo.values[value.Name] = value
}

// undoCreation removes a repository, unless it may be the user's. doubted are its values that have a doubt.
func (p *Planner) undoCreation(dir string, doubted []session.GitValue) {
	for _, value := range doubted {
		if p.leavesAlone(dir, "", value.Doubt) {
			return
		}
		if isShared(value.Doubt) {
			p.say(&p.record.Conflicts, dir, value.Name+" is "+sharedChange)
		}
	}
	p.removeRepository(dir)
}

// removeRepository replaces all that was planned in dir with its removal, file
// by file, which keeps a copy of each.
func (p *Planner) removeRepository(dir string) {
	p.removedRepos = append(p.removedRepos, dir)
	p.disk.walk(dir, func(path string, _ session.State) { p.guardWork(dir, path) })
	maps.DeleteFunc(p.routes, func(path string, _ *route) bool { return fspath.Within(path, dir) })
	maps.DeleteFunc(p.repos, func(path string, _ *repository) bool { return fspath.Within(path, dir) })
	p.disk.walk(dir, func(path string, state session.State) { p.route(path).add(move{from: state}) })
}

// dropRemovedRepositories takes along what git has written since in a repository that is to go.
func (p *Planner) dropRemovedRepositories() {
	for _, head := range slices.Sorted(maps.Keys(p.routes)) {
		dir, r := filepath.Dir(head), p.routes[head]
		if r == nil || filepath.Base(head) != "HEAD" || filepath.Base(dir) != ".git" || p.goal(head).Type != "" {
			continue
		}
		p.disk.walk(filepath.Join(dir, "refs"), func(path string, found session.State) {
			name := nameIn(dir, path)
			moved := p.repos[dir] != nil && p.repos[dir].values[name].Name != ""
			asRecorded := p.routes[path] != nil && SameContents(found, p.routes[path].moves[0].from)
			if found.Type != session.TypeDir && !moved && !asRecorded {
				p.gitConflict(dir, name+" has moved since")
			}
		})
		p.removeRepository(dir)
	}
}

// GuardRepository makes it a conflict if a ref in a git directory was written after a time.
func (p *Planner) GuardRepository(name string, known time.Time) {
	dir := p.Abs(name)
	p.disk.walk(filepath.Join(dir, "refs"), func(path string, state session.State) {
		if state.Type == session.TypeFile && state.ModTime > known.Add(time.Millisecond).UnixNano() {
			p.gitConflict(dir, nameIn(dir, path)+" has moved since")
		}
	})
}

// Repository plans a whole git directory from its files, in place of what was planned in it.
func (p *Planner) Repository(name string, files []session.Change) {
	dir := p.Abs(name)
	maps.DeleteFunc(p.routes, func(path string, _ *route) bool { return fspath.Within(path, dir) })
	maps.DeleteFunc(p.repos, func(path string, _ *repository) bool { return fspath.Within(path, dir) })
	p.Do(session.Changes{Files: files})
}

// Snapshot stores the files in source, and returns the changes that create them at name.
func (t Tree) Snapshot(source, name string) ([]session.Change, error) {
	var files []session.Change
	d := newDisk()
	d.walk(source, func(path string, state session.State) {
		if state.Type == session.TypeFile {
			var err error
			state.Blob, err = t.Blobs.PutFile(path)
			d.fail(err)
		}
		if state.Type != TypeOther {
			files = append(files, session.Change{Path: name + filepath.ToSlash(path[len(source):]), After: state})
		}
	})
	d.close()
	return files, d.err
}

func (p *Planner) planGit() {
	for _, dir := range slices.Sorted(maps.Keys(p.repos)) {
		repo, head := p.repos[dir], filepath.Join(dir, "HEAD")
		var values []session.GitValue
		for _, name := range slices.Sorted(maps.Keys(repo.values)) {
			values = append(values, repo.values[name])
		}
		switch {
		case len(values) == 0:
			continue
		case p.after(head).Type == "" || p.linked(dir, values):
			if p.routes[head] == nil {
				p.say(&p.record.Skipped, dir, "git's state is left, because the repository is no longer there")
			}
			continue
		case repo.comesBack || p.routes[dir] != nil || !Same(p.after(head), p.disk.at(head)):
			// The plan itself brings the repository back, so what is on the disk says nothing.
		default:
			plan, err := gitstate.Plan(dir, gitstate.Invert(values), p.Blobs)
			if err != nil {
				why := "its state is left: " + err.Error()
				if errors.Is(err, fs.ErrNotExist) {
					why = "its state is left, because a stored copy is missing"
				}
				p.say(&p.record.Conflicts, dir, why)
				p.say(&p.record.Lost, dir, why)
				continue
			}
			for _, conflict := range plan.Conflicts {
				p.say(&p.record.Conflicts, dir, conflict)
			}
			p.leaveDangling(dir, plan)
			values = plan.Values
			p.guardCheckedOut(dir, values)
		}
		for _, conflict := range repo.conflicts {
			p.say(&p.record.Conflicts, dir, conflict)
		}
		for i, value := range values {
			values[i].Doubt = ""
			if repo.values[value.Name].Doubt == session.DoubtUnwatched {
				values[i].Doubt = session.DoubtUnwatched
			}
		}
		if len(values) > 0 {
			p.record.Git = append(p.record.Git, session.GitChange{Dir: p.Name(dir), Values: values})
		}
	}
}

// leaveDangling names, and takes out of a plan, the values whose objects git has pruned.
func (p *Planner) leaveDangling(dir string, plan *gitstate.Restoration) {
	if p.ObjectsFollow || p.bringsBackObjects(dir) {
		return
	}
	for _, name := range plan.DropDangling(dir, p.Dir) {
		p.say(&p.record.Lost, dir, name+" is left as it is, because git has pruned the commits or files that it named")
	}
}

// linked reports whether a value would be written through a link.
func (p *Planner) linked(dir string, values []session.GitValue) bool {
	for _, value := range values {
		for path := filepath.Dir(filepath.Join(dir, value.Name)); fspath.Within(path, dir); path = filepath.Dir(path) {
			if p.after(path).Type == session.TypeSymlink {
				return true
			}
		}
	}
	return false
}
