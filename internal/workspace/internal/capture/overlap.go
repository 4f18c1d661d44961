package capture

import "github.com/belay/belay/internal/workspace/internal/authorship"

// A background command runs beside other calls, and they may write the same path.
// Its records must still join up, or a rewind takes the gap for the user's edit. So
// whichever reports first starts from the earliest state that any of them saw, and
// the others go on from where it ended.

// eachOther calls fn, under its lock, for each other recording that has yet to make its last report.
func (r *Recording) eachOther(fn func(*Recording)) {
	for other := range r.openRecordings {
		if other != r {
			other.mu.Lock()
			other.batch.pending.inOneWrite(func() { fn(other) })
			other.mu.Unlock()
		}
	}
}

// counterpart returns the entry of another batch that is part of the same change as e, or nil.
func (c *Capture) counterpart(e *entry, other *batch) *entry {
	for theirs := range other.entries[e.path].steps {
		switch {
		case c.outerGitDir(e.path) != "", e.isPartOfMove(), theirs.isPartOfMove():
		case e.trail != nil && theirs.trail != nil:
			if e.trail == theirs.trail {
				return theirs
			}
		case !e.isOvertaken() && !theirs.isOvertaken():
			return theirs
		}
	}
	return nil
}

func (e *entry) isPartOfMove() bool {
	return e.movedTo != "" || e.origin != nil && e.origin.movedTo != ""
}

func (e *entry) isOvertaken() bool {
	return e.after != nil || e.trail != nil && e.trail.Known().Finding == authorship.Overtaken
}

// adoptEarlier is called before b is reported.
func (r *Recording) adoptEarlier(b *batch) {
	r.eachOther(func(other *Recording) {
		for path := range other.batch.entries {
			for e := range b.entries[path].steps {
				theirs := r.counterpart(e, other.batch)
				if theirs == nil || theirs.order > e.order {
					continue
				}
				e.before = r.storeWaiting(theirs.before)
				e.order = theirs.order
				e.built = theirs.built
				e.addDoubt(theirs.doubt)
				b.pending.writeEntry(e)
			}
		}
	})
}

// handOver is called with the states in which a batch's paths were reported.
func (r *Recording) handOver(rep *report) {
	r.eachOther(func(other *Recording) {
		for i, e := range rep.entries {
			if theirs := r.counterpart(e, other.batch); theirs != nil {
				after := rep.outcomes[i].after
				theirs.before = after
				theirs.scanned = &after.State
				theirs.order = lastOrder.Add(1)
				theirs.built = rep.outcomes[i].built && after.Blob == ""
				theirs.left = nil
				other.batch.pending.writeEntry(theirs)
			}
		}
		other.collector.learn(rep)
	})
}

// carryOn starts a new entry from the state in which one was reported.
func (r *Recording) carryOn(reported *entry, state version) *entry {
	e := &entry{path: reported.path, before: state, trail: reported.trail, written: reported.written}
	e.built = state.Skipped == inBulk && r.treeOf(e.path) == buildTree
	if e.trail != nil {
		r.batch.lease.Keep(e.trail)
	}
	r.batch.add(e)
	return e
}
