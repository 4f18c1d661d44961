package capture

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay/belay/session"
)

// baselineName is the pending file that mirrors the scanner's cache, so that a
// command cut off by a crash still has something to be compared with.
const baselineName = "baseline"

// scanner finds changes by comparing the workspace with a cache. What it finds
// goes to the newest running command, or to nobody: then it was the user.
type scanner struct {
	*Capture

	mu       sync.Mutex
	roots    map[string]*node
	running  []*Recording
	foreign  map[string]bool // paths that file tools are writing
	baseline pendingFile
	told     map[string]bool
}

func (s *scanner) join(r *Recording) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	if r.batch.pending.open(); r.batch.pending.err != nil {
		return fmt.Errorf("the command did not run, because it could not be recorded for undo: %w", r.batch.pending.err)
	}
	s.running = append(s.running, r)
	return nil
}

func (s *scanner) update(r *Recording) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.running, r) {
		s.refresh()
	}
}

func (s *scanner) leave(r *Recording) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.running, r); i >= 0 {
		s.refresh()
		s.running = slices.Delete(s.running, i, i+1)
	}
}

// disregard keeps a file tool's writes from being put down to a running command.
func (s *scanner) disregard(paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		return
	}
	s.refresh()
	if s.foreign == nil {
		s.foreign = map[string]bool{}
	}
	for _, path := range paths {
		for ; !s.foreign[path]; path = filepath.Dir(path) {
			s.foreign[path] = true
		}
	}
}

// regard ends disregard.
func (s *scanner) regard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.foreign != nil {
		s.refresh()
		s.foreign = nil
	}
}

func (s *scanner) pass() *pass {
	if s.roots == nil {
		s.roots = map[string]*node{}
		for _, root := range outermost(slices.Concat(s.Roots, s.GitDirs)) {
			s.roots[root] = &node{}
		}
	}
	p := newPass(s.Capture)
	for root, n := range s.roots {
		p.root(root, n)
	}
	p.workers.Wait()
	p.traceGone(s.roots)
	return p
}

func (s *scanner) refresh() {
	if s.roots == nil {
		s.baseline = pendingFile{path: filepath.Join(s.PendingDir, baselineName)}
		s.told = map[string]bool{}
		_ = os.Remove(s.baseline.path) // an earlier run's
	}
	p := s.pass()
	if len(s.running) > 0 {
		s.report(p, s.running[len(s.running)-1])
	}
	for chunk := range slices.Chunk(p.found, 1024) {
		updates := make([]*entry, len(chunk))
		for i, d := range chunk {
			updates[i] = &entry{path: d.path, before: d.after}
		}
		s.baseline.write(updates...)
	}
}

func (s *scanner) report(p *pass, r *Recording) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.batch.pending.open(); s.baseline.err != nil {
		r.batch.skip("a crash would have lost this record: " + s.baseline.err.Error())
	}
	for _, d := range p.found {
		if r.batch.entries[d.path] == nil && !s.foreign[d.path] {
			r.batch.add(&entry{path: d.path, before: d.before})
		}
		if e := r.batch.entries[d.path]; e != nil {
			e.scanned = d.after
		}
	}
	// A tree that is left out is named once, and again whenever it is seen to change.
	for _, path := range slices.Sorted(maps.Keys(p.leftOut)) {
		if tree := p.leftOut[path]; tree.changed || !s.told[path] {
			s.told[path] = true
			r.batch.skip("changes inside " + s.name(path) + ", which the scan leaves out: " + tree.why)
		}
	}
}

// recoverInto adds to b whatever differs from the baseline that a crash left.
func (s *scanner) recoverInto(b *batch) {
	baseline, err := readPending(filepath.Join(s.PendingDir, baselineName))
	if err != nil {
		b.skip("what an interrupted command changed: " + err.Error())
		return
	}
	fresh := scanner{Capture: s.Capture}
	for _, d := range fresh.pass().found {
		e := baseline[d.path]
		if e == nil {
			e = &entry{path: d.path}
		}
		if delete(baseline, d.path); !same(e.before, d.after) && b.entries[d.path] == nil {
			e.order, b.entries[d.path] = math.MaxInt64, e
		}
	}
	for path, e := range baseline {
		if e.before != (session.State{}) && b.entries[path] == nil {
			e.order, b.entries[path] = math.MaxInt64, e
		}
	}
}

// Close releases the scan's baseline. Every recording must have ended.
func (c *Capture) Close() error {
	c.scanner.mu.Lock()
	defer c.scanner.mu.Unlock()
	c.scanner.roots = nil
	return c.scanner.baseline.remove()
}
