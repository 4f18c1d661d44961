package capture

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/workspace/internal/intercept"
	"github.com/belay/belay/session"
)

// intent is what is about to happen to a path.
type intent int

const (
	change intent = iota // in place, so the contents must be copied
	create               // nothing, if the path exists
	remove               // the inode is left alone, so a hard link can hold it
	move                 // the inode lives on under another name
)

// Observe saves what e is about to change. If that could not be done, it
// returns why, and the change must not go ahead.
func (r *Recording) Observe(e intercept.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e.Op {
	case intercept.Write, intercept.Chmod:
		// Through /proc a file can be opened after its removal, when only our link holds it.
		if name, ok := strings.CutSuffix(e.Path, " (deleted)"); ok && r.batch.entries[name] != nil {
			r.unlink(r.batch.entries[name])
		}
		r.touch(e.Path, change)
	case intercept.Create:
		r.touch(e.Path, create)
	case intercept.Remove:
		r.touch(e.Path, remove)
	case intercept.Link:
		r.link(e.Path, e.To)
	case intercept.Rename:
		r.rename(e.Path, e.To, remove)
	case intercept.Move:
		if m, _ := r.lstat(e.To); m.kind == "" {
			r.rename(e.Path, e.To, create)
		}
	case intercept.Exchange:
		r.rename(e.Path, e.To, move)
		r.rename(e.To, e.Path, move)
	case intercept.Lost:
		r.batch.skip("what a process changed that does not let Belay read its memory; [undo] capture = \"scan\" sees it")
	}
	if entry := r.batch.entries[e.Path]; entry != nil && (e.Op == intercept.Write || e.Op == intercept.Create) {
		entry.written = time.Now()
	}
	if err := r.batch.pending.err; err != nil && (r.rootOf(e.Path) != "" || r.rootOf(e.To) != "") {
		return err
	}
	return nil
}

// touch records path's present state, unless it has been recorded.
func (r *Recording) touch(path string, how intent) {
	b := r.batch
	_, known := b.entries[path]
	wanted := !known && r.rootOf(path) != ""
	role := gitstate.Ordinary
	if wanted {
		role = r.role(path, r.hasHead)
		// Objects matter only when they are deleted: their repository may be going with them.
		wanted = role <= gitstate.RemoteLog || role == gitstate.Derived && how == remove
	}
	if !wanted && (how != change || path == os.DevNull || role != gitstate.Ordinary) {
		return
	}
	if wanted && how == create && b.justMade(filepath.Dir(path)) {
		b.add(&entry{path: path})
		return
	}
	m, err := r.lstat(path)
	if err != nil || how == create && m.kind != "" || how == remove && m.kind == "" {
		return // the call will fail
	}
	if how == remove && m.kind == session.TypeDir {
		if head, _ := r.lstat(filepath.Join(path, "HEAD")); head.kind != "" {
			return // git tries that on its own directory, which must not pass for removed
		}
	}
	if wanted {
		r.record(path, m, how, role)
	}
	if how == change && m.kind == session.TypeFile {
		r.protectOtherNames(path, m)
	}
}

// justMade reports whether the command made dir a moment ago, so that nobody else has put anything in it.
func (b *batch) justMade(dir string) bool {
	e := b.entries[dir]
	return e != nil && e.before.Type == "" && time.Since(e.written) < 100*time.Millisecond
}

func (r *Recording) record(path string, m meta, how intent, role gitstate.Role) {
	b := r.batch
	e := &entry{path: path, before: r.describe(path, m), removed: how >= remove}
	// Objects never change, so their other links do no harm. A dry run must not
	// raise the link count of a real file.
	linkable := how == remove && (m.links == 1 || role == gitstate.Derived) && r.View == nil
	switch {
	case m.kind != session.TypeFile:
	case role == gitstate.RemoteLog && how == change:
		e.before.Skipped = "it is a reflog"
	case b.inline < maxInline && (!linkable || len(b.entries) < fewFiles) && r.readInline(e):
		b.inline += m.size
	case linkable && b.pending.hold(e):
		b.linked[m.inode] = e
	default:
		e.before = r.keep(e.before, r.View.Real(path))
	}
	b.add(e)
}

const (
	// maxInline bounds the contents that a batch keeps in memory.
	maxInline = 32 << 20
	// fewFiles are quicker to read than to make a directory of links for.
	fewFiles = 16
)

func (r *Recording) readInline(e *entry) bool {
	e.data = readSmall(r.View.Real(e.path), e.before.Size)
	return e.data != nil
}

// protectOtherNames handles a file that is about to change under all its names.
func (r *Recording) protectOtherNames(path string, m meta) {
	b := r.batch
	if e := b.linked[m.inode]; e != nil && e.link != "" { // its removal failed
		r.unlink(e)
		m.links--
	}
	if m.links < 2 {
		return
	}
	if r.aliases == nil && r.rootOf(path) != "" {
		r.findAliases()
	}
	for _, name := range r.aliases[m.inode] {
		if other, _ := r.lstat(name); b.entries[name] == nil && other.inode == m.inode {
			r.record(name, other, change, gitstate.Ordinary)
		}
	}
}

// unlink replaces the hard link that holds e's contents with a copy.
func (r *Recording) unlink(e *entry) {
	if link := e.link; link != "" {
		e.before, e.link = r.contents(e), ""
		r.batch.add(e)
		_ = os.Remove(link) // else Commit does
	}
}

// findAliases walks the workspace. Only a write to a hard-linked file pays for it.
func (r *Recording) findAliases() {
	r.aliases = map[inode][]string{}
	for _, root := range outermost(r.Roots) {
		r.walk(root, func(path string, isDir bool) bool {
			if isDir {
				name := filepath.Base(path)
				return name != ".git" && name != "node_modules" && path != r.BelayHome
			}
			if m, _ := r.lstat(path); m.kind == session.TypeFile && m.links > 1 {
				r.aliases[m.inode] = append(r.aliases[m.inode], path)
			}
			return false
		})
	}
}

func (r *Recording) link(from, to string) {
	// A new name that is outside, or made after the walk, would hide a write to from.
	if r.rootOf(to) == "" || r.aliases != nil {
		r.touch(from, move)
	}
	r.touch(to, create)
}

// rename records both ends, and for a directory everything that moves with it.
func (r *Recording) rename(from, to string, atTarget intent) {
	if r.rootOf(from) == "" && r.rootOf(to) == "" {
		return
	}
	source, _ := r.lstat(from)
	target, _ := r.lstat(to)
	if source.kind == "" {
		return
	}
	if target.kind == "" {
		atTarget = create
	}
	r.touch(from, move)
	r.touch(to, atTarget)
	if source.kind != session.TypeDir || fspath.Within(to, from) {
		return
	}
	r.walk(from, func(path string, _ bool) bool {
		r.recordMoved(path, true)
		r.recordMoved(to+path[len(from):], target.kind == session.TypeDir)
		return true
	})
}

// recordMoved leaves out nothing in a git directory, which is moving as a whole.
func (r *Recording) recordMoved(path string, mayExist bool) {
	if r.batch.entries[path] != nil || r.rootOf(path) == "" {
		return
	}
	var m meta
	if mayExist {
		m, _ = r.lstat(path)
	}
	r.record(path, m, move, gitstate.Ordinary)
}

func (r *Recording) hasHead(dir string) bool {
	head := filepath.Join(dir, "HEAD")
	m, _ := r.lstat(head)
	return m.kind != "" || r.batch.entries[head] != nil
}
