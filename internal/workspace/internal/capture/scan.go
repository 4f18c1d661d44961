package capture

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/belay/belay/session"
)

type scanMechanism struct{}

func (scanMechanism) Name() string { return "scan" }

func (scanMechanism) Intercepts() bool { return false }

func (scanMechanism) newCollector(r *Recording) collector { return &scan{Recording: r} }

// recoverUnwritten adds whatever differs from the baseline that a crash left.
func (scanMechanism) recoverUnwritten(r *Recording, crash crash) {
	baseline, err := readPending(filepath.Join(r.PendingDir, baselineName))
	if err != nil {
		r.batch.skip("what an interrupted command changed: " + err.Error())
		return
	}
	add := func(path string, before, now version) {
		if r.batch.entries[path] != nil || sameState(before.State, now.State) {
			return
		}
		e := &entry{path: path, before: before, order: math.MaxInt64}
		if crash.precedes(now.info) || r.isBetweenCalls(path) {
			e.doubt = session.DoubtBetweenCalls
		}
		r.batch.entries[path] = e
	}
	fresh := scanner{Capture: r.Capture}
	for _, d := range fresh.walkWorkspace().found {
		var before version
		if e := baseline.entries[d.path]; e != nil {
			before = e.before
		}
		delete(baseline.entries, d.path)
		now := d.after
		now.info, _ = r.lstat(d.path)
		add(d.path, before, now)
	}
	for path, e := range baseline.entries {
		add(path, e.before, version{})
	}
}

// isBetweenCalls reports whether a change that a scan finds now is more likely the
// user's than the command's. A job runs for long, and its user goes on working.
func (r *Recording) isBetweenCalls(path string) bool {
	return r.header.Background && !slices.Contains(r.header.Outputs, path)
}

// scan collects one command's changes from the session's scanner.
type scan struct {
	idleCollector
	*Recording
}

func (s *scan) start() error {
	if s.options.Outputs != nil {
		s.header.Outputs = slices.DeleteFunc(s.options.Outputs(), s.exists)
	}
	if err := s.scanner.join(s); err != nil {
		return fmt.Errorf("the command did not run, because it could not be recorded for undo: %w", err)
	}
	return nil
}

func (s *scan) catchUp() { s.scanner.update(s) }

func (s *scan) stop() { s.scanner.leave(s) }

func (s *scan) resume(rep *report) {
	s.batch.pending.create() // its presence tells Recover that a command was running
	s.learn(rep)
}

// learn takes on the paths that were reported in another state than the scanner
// has seen, since the next scan would start them from the older one.
func (s *scan) learn(rep *report) {
	for e, state := range rep.latest {
		seen := e.scanned != nil && sameState(*e.scanned, state.State)
		if !seen && s.batch.entries[e.path] == nil && state.Skipped != inBulk && !e.isPartOfMove() {
			s.batch.add(&entry{path: e.path, before: state})
		}
	}
}

// doubt is never empty: a scan does not see who wrote.
func (s *scan) doubt(e *entry, after version) string {
	changedSinceScan := e.scanned == nil || !sameState(*e.scanned, after.State)
	if changedSinceScan && s.isBetweenCalls(e.path) {
		return session.DoubtBetweenCalls
	}
	return session.DoubtUnwatched
}

func (s *scan) mayHaveWritten(path string) bool {
	return s.options.Unwritable == nil || !s.options.Unwritable(path)
}

// add notes a difference that a scan has found. It needs the recording's lock.
func (s *scan) add(d difference) {
	e := s.batch.entries[d.path]
	isNew := e == nil
	if isNew {
		e = &entry{path: d.path, before: d.before}
	} else if sameState(e.before.State, d.after.State) && e.scanned == nil {
		return // this is the state that learn took on
	}
	e.scanned = &d.after.State
	doubt := e.doubt
	if s.isBetweenCalls(d.path) {
		e.addDoubt(session.DoubtBetweenCalls)
	}
	if isNew || e.doubt != doubt {
		s.batch.add(e)
	}
}
