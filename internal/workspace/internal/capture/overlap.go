package capture

import (
	"maps"

	"github.com/belay/belay/session"
)

// A background command runs beside other calls, and they may write the same path.
// Its records must still join up, or a rewind takes the gap for the user's edit. So
// whichever reports first starts from the earliest state that any of them saw, and
// the others go on from where it ended.

// eachOther calls fn, under its lock, for each other recording that has yet to make its last report.
func (r *Recording) eachOther(fn func(*Recording)) {
	for key := range r.open.Range {
		if other := key.(*Recording); other != r {
			other.mu.Lock()
			fn(other)
			other.mu.Unlock()
		}
	}
}

// adoptEarlier is called before b is compared.
func (r *Recording) adoptEarlier(b *batch) {
	r.eachOther(func(other *Recording) {
		for path, theirs := range other.batch.entries {
			if e := b.entries[path]; e != nil && theirs.order < e.order && r.outerGitDir(path) == "" {
				*e = entry{path: path, before: r.contents(theirs), order: theirs.order, written: e.written, scanned: e.scanned}
				b.add(e)
			}
		}
	})
}

// handOver is called with the states in which b's paths were reported.
func (r *Recording) handOver(b *batch, after map[string]session.State) {
	r.eachOther(func(other *Recording) {
		for path, state := range after {
			if e := other.batch.entries[path]; e != nil && r.outerGitDir(path) == "" {
				*e = entry{path: path, before: state, written: e.written, scanned: state}
				other.batch.add(e)
			}
		}
		if r.mechanism == Scan && other.mechanism == Scan {
			other.outrunScan(b, after)
		}
	})
}

// outrunScan takes on the paths of b that changed again before they were reported,
// since the next scan would start them from the older state in its cache.
func (r *Recording) outrunScan(b *batch, after map[string]session.State) {
	for path, state := range after {
		if r.batch.entries[path] == nil && !same(b.entries[path].scanned, state) {
			r.batch.add(&entry{path: path, before: state, scanned: state})
		}
	}
}

// keepEarliest leaves each path to the recovered recording that saw it first.
func keepEarliest(found []*Recording) {
	first := map[string]*entry{}
	for _, r := range found {
		for path, e := range r.batch.entries {
			if first[path] == nil || e.order < first[path].order {
				first[path] = e
			}
		}
	}
	for _, r := range found {
		maps.DeleteFunc(r.batch.entries, func(path string, e *entry) bool { return first[path] != e && r.outerGitDir(path) == "" })
	}
}
