package planning

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/session"
)

// The record does not list what is in a repository that a call made. What is here
// tells the user's work in it from the session's by when it was written.

// clockTick is how far a file's time may lag behind the clock.
const clockTick = 10 * time.Millisecond

// Span is a stretch of time.
type Span struct{ Start, End time.Time }

// Holds reports whether a file with this time may have been written in the span.
func (s Span) Holds(fileTime time.Time) bool {
	return !fileTime.Before(s.Start.Add(-clockTick)) && !fileTime.After(s.End.Add(time.Millisecond))
}

// isOthers reports whether a file's time is after the changes began, and while the session was idle.
func (p *Planner) isOthers(written time.Time) bool {
	if p.Busy == nil || !written.After(p.Since) {
		return false
	}
	return !slices.ContainsFunc(p.Busy(), func(s Span) bool { return s.Holds(written) })
}

// guardWork makes it a conflict if a file that is to go from the git directory dir holds someone else's work.
func (p *Planner) guardWork(dir, path string) {
	found := p.disk.at(path)
	if found.Type == "" || found.Type == session.TypeDir || !p.isOthers(p.disk.infos[path].ModTime()) {
		return
	}
	if r := p.routes[path]; r != nil && SameContents(found, r.moves[0].from) {
		return
	}
	dir = p.innermostGitDir(dir, path)
	name := nameIn(dir, path)
	switch role := gitstate.RoleOf(name); {
	case name == "index":
		for _, staged := range gitstate.StagedAt(dir, p.isOthers) {
			p.gitConflict(dir, strings.ToValidUTF8(staged, "?")+" has been staged since")
		}
	case name == "HEAD" || strings.HasPrefix(name, "refs/"):
		p.gitConflict(dir, name+" has moved since")
	case role == gitstate.Value || role == gitstate.Ordinary:
		p.gitConflict(dir, strings.ToValidUTF8(name, "?")+" has been written since")
	case role == gitstate.Derived && isObject(name):
		p.gitConflict(dir, "someone else has stored commits or files in it")
	}
}

// gitConflict names a conflict once, though several checks may find it.
func (p *Planner) gitConflict(dir, what string) {
	if key := [2]string{dir, what}; !p.gitConflicts[key] {
		p.gitConflicts[key] = true
		p.say(&p.record.Conflicts, dir, what)
	}
}

// innermostGitDir returns that of the worktree or submodule, kept inside dir, that holds path, or else dir.
func (p *Planner) innermostGitDir(dir, path string) string {
	top, _, _ := strings.Cut(nameIn(dir, path), "/")
	if top != "worktrees" && top != "modules" {
		return dir
	}
	inner := dir
	for part := range strings.SplitSeq(nameIn(dir, filepath.Dir(path)), "/") {
		inner = filepath.Join(inner, part)
		if inner != dir && p.disk.at(filepath.Join(inner, "HEAD")).Type == session.TypeFile {
			return p.innermostGitDir(inner, path)
		}
	}
	return dir
}

// nameIn is git's name for a path that is, or lies in, dir.
func nameIn(dir, path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path[len(dir):]), "/")
}

// isObject reports whether a name in a git directory is that of stored contents.
func isObject(name string) bool {
	return strings.Contains("/"+name, "/objects/") && !strings.Contains("/"+name, "/objects/info/")
}

// guardCheckedOut makes it a conflict to delete a branch that a work tree will still be on.
func (p *Planner) guardCheckedOut(common string, values []session.GitValue) {
	deleted := map[string]bool{}
	for _, value := range values {
		deleted[value.Name] = value.After == ""
	}
	for _, own := range append([]string{common}, p.disk.children(filepath.Join(common, "worktrees"))...) {
		branch, onBranch := strings.CutPrefix(p.headAfter(own), "ref: ")
		if !onBranch || !deleted[branch] || p.wasUnborn(common, own, branch) {
			continue
		}
		what := branch + " has been checked out since"
		if dotGit, err := os.ReadFile(filepath.Join(own, "gitdir")); err == nil {
			what += ", in " + strings.ToValidUTF8(filepath.Dir(strings.TrimSpace(string(dotGit))), "?")
		}
		p.gitConflict(common, what)
	}
}

// headAfter returns the value that a git directory's HEAD is to have, or "" if the plan removes or replaces its file.
func (p *Planner) headAfter(dir string) string {
	head := filepath.Join(dir, "HEAD")
	if p.after(head).Type != session.TypeFile || !Same(p.after(head), p.disk.at(head)) {
		return ""
	}
	if repo := p.repos[dir]; repo != nil && repo.values["HEAD"].Name != "" {
		return repo.values["HEAD"].After
	}
	data, _ := os.ReadFile(head) // it has just been hashed
	return strings.TrimSpace(string(data))
}

// wasUnborn reports whether a work tree was on a branch before that had a commit.
func (p *Planner) wasUnborn(common, own, branch string) bool {
	if born, known := gitstate.BornCheckedOut(common, own, branch); known {
		return born
	}
	return !p.isOthers(time.Unix(0, p.disk.at(filepath.Join(own, "HEAD")).ModTime))
}
