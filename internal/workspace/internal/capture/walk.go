package capture

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/git/ignore"
	"github.com/belay/belay/session"
)

// What one pass may spend on copies. Files past it are known by size and time only.
const (
	copyBytes = 2 << 30
	copyTime  = 15 * time.Second
)

// node is the scanner's cache of one path.
type node struct {
	name     string
	meta     meta
	state    session.State
	racy     bool // it was read so soon after a change that another could leave the same meta
	leftOut  string
	children []*node // sorted by name
}

type difference struct {
	path          string
	before, after session.State
}

type leftOutTree struct {
	why     string
	changed bool
}

// pass is one parallel walk that brings the cache up to date.
type pass struct {
	*Capture
	started time.Time
	copied  atomic.Int64
	slots   chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex
	found   []difference
	leftOut map[string]leftOutTree
	gone    map[identity]goneTree // left-out trees that are no longer where they were
}

func newPass(c *Capture) *pass {
	return &pass{
		Capture: c, started: time.Now(), slots: make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
		leftOut: map[string]leftOutTree{}, gone: map[identity]goneTree{},
	}
}

func (p *pass) root(path string, n *node) {
	m, _ := p.lstat(path)
	p.visit(path, n, m)
}

// racy allows for the kernel's clock tick, and for file systems that keep whole seconds.
func (p *pass) racy(m meta) bool {
	tick := 20 * time.Millisecond
	if m.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return m.ctime > p.started.Add(-tick).UnixNano()
}

func (p *pass) visit(path string, n *node, m meta) {
	changed := m != n.meta
	stale := changed || n.racy
	if stale {
		if m.kind == session.TypeDir && n.meta.kind != session.TypeDir {
			n.leftOut = p.reasonToLeaveOut(path)
		} else if m.kind != session.TypeDir && n.meta.kind == session.TypeDir && n.leftOut != "" {
			p.noteGone(path, n)
		}
		p.set(path, n, p.read(path, m))
		n.meta, n.racy = m, p.racy(m)
	}
	switch {
	case m.kind != session.TypeDir:
		for _, child := range n.children {
			p.visit(filepath.Join(path, child.name), child, meta{})
		}
		n.children = nil
	case n.leftOut != "":
		p.leaveOut(path, leftOutTree{n.leftOut, changed})
	default:
		select {
		case p.slots <- struct{}{}:
			p.workers.Go(func() {
				p.enter(path, n, stale)
				<-p.slots
			})
		default:
			p.enter(path, n, stale)
		}
	}
}

func (p *pass) leaveOut(path string, tree leftOutTree) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leftOut[path] = tree
}

func (p *pass) reasonToLeaveOut(dir string) string {
	root := p.rootOf(dir)
	if dir != root && bulky(filepath.Base(dir)) && ignore.NewTree(root, p.View.ReadFile).Ignored(dir, true) {
		return "it holds dependencies or build output"
	}
	return ""
}

func (p *pass) read(path string, m meta) session.State {
	state := p.describe(path, m)
	if m.kind == session.TypeFile && m.size <= p.MaxFileSize && p.outerGitDir(path) == "" &&
		(p.copied.Add(m.size) > copyBytes || time.Since(p.started) > copyTime) {
		state.Skipped = "the workspace is too large for a scan to copy all of it"
		return state
	}
	return p.keep(state, p.View.Real(path))
}

func (p *pass) set(path string, n *node, state session.State) {
	if !same(state, n.state) {
		p.mu.Lock()
		p.found = append(p.found, difference{path, n.state, state})
		p.mu.Unlock()
	}
	n.state = state
}

// enter visits a directory's entries, listing it again only if it has changed.
func (p *pass) enter(path string, n *node, relist bool) {
	dir, err := openDirectory(p.View.Real(path))
	if err == nil {
		defer dir.close()
		if relist {
			err = p.list(path, n)
		}
	}
	if err != nil {
		if n.racy = true; errors.Is(err, fs.ErrPermission) {
			p.leaveOut(path, leftOutTree{why: "it cannot be read"})
		}
		return
	}
	for _, child := range n.children {
		var m meta
		if p.View == nil {
			m, err = dir.lstat(child.name)
		} else {
			m, err = p.lstat(filepath.Join(path, child.name))
		}
		if errors.Is(err, fs.ErrPermission) {
			p.leaveOut(path, leftOutTree{why: "it cannot be read"})
		} else if m != child.meta || child.racy || m.kind == session.TypeDir {
			p.visit(filepath.Join(path, child.name), child, m)
		}
	}
	if relist {
		n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.meta.kind == "" })
	}
}

// list brings n's children in line with the directory's names.
func (p *pass) list(path string, n *node) error {
	entries, err := p.View.ReadDir(path)
	if err != nil {
		return err
	}
	children, old := make([]*node, 0, len(entries)), n.children
	forgetUpTo := func(name string) {
		// Looking a name up is not enough to see that it has gone: another case of it may be there.
		for ; len(old) > 0 && (name == "" || old[0].name < name); old = old[1:] {
			p.visit(filepath.Join(path, old[0].name), old[0], meta{})
		}
	}
	for _, e := range entries {
		if forgetUpTo(e.Name()); len(old) > 0 && old[0].name == e.Name() {
			children, old = append(children, old[0]), old[1:]
		} else if p.scanned(filepath.Join(path, e.Name())) {
			children = append(children, &node{name: e.Name()})
		}
	}
	forgetUpTo("")
	n.children = children
	return nil
}

func (p *pass) scanned(path string) bool {
	if p.rootOf(path) == "" {
		return false
	}
	hasHead := func(dir string) bool {
		_, err := os.Lstat(p.View.Real(filepath.Join(dir, "HEAD")))
		return err == nil
	}
	if p.role(path, hasHead) <= gitstate.RemoteLog {
		return true
	}
	// These lead to the logs that matter.
	name := filepath.ToSlash(path)
	return strings.HasSuffix(name, "/logs") || strings.HasSuffix(name, "/logs/refs") || strings.HasSuffix(name, "/logs/refs/remotes")
}
