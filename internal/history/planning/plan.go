// Package planning plans a rewind, a redo or an apply: how recorded changes meet
// the tree as it is now. The workspace carries such a plan out.
package planning

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// MaxCopy is the largest file of which a copy is kept before it is replaced.
const MaxCopy = 256 << 20

// Planner gathers changes to take back or to make. It touches nothing.
type Planner struct {
	Tree
	// Force lets the record win over what has changed since.
	Force bool
	// Since is when the first of the changes began.
	Since time.Time
	// ObjectsFollow says that git's objects are copied in after planning, as a dry run's are.
	ObjectsFollow bool
	// Busy returns when the session was at work. Without it, nothing is known to be someone else's by its time.
	Busy func() []Span

	disk      *disk
	routes    map[string]*route
	repos     map[string]*repository
	wanted    map[string]session.State
	renames   map[string]string // by the path at which a file is wanted, where it is now
	blobs     map[sighting]string
	doubted   map[string]bool // what has been named as possibly the user's
	unbuilt   int             // files of build output that cannot be put back
	lostFiles []lostFile
	record    session.Restore

	lostEarlier  []lostFile // by other rewinds
	removedRepos []string
	gitConflicts map[[2]string]bool // those that have been named, by directory and text
}

// Plan begins a plan for the tree.
func (t Tree) Plan(force bool) *Planner {
	p := &Planner{
		Tree: t, Force: force, Since: time.Now(), disk: newDisk(),
		routes: map[string]*route{}, repos: map[string]*repository{}, wanted: map[string]session.State{},
		renames: map[string]string{}, blobs: map[sighting]string{}, doubted: map[string]bool{},
		gitConflicts: map[[2]string]bool{},
	}
	inWorkspace := fspath.Below(t.Dir)
	p.disk.speller = &fspath.Speller{
		Covers: func(path string) bool { return inWorkspace(path) || p.routes[path] != nil },
	}
	return p
}

// Undo adds changes to take back. Give the latest first.
func (p *Planner) Undo(changes session.Changes) { p.add(changes, true) }

// Do adds changes to make. Give the earliest first.
func (p *Planner) Do(changes session.Changes) { p.add(changes, false) }

func (p *Planner) add(changes session.Changes, back bool) {
	files := slices.All(changes.Files)
	if back {
		files = slices.Backward(changes.Files) // a path may be listed twice
		p.makeWayForRepositories(changes.Files)
	}
	carriage := carriageOf(changes.Files)
	written := bytesWritten(changes)
	for _, file := range files {
		path := p.Abs(file.Path)
		if !p.covers(file.Path) || back && !p.takesBack(path, file) {
			continue
		}
		step := move{from: p.identify(path, file.Before), to: p.identify(path, file.After)}
		r := p.route(path)
		if back {
			step.from, step.to = step.to, step.from
			r.noteDoubt(file)
		}
		carriage.link(&step, file, path, r, back)
		r.add(step)
		r.ignored = r.ignored || file.Ignored || file.Built
		r.built = r.built || file.Built
		r.taken = back
		r.byCommand = r.byCommand || written >= 0
		r.mostWritten = max(r.mostWritten, written)
	}
	for _, git := range changes.Git {
		if p.covers(git.Dir) {
			p.addGit(git, back)
		}
	}
}

// route returns path's route, to which a move must then be added.
func (p *Planner) route(path string) *route {
	if p.routes[path] == nil {
		p.routes[path] = &route{}
	}
	return p.routes[path]
}

// sighting is a file that a record knows by its size and time.
type sighting struct {
	path          string
	size, modTime int64
}

// Learn notes the files whose contents and time a record has both. Another record
// may know the same file by its time alone. Call it before Undo and Do.
func (p *Planner) Learn(changes session.Changes) {
	for _, file := range changes.Files {
		for _, state := range []session.State{file.Before, file.After} {
			if state.Blob != "" && state.ModTime != 0 {
				p.blobs[sighting{p.Abs(file.Path), state.Size, state.ModTime}] = state.Blob
			}
		}
	}
}

func (p *Planner) identify(path string, state session.State) session.State {
	if state.Type == session.TypeFile && state.Blob == "" {
		state.Blob = p.blobs[sighting{path, state.Size, state.ModTime}]
	}
	return state
}

// Leave names something that the plan does not cover.
func (p *Planner) Leave(note string) { p.record.Skipped = append(p.record.Skipped, note) }

func (p *Planner) say(list *[]string, path, what string) {
	*list = append(*list, strings.ToValidUTF8(p.Name(path), "?")+": "+what)
}

// Finish works the plan out. It may be carried out only if it has no Conflicts, or is forced.
func (p *Planner) Finish() (session.Restore, error) {
	for path, r := range p.routes {
		if r.moves[0].leaves {
			p.disk.skipHash(path)
		}
	}
	p.dropRemovedRepositories()
	p.refillRepositories()
	p.findRenamed()
	paths := slices.Sorted(maps.Keys(p.routes))
	for _, path := range paths {
		p.wanted[path] = p.follow(path, p.routes[path])
	}
	p.keepLastCopies()
	p.emptyHollowRepositories()
	p.guardUnmoved()
	for _, path := range slices.Backward(paths) {
		p.clear(path)
	}
	for _, path := range paths {
		p.house(path)
	}
	p.guardUnmoved()
	p.planGit()
	p.keepShallowEnds()
	p.list()
	p.addNotes()
	p.disk.close()
	return p.record, p.disk.err
}

func (p *Planner) addNotes() {
	if p.unbuilt > 0 {
		p.Leave("no copy is kept of build output that the session made, so " + plain.Count(p.unbuilt, "file") +
			" of it cannot be put back; build again")
	}
	doubted := slices.ContainsFunc(p.record.Files, func(file session.Change) bool { return file.Doubt != "" })
	for _, git := range p.record.Git {
		doubted = doubted || slices.ContainsFunc(git.Values, func(v session.GitValue) bool { return v.Doubt != "" })
	}
	if doubted {
		p.Leave(unwatchedNote)
	}
}

func (p *Planner) leaveAsFound(path string) {
	p.wanted[path] = p.disk.at(path)
	delete(p.renames, path)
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
		missing = append(missing, dir)
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if p.after(dir).Type != session.TypeDir {
		why := strings.ToValidUTF8(p.Name(dir), "?") + " is no longer a directory, " +
			"and nothing is written through a link"
		p.say(&p.record.Conflicts, path, why)
		p.say(&p.record.Lost, path, why)
		p.leaveAsFound(path)
		return
	}
	for _, dir := range missing {
		p.wanted[dir] = session.State{Type: session.TypeDir, Mode: 0o755}
	}
}

// list turns the wanted states into the record's changes. A directory that must
// be unlocked on the way is listed unchanged, so that a crash cannot leave it open.
func (p *Planner) list() {
	renamed := p.renamedPaths()
	maps.DeleteFunc(p.wanted, func(path string, state session.State) bool {
		return Same(state, p.disk.at(path)) && !renamed[path]
	})
	sharers := map[uint64][]string{}
	for _, path := range slices.Collect(maps.Keys(p.wanted)) {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			state := p.disk.at(dir)
			if state.Type == session.TypeDir && state.Mode&ownerAll != ownerAll &&
				(fspath.Within(dir, p.Dir) || dir == filepath.Dir(path)) {
				p.wanted[dir] = p.after(dir)
			}
		}
		if inode := p.writtenInode(path); inode != 0 {
			sharers[inode] = append(sharers[inode], path)
		}
	}
	for i, path := range slices.Sorted(maps.Keys(p.wanted)) {
		change := p.describe(path, renamed[path])
		p.record.Files = append(p.record.Files, change)
		differs := func(other string) bool { return !Same(p.wanted[other], change.After) }
		if inode := p.writtenInode(path); inode != 0 && !slices.ContainsFunc(sharers[inode], differs) {
			p.record.InPlace = append(p.record.InPlace, i)
		}
	}
}

// describe returns the record's change for a path. With renamed, the file that is there goes elsewhere.
func (p *Planner) describe(path string, renamed bool) session.Change {
	change := session.Change{Path: p.Name(path), Before: p.disk.at(path), After: p.wanted[path]}
	change.Kind = session.Modified
	if change.Before.Type == "" {
		change.Kind = session.Created
	} else if change.After.Type == "" {
		change.Kind = session.Deleted
	}
	if renamed {
		change.Before.Blob = ""
		change.Before.Skipped = onlyMoved
	}
	if source := p.renames[path]; source != "" {
		change.From = p.Name(source)
	}
	if r := p.routes[path]; r != nil {
		change.Ignored = r.ignored
		if r.unwatched {
			change.Doubt = session.DoubtUnwatched
		}
	}
	return change
}

// writtenInode returns the inode of a file with several names that the changes
// wrote through. An older one was only linked here, and its other names must not change.
func (p *Planner) writtenInode(path string) uint64 {
	info := p.disk.infos[path]
	if r := p.routes[path]; r != nil && r.carries {
		return 0
	}
	if p.wanted[path].Type != session.TypeFile || info == nil || !info.Mode().IsRegular() ||
		info.ModTime().Before(p.Since.Add(-clockTick)) {
		return 0
	}
	return sharedInode(info)
}

// goal is where a path's route ends; without one, what is there.
func (p *Planner) goal(path string) session.State {
	if r := p.routes[path]; r != nil {
		return r.goal()
	}
	return p.disk.at(path)
}
