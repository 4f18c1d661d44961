package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/workspace/internal/intercept"
)

const (
	// kept bounds what a Guard remembers of a command that is refused over and over.
	kept     = 50
	longLine = 1024
)

// Guard follows one command. It refuses what the plan forbids and a back end
// cannot stop, and explains what was refused, by it or by the back end.
type Guard struct {
	plan    *Plan
	mounted bool // the back end keeps writes inside the writable paths, with its own error

	mu         sync.Mutex
	refused    []refusal
	complaints []string // lines of output that read like a refusal
	read       int      // bytes of output
	unread     []byte
	audited    atomic.Bool
}

type refusal struct {
	path, why string
	certain   bool // it is reported even if the command did not complain
}

// Guard returns a Guard for a command that runs under p.
func (b *Backend) Guard(p *Plan) *Guard { return &Guard{plan: p, mounted: b.Name == Bubblewrap} }

// Protect closes the paths that were writable only because an Audit would check
// them. It is for a command's survivors.
func (g *Guard) Protect() { g.audited.Store(true) }

// Allow reports whether the command may do e.
func (g *Guard) Allow(e intercept.Event) bool {
	p := g.plan
	switch e.Op {
	case intercept.Lost:
		return true
	case intercept.Dial:
		return p.network || g.refuse(refusal{"", p.noNetwork(), true})
	case intercept.Read, intercept.Connect:
		return g.mayRead(e.Path)
	case intercept.Link:
		// The new name would be a way to write the file.
		return (p.ruleFor(e.Path).access < protected || g.mayWrite(e.Path)) && g.mayCreate(e.To)
	case intercept.Create:
		return g.mayCreate(e.Path)
	case intercept.Rename, intercept.Move, intercept.Exchange:
		return g.mayWrite(e.Path) && g.mayWrite(e.To) && g.mayMove(e.Path, e.To) && g.mayMove(e.To, e.Path)
	case intercept.Remove:
		if _, forbidden := p.forbidsWrite(e.Path); !forbidden || !exists(p.sandbox.View.Real(e.Path)) {
			return true // `rm -f` must see that there is nothing
		}
	}
	return g.mayWrite(e.Path)
}

func (g *Guard) mayRead(path string) bool {
	p := g.plan
	r := p.ruleFor(path)
	if p.overflow && !r.access.hidden() && p.isDenied(path) {
		r.access = denied
	}
	return !r.access.hidden() || g.refuse(refusal{path, p.explain(path, r.access), r.access != private})
}

// mayCreate lets `mkdir -p` learn that a directory is there already.
func (g *Guard) mayCreate(path string) bool {
	if _, forbidden := g.plan.forbidsWrite(path); !forbidden || exists(g.plan.sandbox.View.Real(path)) {
		return true
	}
	return g.mayWrite(path)
}

func (g *Guard) mayWrite(path string) bool {
	a, forbidden := g.plan.forbidsWrite(path)
	if g.audited.Load() && slices.ContainsFunc(slices.Concat(g.plan.configs, g.plan.settings), func(dir string) bool { return fspath.Within(path, dir) }) {
		a, forbidden = protected, true
	}
	if !forbidden {
		return true
	}
	if g.mounted && a < writable && buildingSandbox(path) {
		return true
	}
	g.refuse(refusal{path, g.plan.explain(path, a), a >= protected})
	return g.mounted && a < writable
}

// buildingSandbox reports whether path is one of bubblewrap's own, from before the command starts.
func buildingSandbox(path string) bool {
	return path == "/tmp/newroot" || path == "/tmp/oldroot" || fspath.Within(path, "/newroot")
}

// mayMove refuses to carry a directory off with something guarded in it, or to put one in its place.
func (g *Guard) mayMove(dir, to string) bool {
	p := g.plan
	for _, r := range p.rules {
		if r.access < protected || !fspath.Within(r.path, dir) {
			continue
		}
		moved := to + r.path[len(dir):]
		if r.access == denied && (p.isDenied(moved) || p.isDenied(filepath.Join(moved, anyName))) {
			continue
		}
		if exists(p.sandbox.View.Real(r.path)) || exists(p.sandbox.View.Real(moved)) {
			return g.refuse(refusal{dir, p.explain(r.path, r.access), true})
		}
	}
	return true
}

func (g *Guard) refuse(r refusal) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.refused, r) {
		g.refused = append(g.refused[max(0, len(g.refused)-kept):], r)
	}
	return false
}

// forbidsWrite reports whether path is not to be written, and under which access.
func (p *Plan) forbidsWrite(path string) (access, bool) {
	r := p.ruleFor(path)
	switch {
	case r.access == writable:
		return r.access, false
	case r.access == protected && filepath.Base(r.path) == "hooks":
		// `git init` makes the directory, and samples that never run.
		fresh := !exists(r.path) || slices.Contains(p.configs, filepath.Join(filepath.Dir(r.path), "config")) && !p.gitOnly
		sample := filepath.Dir(path) == r.path && strings.HasSuffix(path, ".sample")
		return r.access, !sample && (path != r.path || !fresh)
	case r.access < writable:
		// Devices and processes are the back end's business.
		return r.access, !fspath.Within(path, "/dev") && !fspath.Within(path, "/proc")
	}
	return r.access, true
}

// Guarded reports whether path must come through the command unchanged.
func (p *Plan) Guarded(path string) bool {
	_, forbidden := p.forbidsWrite(path)
	return forbidden
}
