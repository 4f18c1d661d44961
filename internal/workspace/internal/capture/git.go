package capture

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/session"
)

// outerGitDir returns the outermost git directory that is or holds path, or "".
func (c *Capture) outerGitDir(path string) string {
	const dotGit = separator + ".git" + separator
	for _, dir := range c.GitDirs {
		if fspath.Within(path, dir) {
			return dir
		}
	}
	root := c.rootOf(path)
	if i := strings.Index(path[len(root):]+separator, dotGit); i >= 0 {
		return path[:len(root)+i+len(dotGit)-1]
	}
	return ""
}

// innerGitDir returns the git directory of the worktree or submodule, kept
// inside dir, that is or holds path, or "".
func innerGitDir(dir, path string, hasHead func(dir string) bool) string {
	parts := strings.Split(nameIn(dir, path), "/")
	if parts[0] != "worktrees" && parts[0] != "modules" {
		return ""
	}
	inner := filepath.Join(dir, parts[0])
	for _, part := range parts[1:] {
		if inner = filepath.Join(inner, part); hasHead(inner) {
			return inner
		}
	}
	return ""
}

func nameIn(dir, path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path[len(dir):], separator))
}

// role returns how path is recorded; outside git directories all is ordinary.
func (c *Capture) role(path string, hasHead func(dir string) bool) gitstate.Role {
	role := gitstate.Ordinary
	for dir := c.outerGitDir(path); dir != ""; dir = innerGitDir(dir, path, hasHead) {
		role = gitstate.RoleOf(nameIn(dir, path))
	}
	return role
}

// repository is one git directory that a call touched.
type repository struct {
	dir     string
	created bool
	gone    bool // deleted or replaced, so its files are recorded one by one
	values  []string
	pushed  []string
}

// repositories turns the entries inside git directories into changes by value.
type repositories struct {
	*comparison
	known map[string]*repository
	order []*repository
}

func (r *repositories) get(dir string) *repository {
	if repo := r.known[dir]; repo != nil {
		return repo
	}
	e := r.batch.entries[dir]
	head, _ := r.now(filepath.Join(dir, "HEAD"))
	repo := &repository{dir: dir, gone: head.Type == "" || e != nil && e.removed && e.before.Type != ""}
	repo.created = !repo.gone && e != nil && e.before.Type == ""
	if r.known == nil {
		r.known = map[string]*repository{}
	}
	r.known[dir], r.order = repo, append(r.order, repo)
	if old := r.batch.entries[filepath.Join(dir, "HEAD")]; repo.gone && old != nil && old.before.Type != "" && r.mechanism == Scan {
		r.batch.skip(r.name(dir) + " cannot be put back whole: a scan does not copy git's objects")
	}
	return repo
}

// take reports whether e is dealt with here, and so is no ordinary change.
func (r *repositories) take(e *entry) bool {
	var repo *repository
	for dir := r.outerGitDir(e.path); dir != ""; dir = innerGitDir(dir, e.path, r.hasHead) {
		if repo = r.get(dir); repo.created || repo.gone {
			return repo.created
		}
	}
	if repo == nil {
		return false
	}
	name := nameIn(repo.dir, e.path)
	switch gitstate.RoleOf(name) {
	case gitstate.Ordinary:
		return false
	case gitstate.Value:
		repo.values = append(repo.values, name)
	case gitstate.RemoteLog:
		if log, _ := r.View.ReadFile(e.path); int64(len(log)) > e.before.Size && gitstate.Pushed(log) {
			repo.pushed = append(repo.pushed, strings.TrimPrefix(name, "logs/"))
		}
	}
	return true
}

func (r *repositories) hasHead(dir string) bool {
	head := filepath.Join(dir, "HEAD")
	now, _ := r.now(head)
	return now.Type != "" || r.batch.entries[head] != nil
}

func (r *repositories) changes() []session.GitChange {
	var changes []session.GitChange
	for _, repo := range r.order {
		after := func(name string) []byte {
			data, _ := r.View.ReadFile(filepath.Join(repo.dir, name))
			return data
		}
		var lost error
		before := func(name string) []byte {
			e := r.batch.entries[filepath.Join(repo.dir, name)]
			if e == nil {
				return after(name)
			}
			data, err := r.earlier(e)
			lost = errors.Join(lost, err)
			return data
		}
		values, err := gitstate.Compare(repo.values, before, after, r.Blobs)
		if err = errors.Join(err, lost); err != nil {
			values = nil // a missing copy must not read as a ref that was new
			r.batch.skip("git's state in " + r.name(repo.dir) + " cannot be put back: " + err.Error())
		}
		if repo.created || len(values)+len(repo.pushed) > 0 {
			changes = append(changes, session.GitChange{Dir: r.name(repo.dir), Created: repo.created, Values: values, Pushed: repo.pushed})
		}
	}
	return changes
}

// earlier returns the contents that e's file had.
func (c *Capture) earlier(e *entry) ([]byte, error) {
	switch {
	case e.before.Type != session.TypeFile:
		return nil, nil
	case e.data != nil:
		return e.data, nil
	case e.link != "":
		return os.ReadFile(e.link)
	case e.before.Blob == "":
		return nil, errors.New(e.before.Skipped)
	}
	return c.Blobs.Get(e.before.Blob)
}
