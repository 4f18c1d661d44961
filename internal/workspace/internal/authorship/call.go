package authorship

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/fspath"
)

// Effect is what a system call will do to a path: the events that it explains.
type Effect eventKind

// The effects.
const (
	// Silent is for a change that leaves no event of interest, such as a new mode.
	Silent  Effect = 0
	Opens          = Effect(closedByWriter | created)
	Creates        = Effect(created)
	Removes        = Effect(deleted)
	Leaves         = Effect(movedAway)
	Arrives        = Effect(movedHere)
	// Anything explains all that happens until the call is finished.
	Anything = ^Effect(0)
)

// SystemCall is a call that has been held.
type SystemCall interface {
	// ThreadID names the thread that makes it.
	ThreadID() int
	// Progress reports whether the call is known to have returned. If the thread is
	// running, that cannot be seen, and userTime is how long it has run its own code.
	Progress() (returned bool, userTime time.Duration)
}

// Call is the claims of one system call, or of one write by Belay itself.
type Call struct {
	lease  *Lease
	system SystemCall // nil for Belay's own write

	claims        []*claim
	moves         []move // until they have taken place
	begun         bool
	sampled       bool
	firstUserTime time.Duration
}

type claim struct {
	call    *Call
	trail   *Trail
	effect  Effect
	awaited eventKind // what has not come yet
}

type move struct {
	from, to string
	inside   bool // of a directory that another move carries
}

// Call returns the Call for a system call that is being held. It costs nothing until a path is claimed.
func (l *Lease) Call(system SystemCall) *Call { return &Call{lease: l, system: system} }

// OwnWrite returns a Call that lasts until Finish.
func (l *Lease) OwnWrite() *Call { return &Call{lease: l} }

// Claim says that the call is about to have an effect on path. It returns the
// path's trail, which is a new one if somebody else has changed the path since
// the last claim. Read the path's state only afterwards. With keepContents, a
// snapshot holds the contents too.
func (c *Call) Claim(path string, effect Effect, keepContents bool) *Trail {
	w := c.lease.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	c.begin()
	if trail := w.trails[path]; trail != nil {
		trail.checkDisk()
	}
	trail := w.trails[path]
	if trail == nil {
		trail = &Trail{Path: path, watcher: w, keepContents: keepContents}
		w.trails[path] = trail
	}
	if !w.watch(filepath.Dir(path)) {
		trail.unwatched = true
	}
	if effect == Opens {
		trail.writers++
	}
	if effect == Opens && keepContents {
		w.separateEvents(trail)
	}
	claim := &claim{call: c, trail: trail, effect: effect, awaited: eventKind(effect)}
	c.claims = append(c.claims, claim)
	trail.claims = append(trail.claims, claim)
	c.lease.add(trail)
	trail.unsettle()
	return trail
}

// begin accounts for all that happened before the call. A thread makes one call
// at a time, so its last one has returned.
func (c *Call) begin() {
	if c.begun {
		return
	}
	c.begun = true
	w := c.lease.watcher
	w.readEvents()
	if c.system == nil {
		return
	}
	copy(w.recentCalls[:], w.recentCalls[1:])
	w.recentCalls[len(w.recentCalls)-1] = time.Now()
	thread := c.system.ThreadID()
	if last := w.calls[thread]; last != nil {
		last.finish()
	}
	w.calls[thread] = c
}

// Moves says that the call renames from to to, so that descriptors follow. Both
// must have been claimed, unless they lie outside what is watched.
func (c *Call) Moves(from, to string) { c.addMove(move{from: from, to: to}) }

// MovesInside is Moves for something in a directory that the call renames.
func (c *Call) MovesInside(from, to string) { c.addMove(move{from: from, to: to, inside: true}) }

func (c *Call) addMove(m move) {
	w := c.lease.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if m.inside {
		w.watch(filepath.Dir(m.from)) // a watch stays with its directory
	}
	c.moves = append(c.moves, m)
}

// applyMoves is called at the first event of a rename.
func (c *Call) applyMoves() {
	w := c.lease.watcher
	for id, dir := range w.dirs {
		carries := func(m move) bool { return !m.inside && fspath.Within(dir, m.from) }
		if i := slices.IndexFunc(c.moves, carries); i >= 0 {
			w.dirs[id] = c.moves[i].to + dir[len(c.moves[i].from):]
		}
	}
	// All are lifted before any is put down, since two paths may be swapped.
	lifted := make([]fileUse, len(c.moves))
	for i, m := range c.moves {
		lifted[i] = fileUse{unknownWriters: true}
		if from := w.trails[m.from]; from != nil {
			lifted[i] = from.liftUse()
		}
	}
	for i, m := range c.moves {
		if to := w.trails[m.to]; to != nil {
			to.addUse(lifted[i])
		}
	}
	c.moves = nil
}

// Finish ends an OwnWrite.
func (c *Call) Finish() {
	w := c.lease.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readEvents()
	c.finish()
}

// FinishCalls says that the system calls made under l have all returned.
func (l *Lease) FinishCalls() {
	w := l.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readEvents()
	for thread, call := range w.calls {
		if call.lease == l {
			call.finish()
			delete(w.calls, thread)
		}
	}
}

// finish withdraws the claims of a call that has returned, and whose events have been read.
func (c *Call) finish() {
	for _, own := range c.claims {
		trail := own.trail
		trail.claims = slices.DeleteFunc(trail.claims, func(other *claim) bool { return other == own })
		own.passOn()
		if trail.open < trail.writers { // the open may have failed
			trail.miscounted = true
		}
		trail.lookSoon()
	}
	c.claims = nil
	c.moves = nil
}

// passOn gives the events that a finished call still awaits to another call that
// seems to have had them: of two calls on one path, either may have gone first.
func (c *claim) passOn() {
	for _, other := range c.trail.claims {
		mistaken := c.awaited & eventKind(other.effect) &^ other.awaited
		other.awaited |= mistaken
		c.awaited &^= mistaken
	}
}

// hasReturned judges by the thread's progress. A running thread may still be in
// the kernel, whose time is partly counted as its own, so a call whose events
// have not all come is given much longer.
func (c *Call) hasReturned(returned bool, userTime time.Duration) bool {
	const longestInKernel = 200 * time.Millisecond
	if returned {
		return true
	}
	if !c.sampled {
		c.sampled = true
		c.firstUserTime = userTime
	}
	ran := userTime - c.firstUserTime
	if slices.ContainsFunc(c.claims, (*claim).awaitsEvent) {
		return ran > longestInKernel
	}
	return ran > 0
}

func (c *claim) awaitsEvent() bool {
	if c.awaited&closedByWriter != 0 { // an open, which need not create
		return c.trail.open < c.trail.writers
	}
	return c.awaited != 0
}

// AwaitRenames returns when the renames that were claimed under l have taken
// place or failed, or after a second.
func (l *Lease) AwaitRenames() {
	for range 1000 {
		if !l.renaming() {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (l *Lease) renaming() bool {
	w := l.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readEvents()
	for _, call := range w.calls {
		if call.lease == l && len(call.moves) > 0 {
			return true
		}
	}
	return false
}
