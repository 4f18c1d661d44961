// Package restore plans a rewind, a redo or an apply: how recorded changes meet
// the tree as it is now. The workspace carries such a plan out.
package restore

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/history/lines"
	"github.com/belay/belay/session"
)

// MaxCopy is the largest file of which a copy is kept before it is replaced.
const MaxCopy = 256 << 20

// move takes a path from one state to another.
type move struct{ from, to session.State }

// route is the moves of one path, with neighbours that meet joined.
type route struct {
	moves   []move
	ignored bool
	taken   bool // back, not forth
}

// Planner gathers changes to take back or to make. It touches nothing.
type Planner struct {
	Tree
	// Force lets the record win over what has changed since.
	Force bool
	// Since is when the first of the changes began.
	Since time.Time

	disk   *disk
	routes map[string]*route
	repos  map[string]*repository
	wanted map[string]session.State
	record session.Restore
}

// Plan begins a plan for the tree.
func (t Tree) Plan(force bool) *Planner {
	return &Planner{
		Tree: t, Force: force, Since: time.Now(), disk: newDisk(),
		routes: map[string]*route{}, repos: map[string]*repository{}, wanted: map[string]session.State{},
	}
}

// Undo adds changes to take back. Give the latest first.
func (p *Planner) Undo(changes session.Changes) { p.add(changes, true) }

// Do adds changes to make. Give the earliest first.
func (p *Planner) Do(changes session.Changes) { p.add(changes, false) }

func (p *Planner) add(changes session.Changes, back bool) {
	for _, file := range changes.Files {
		if !p.covers(file.Path) {
			continue
		}
		step := move{file.Before, file.After}
		if back {
			step = move{file.After, file.Before}
		}
		r := p.route(p.Abs(file.Path), step)
		r.ignored, r.taken = r.ignored || file.Ignored, back
	}
	for _, git := range changes.Git {
		if p.covers(git.Dir) {
			p.addGit(git, back)
		}
	}
}

func (p *Planner) route(path string, step move) *route {
	r := p.routes[path]
	if r == nil {
		r = &route{}
		p.routes[path] = r
	}
	if n := len(r.moves); n > 0 && Same(r.moves[n-1].to, step.from) {
		r.moves[n-1].to = step.to
	} else {
		r.moves = append(r.moves, step)
	}
	return r
}

// Leave names something that the plan does not cover.
func (p *Planner) Leave(note string) { p.record.Skipped = append(p.record.Skipped, note) }

func (p *Planner) say(list *[]string, path, what string) {
	*list = append(*list, strings.ToValidUTF8(p.Name(path), "?")+": "+what)
}

// Finish works the plan out. It may be carried out only if it has no Conflicts, or is forced.
func (p *Planner) Finish() (session.Restore, error) {
	p.dropRemovedRepositories()
	p.refillRepositories()
	p.findRenamed()
	paths := slices.Sorted(maps.Keys(p.routes))
	for _, path := range paths {
		p.wanted[path] = p.follow(path, p.routes[path])
	}
	for _, path := range slices.Backward(paths) {
		p.clear(path)
	}
	for _, path := range paths {
		p.house(path)
	}
	p.planGit()
	p.list()
	p.disk.close()
	return p.record, p.disk.err
}

// follow takes a path along its route, and returns what should be there.
func (p *Planner) follow(path string, r *route) session.State {
	found := p.disk.at(path)
	now, merged, clash := found, false, false
	for _, step := range r.moves {
		next, ok := p.step(path, now, step)
		merged, clash = merged || ok && !SameContents(next, step.to) && !SameContents(next, now), clash || !ok
		if now = next; !ok {
			now = step.to
		}
	}
	switch {
	case Same(found, now):
		return found
	case clash && r.ignored && r.taken && now.Type == "":
		p.say(&p.record.Skipped, path, "left, because git ignores it and it has changed since")
		return found
	case clash && found.Type == "":
		p.say(&p.record.Conflicts, path, "deleted since")
	case clash:
		p.say(&p.record.Conflicts, path, "changed since")
	case merged:
		p.record.Merged = append(p.record.Merged, strings.ToValidUTF8(p.Name(path), "?"))
	}
	if !p.possible(path, found, now) {
		return found
	}
	return now
}

// step makes one move from now, keeping what someone else has changed.
func (p *Planner) step(path string, now session.State, m move) (session.State, bool) {
	switch {
	case Same(m.from, m.to), Same(now, m.to):
		return now, true
	case Same(now, m.from), m.to.Type != now.Type && SameContents(now, m.from):
		return m.to, true
	case now.Type != m.to.Type || now.Type == session.TypeSymlink:
		return now, false
	}
	next, ok := now, true
	switch {
	case SameContents(now, m.from):
		next = m.to
	case !SameContents(now, m.to) && !SameContents(m.from, m.to):
		next, ok = p.merge(path, now, m)
	}
	if changed := m.from.Mode ^ m.to.Mode; m.from.Type == now.Type {
		next.Mode = now.Mode&^changed | m.to.Mode&changed
	}
	return next, ok
}

func (p *Planner) merge(path string, now session.State, m move) (session.State, bool) {
	var texts [3][]byte
	for i, state := range []session.State{m.from, now, m.to} {
		var err error
		if state.Type != session.TypeFile {
			return now, false
		}
		if texts[i], err = p.contents(path, state); err != nil {
			return now, false
		}
	}
	text, ok := lines.Merge(texts[0], texts[1], texts[2])
	if !ok {
		return now, false
	}
	id, err := p.Blobs.Put(text)
	p.disk.fail(err)
	return session.State{Type: session.TypeFile, Mode: now.Mode, Blob: id, Size: int64(len(text))}, true
}

func (p *Planner) contents(path string, state session.State) ([]byte, error) {
	if found := p.disk.at(path); state.Blob == "" || found.Blob != state.Blob {
		return p.Blobs.Get(state.Blob)
	}
	file, err := open(path, state)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// possible reports whether wanted can replace found with nothing lost, and says why not.
func (p *Planner) possible(path string, found, wanted session.State) bool {
	switch needed := wanted.Type == session.TypeFile; {
	case SameContents(found, wanted):
	case needed && wanted.Blob == "":
		p.say(&p.record.Lost, path, "no copy was kept: "+wanted.Skipped)
		return false
	case needed && p.Blobs.Verify(wanted.Blob) != nil:
		p.say(&p.record.Conflicts, path, "its stored copy is missing or altered")
		p.say(&p.record.Lost, path, "its stored copy is missing or altered")
		return false
	case !p.Force && (found.Type == TypeOther || found.Type == session.TypeFile && found.Blob == ""):
		p.say(&p.record.Lost, path, "left, because no copy can be kept of what is there; --force replaces it")
		return false
	}
	return true
}

func (p *Planner) after(path string) session.State {
	if state, planned := p.wanted[path]; planned {
		return state
	}
	return p.disk.at(path)
}

// clear keeps a directory that is to go while it holds something that is to stay.
func (p *Planner) clear(dir string) {
	if p.wanted[dir].Type == session.TypeDir {
		return
	}
	if !slices.ContainsFunc(p.disk.children(dir), func(child string) bool { return p.after(child).Type != "" }) {
		return
	}
	if p.wanted[dir].Type == "" {
		p.say(&p.record.Skipped, dir, "left, because it holds other files")
		p.wanted[dir] = p.disk.at(dir)
		return
	}
	p.say(&p.record.Conflicts, dir, "it is a directory that holds other files")
	p.disk.walk(dir, func(path string, _ session.State) {
		if path != dir {
			p.wanted[path] = session.State{}
		}
	})
}

// house sees to it that what is to be written has real directories above it.
func (p *Planner) house(path string) {
	if p.wanted[path].Type == "" || Same(p.wanted[path], p.disk.at(path)) {
		return
	}
	var missing []string
	dir := filepath.Dir(path)
	for ; p.after(dir).Type == ""; dir = filepath.Dir(dir) {
		if missing = append(missing, dir); dir == filepath.Dir(dir) {
			break
		}
	}
	if p.after(dir).Type != session.TypeDir {
		why := strings.ToValidUTF8(p.Name(dir), "?") + " is no longer a directory, and nothing is written through a link"
		p.say(&p.record.Conflicts, path, why)
		p.say(&p.record.Lost, path, why)
		p.wanted[path] = p.disk.at(path)
		return
	}
	for _, dir := range missing {
		p.wanted[dir] = session.State{Type: session.TypeDir, Mode: 0o755}
	}
}

// list turns the wanted states into the record's changes. A directory that must
// be unlocked on the way is listed unchanged, so that a crash cannot leave it open.
func (p *Planner) list() {
	maps.DeleteFunc(p.wanted, func(path string, state session.State) bool { return Same(state, p.disk.at(path)) })
	sharers := map[uint64][]string{}
	for _, path := range slices.Collect(maps.Keys(p.wanted)) {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			state := p.disk.at(dir)
			if state.Type == session.TypeDir && state.Mode&ownerAll != ownerAll && (fspath.Within(dir, p.Dir) || dir == filepath.Dir(path)) {
				p.wanted[dir] = p.after(dir)
			}
		}
		if inode := p.writtenInode(path); inode != 0 {
			sharers[inode] = append(sharers[inode], path)
		}
	}
	for i, path := range slices.Sorted(maps.Keys(p.wanted)) {
		change := session.Change{Path: p.Name(path), Kind: session.Modified, Before: p.disk.at(path), After: p.wanted[path]}
		if change.Before.Type == "" {
			change.Kind = session.Created
		} else if change.After.Type == "" {
			change.Kind = session.Deleted
		}
		change.Ignored = p.routes[path] != nil && p.routes[path].ignored
		p.record.Files = append(p.record.Files, change)
		differs := func(other string) bool { return !Same(p.wanted[other], change.After) }
		if inode := p.writtenInode(path); inode != 0 && !slices.ContainsFunc(sharers[inode], differs) {
			p.record.InPlace = append(p.record.InPlace, i)
		}
	}
}

// writtenInode returns the inode of a file with several names that the changes
// wrote through. An older one was only linked here, and its other names must not change.
func (p *Planner) writtenInode(path string) uint64 {
	const clockTick = 10 * time.Millisecond
	info := p.disk.infos[path]
	if p.wanted[path].Type != session.TypeFile || info == nil || !info.Mode().IsRegular() || info.ModTime().Before(p.Since.Add(-clockTick)) {
		return 0
	}
	return sharedInode(info)
}

// goal is where a path's route ends; without one, what is there.
func (p *Planner) goal(path string) session.State {
	if r := p.routes[path]; r != nil {
		return r.moves[len(r.moves)-1].to
	}
	return p.disk.at(path)
}
