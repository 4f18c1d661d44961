package authorship

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/workspace/internal/filestat"
)

// Finding says who has changed a path since its trail began.
type Finding int

// The findings.
const (
	// AgentAlone means that what is on disk is what the agent left.
	AgentAlone Finding = iota
	// Overtaken means that somebody else changed the path after the agent had let go of it.
	Overtaken
	// Shared means that somebody else changed it while the agent's state was not yet known.
	Shared
	// Unwatched means that another writer could have gone unnoticed.
	Unwatched
)

// Verdict is what is known of a trail.
type Verdict struct {
	Finding Finding
	// Left is the state that the agent left, or nil if it is not fixed. An Overtaken trail has one.
	Left *Snapshot
	// Held is set while the agent may change the path with no further claim.
	Held bool
}

// Trail follows one path from the agent's first claim until somebody else changes it.
type Trail struct {
	Path string

	watcher      *Watcher
	keepContents bool
	leases       []*Lease
	claims       []*claim // of calls that may not have returned
	fileUse
	miscounted bool // the counts may be wrong, so /proc is to be asked
	lastActive time.Time
	activity   int // grows whenever the agent may have changed the path

	snapshot       *Snapshot
	openAtSnapshot int  // descriptors that were open then, and may still be
	strangeWrite   bool // the file was written, or its time set, while the agent had it closed
	overtaken      bool
	unwatched      bool
}

// fileUse is what is known of the file at a path, and goes with it when it is renamed.
type fileUse struct {
	open           int  // anybody's descriptors
	writers        int  // the agent's descriptors for writing, with those that it is about to open
	unknownWriters bool // it came from where opens are not counted
	otherNames     bool // it can change through a hard link, with no event here
	shared         bool
}

// Check returns the verdict on all that has happened up to now.
func (t *Trail) Check() Verdict {
	t.watcher.mu.Lock()
	defer t.watcher.mu.Unlock()
	t.watcher.readEvents()
	t.checkDisk()
	return t.verdict()
}

// Known returns the verdict as far as it is known, with no system call.
func (t *Trail) Known() Verdict {
	t.watcher.mu.Lock()
	defer t.watcher.mu.Unlock()
	return t.verdict()
}

func (t *Trail) verdict() Verdict {
	v := Verdict{Left: t.snapshot, Held: t.writers > 0 || len(t.claims) > 0}
	switch {
	case t.overtaken:
		v.Finding = Overtaken
	case t.shared:
		v.Finding = Shared
	case t.unwatched:
		v.Finding = Unwatched
	}
	return v
}

// HasOtherNames says that the file has, or is about to get, a hard link.
func (t *Trail) HasOtherNames() {
	t.watcher.mu.Lock()
	defer t.watcher.mu.Unlock()
	t.otherNames = true
}

func (t *Trail) apply(kind eventKind) {
	switch kind {
	case opened:
		t.open++
	case written:
		t.noteWrite()
	case closedByReader:
		t.noteClose()
		if t.open < t.writers {
			t.recountSoon()
		}
	case closedByWriter:
		t.noteWriterClosing()
		t.noteClose()
	case created, deleted, movedAway, movedHere:
		t.noteNameChange(kind)
	}
}

// noteWrite draws no conclusion: setting a file's time, which is not held, looks the same.
func (t *Trail) noteWrite() {
	switch {
	case t.writers > 0 || t.inOwnWrite():
	case t.unknownWriters && t.open == 0:
		t.unsettle()
	default:
		t.strangeWrite = true
	}
}

func (t *Trail) noteClose() {
	t.open = max(0, t.open-1)
	t.openAtSnapshot = min(t.openAtSnapshot, t.open)
}

func (t *Trail) noteWriterClosing() {
	switch {
	case t.inOwnWrite():
	case t.writers > 0:
		t.writers--
		t.unsettle()
		t.miscounted = true // if anything is still open, this close may have been another's, or two
	case t.open > 0:
		t.noteStranger()
	case t.unknownWriters:
		t.unsettle()
	default: // it was opened before the trail began
		t.share()
	}
}

func (t *Trail) noteNameChange(kind eventKind) {
	i := slices.IndexFunc(t.claims, func(c *claim) bool { return c.awaited&kind != 0 })
	if i < 0 {
		if t.snapshot != nil && t.snapshot.shows(kind, t.Path) {
			t.dropSnapshot()
		}
		t.openAtSnapshot = 0 // those descriptors are of the file that has gone
		t.noteStranger()
		return
	}
	claim := t.claims[i]
	if claim.effect != Anything {
		claim.awaited &^= kind
	}
	if kind != created {
		t.miscounted = true // a file that has lost its name reports no close
	}
	if len(claim.call.moves) > 0 {
		claim.call.applyMoves()
	}
}

func (t *Trail) inOwnWrite() bool {
	return slices.ContainsFunc(t.claims, func(c *claim) bool { return c.effect == Anything })
}

// noteStranger handles a change that is not the agent's.
func (t *Trail) noteStranger() {
	if t.snapshot == nil || t.openAtSnapshot > 0 {
		t.share()
		return
	}
	t.overtaken = true
	t.end()
}

func (t *Trail) share() {
	if t.shared {
		return
	}
	t.shared = true
	t.dropSnapshot()
	t.watcher.learned = append(t.watcher.learned, t)
	t.watcher.startSettling()
}

// checkDisk finds a change that no event has told of: a writer that has not
// closed yet, a new mode, a renamed ancestor, another machine.
func (t *Trail) checkDisk() {
	if t.snapshot == nil || t.overtaken {
		return
	}
	if t.otherNames {
		t.checkOtherNames()
		return
	}
	if t.snapshot.matches(t.Path) {
		return
	}
	t.watcher.readEvents()
	switch {
	case t.snapshot == nil || t.overtaken:
	case t.strangeWrite && t.open == 0: // through a descriptor that is older than the trail
		t.share()
	default:
		t.noteStranger()
	}
}

// checkOtherNames finds a write through a hard link. No event says whose it was.
func (t *Trail) checkOtherNames() {
	now, _ := filestat.Lstat(t.Path)
	was := t.snapshot.Info
	if now.Inode == was.Inode && (now.Size != was.Size || now.ModTime != was.ModTime) {
		t.unwatched = true
	}
}

func (t *Trail) missEvents() {
	if t.snapshot == nil {
		t.unwatched = true
		t.recountSoon()
	}
}

func (t *Trail) liftUse() fileUse {
	use := t.fileUse
	t.open = 0
	t.writers = 0
	for _, c := range t.claims {
		if c.awaited&closedByWriter != 0 { // an open that may yet come to this name
			t.writers = min(t.writers+1, use.writers)
		}
	}
	return use
}

func (t *Trail) addUse(use fileUse) {
	t.open = use.open
	t.writers += use.writers
	t.unknownWriters = use.unknownWriters
	t.otherNames = t.otherNames || use.otherNames
	t.miscounted = true
	if use.shared {
		t.share()
	}
}

// unsettle says that the agent is changing the path, or just has.
func (t *Trail) unsettle() {
	t.dropSnapshot()
	t.activity++
	t.lastActive = time.Now()
	t.lookSoon()
}

func (t *Trail) recountSoon() {
	t.miscounted = true
	t.lookSoon()
}

func (t *Trail) lookSoon() {
	if t.watcher.trails[t.Path] == t {
		t.watcher.unsettled[t] = true
		t.watcher.startSettling()
	}
}

func (t *Trail) dropSnapshot() {
	if t.snapshot != nil {
		t.watcher.snapshotBytes -= int64(len(t.snapshot.Data))
		t.snapshot = nil
	}
}

func (t *Trail) end() {
	delete(t.watcher.unsettled, t)
	if t.watcher.trails[t.Path] == t {
		delete(t.watcher.trails, t.Path)
	}
}
