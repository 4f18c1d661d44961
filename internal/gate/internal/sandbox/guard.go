package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/gate/internal/capture"
	"github.com/belay/belay/internal/gate/internal/intercept"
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
	if g.audited.Load() && slices.ContainsFunc(slices.Concat(g.plan.configs, g.plan.settings), func(dir string) bool { return capture.Within(path, dir) }) {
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
	return path == "/tmp/newroot" || path == "/tmp/oldroot" || capture.Within(path, "/newroot")
}

// mayMove refuses to carry a directory off with something guarded in it, or to put one in its place.
func (g *Guard) mayMove(dir, to string) bool {
	p := g.plan
	for _, r := range p.rules {
		if r.access < protected || !capture.Within(r.path, dir) {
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
		return r.access, !capture.Within(path, "/dev") && !capture.Within(path, "/proc")
	}
	return r.access, true
}

// Guarded reports whether path must come through the command unchanged.
func (p *Plan) Guarded(path string) bool {
	_, forbidden := p.forbidsWrite(path)
	return forbidden
}

func (p *Plan) explain(path string, a access) string {
	switch {
	case a == socket:
		return fmt.Sprintf("the sandbox keeps the socket %s out of reach; list it under [sandbox] sockets, %s", path, p.wayOut())
	case a == private:
		return fmt.Sprintf("the sandbox hides %s: Belay's home is closed to commands", path)
	case a == denied:
		return fmt.Sprintf("the sandbox hides %s: a Read rule under [permission] deny covers it", path)
	case a == protected && filepath.Base(path) == "config":
		return fmt.Sprintf("the sandbox protects %s; only a line made of git commands alone may change it", path)
	case a == protected:
		return fmt.Sprintf("the sandbox protects %s; change it with a file tool, %s", path, p.wayOut())
	case p.readOnly():
		return fmt.Sprintf("the sandbox refused a write to %s: the read-only profile writes only to the temp directory (see --sandbox)", path)
	}
	return fmt.Sprintf("the sandbox refused a write to %s; list its directory under [sandbox] writable or --add-dir, %s", path, p.wayOut())
}

// wayOut says how the command could be run outside the sandbox.
func (p *Plan) wayOut() string {
	if p.Terminal {
		return "or run it with --sandbox off"
	}
	return `or run it with sandbox_permissions "require_escalated"`
}

func (p *Plan) noNetwork() string {
	if p.sandbox.View != nil {
		return "commands have no network in a dry run"
	}
	return fmt.Sprintf("the %s profile has no network; use --sandbox workspace-write, %s", p.Profile, p.wayOut())
}

var (
	accessWords    = []string{"Read-only file system", "read-only file system", "ermission denied", "peration not permitted", "EROFS", "EACCES", "resource busy"}
	socketWords    = []string{"onnection refused", "Cannot connect", "Failed to connect", "ECONNREFUSED"}
	networkWords   = []string{"etwork is unreachable", "ould not resolve", "name resolution", "no such host", "EAI_AGAIN", "ENETUNREACH", "dial udp"}
	complaintWords = slices.Concat(accessWords, socketWords, networkWords, []string{"o such file or directory"})
)

// Write reads the command's output for signs of a refusal.
func (g *Guard) Write(output []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.read += len(output); g.read > 16<<20 { // a flood is not slowed down; its end is read later
		g.unread = append(g.unread[:0], output...)
		return len(output), nil
	}
	// Some programs write a message in pieces, so only whole lines are read.
	g.unread = append(g.unread, output...)
	end := max(bytes.LastIndexByte(g.unread, '\n')+1, len(g.unread)-longLine)
	g.findComplaints(g.unread[:end])
	g.unread = append(g.unread[:0], g.unread[end:]...)
	return len(output), nil
}

func (g *Guard) findComplaints(text []byte) {
	for _, word := range complaintWords {
		for rest, found := text, 0; found < 5; found++ {
			i := bytes.Index(rest, []byte(word))
			if i < 0 {
				break
			}
			line, _, _ := bytes.Cut(rest[max(bytes.LastIndexByte(rest[:i], '\n')+1, i-longLine):min(len(rest), i+longLine)], []byte("\n"))
			g.complaints, rest = append(g.complaints[max(0, len(g.complaints)-kept):], string(line)), rest[i+len(word):]
		}
	}
}

// Refusals says what the sandbox kept the command from doing. Tools try many
// writes that they can do without, so those count only if it seemed to mind.
func (g *Guard) Refusals(failed bool) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.findComplaints(g.unread)
	p, said := g.plan, strings.Join(g.complaints, "\n")
	saidAny := func(signs []string) bool {
		return slices.ContainsFunc(signs, func(word string) bool { return strings.Contains(said, word) })
	}
	var lines, doubtful []string
	for _, r := range g.refused {
		if r.certain || saidAny(accessWords) && names(said, r.path) {
			lines = append(lines, r.why)
		} else {
			doubtful = append(doubtful, r.why)
		}
	}
	// The back end refuses reads and connections without a word to Belay.
	for _, r := range p.rules {
		if r.access.hidden() && (saidAny(accessWords) || saidAny(socketWords)) && names(said, r.path) && exists(r.path) {
			lines = append(lines, p.explain(r.path, r.access))
		}
	}
	if !p.network && saidAny(networkWords) {
		lines = append(lines, p.noNetwork())
	}
	lines = append(lines, p.mentioned(said, saidAny(accessWords))...)
	if len(lines) == 0 && (saidAny(accessWords) || failed && g.read == 0) {
		lines = doubtful[max(0, len(doubtful)-2):]
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	return lines[:min(len(lines), 5)]
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`‘’:,()", r) })
}

// names reports whether a command's complaints hold path, whole or as a relative name.
func names(said, path string) bool {
	return strings.Contains(said, path) || slices.ContainsFunc(words(said), func(word string) bool {
		return !filepath.IsAbs(word) && slices.Contains(strings.Split(word, "/"), filepath.Base(path))
	})
}

// mentioned explains the paths in a command's complaints that the plan keeps from it.
func (p *Plan) mentioned(said string, refused bool) []string {
	var lines []string
	for _, word := range words(said) {
		if !filepath.IsAbs(word) || capture.Within(word, "/dev") || capture.Within(word, "/proc") {
			continue
		}
		if a := p.ruleFor(word).access; a == unlisted {
			if _, err := os.Stat(word); err == nil {
				lines = append(lines, fmt.Sprintf("the strict profile hides %s; use --add-dir or --sandbox workspace-write", word))
			}
		} else if refused && a != writable && intercept.Available() != nil {
			lines = append(lines, p.explain(word, a))
		}
	}
	return lines
}
