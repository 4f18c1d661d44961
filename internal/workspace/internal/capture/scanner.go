package capture

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// baselineName is the pending file that mirrors the scanner's cache, so that a
// command cut off by a crash still has something to be compared with.
const baselineName = "baseline"

// scanner finds changes by comparing the workspace with a cache. What it finds goes
// to the newest running command that may have written it, or else it was the user.
type scanner struct {
	*Capture

	mu        sync.Mutex
	roots     map[string]*node
	running   []*scan
	ownWrites map[string]bool // the paths that a file tool is writing, and their parents
	baseline  pendingFile
	named     map[string]bool // the left-out trees that a record has named
}

func (s *scanner) join(command *scan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	command.batch.pending.create()
	if err := command.batch.pending.err; err != nil {
		return err
	}
	s.running = append(s.running, command)
	return nil
}

func (s *scanner) update(command *scan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.running, command) {
		s.refresh()
	}
}

func (s *scanner) leave(command *scan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.running, command); i >= 0 {
		s.refresh()
		s.running = slices.Delete(s.running, i, i+1)
	}
}

// beginOwnWrite keeps a file tool's writes from being put down to a running command.
func (s *scanner) beginOwnWrite(paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		return
	}
	s.refresh()
	if s.ownWrites == nil {
		s.ownWrites = map[string]bool{}
	}
	for _, path := range paths {
		for ; !s.ownWrites[path]; path = filepath.Dir(path) {
			s.ownWrites[path] = true
		}
	}
}

// endOwnWrite takes the file tool's writes into the cache.
func (s *scanner) endOwnWrite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ownWrites != nil {
		s.refresh()
		s.ownWrites = nil
	}
}

func (s *scanner) walkWorkspace() *pass {
	if s.roots == nil {
		s.roots = map[string]*node{}
		for _, root := range outermost(slices.Concat(s.Roots, s.GitDirs)) {
			s.roots[root] = &node{}
		}
	}
	p := newPass(s.Capture)
	for root, n := range s.roots {
		info, _ := s.lstat(root)
		p.visit(root, n, info)
	}
	p.workers.Wait()
	p.traceGone(s.roots)
	return p
}

func (s *scanner) refresh() {
	if s.roots == nil {
		s.baseline = pendingFile{path: filepath.Join(s.PendingDir, baselineName)}
		s.named = map[string]bool{}
		_ = os.Remove(s.baseline.path) // an earlier run's
	}
	p := s.walkWorkspace()
	if len(s.running) > 0 {
		s.distribute(p.found)
		s.nameGaps(p, s.running[len(s.running)-1])
	}
	s.baseline.inOneWrite(func() {
		for _, d := range p.found {
			s.baseline.writeEntry(&entry{path: d.path, before: d.after})
		}
	})
}

func (s *scanner) distribute(found []difference) {
	for _, command := range slices.Backward(s.running) {
		var rest []difference
		command.mu.Lock()
		command.batch.pending.inOneWrite(func() {
			for _, d := range found {
				switch {
				case s.ownWrites[d.path]:
				case command.mayHaveWritten(d.path):
					command.add(d)
				default:
					rest = append(rest, d)
				}
			}
		})
		command.mu.Unlock()
		found = rest
	}
}

// nameGaps names a tree that is left out once, and again whenever it is seen to change.
func (s *scanner) nameGaps(p *pass, command *scan) {
	command.mu.Lock()
	defer command.mu.Unlock()
	if s.baseline.err != nil {
		command.batch.skip("a crash would have lost this record: " + s.baseline.err.Error())
	}
	for _, path := range slices.Sorted(maps.Keys(p.leftOut)) {
		if tree := p.leftOut[path]; tree.changed || !s.named[path] {
			s.named[path] = true
			command.batch.skip("changes inside " + s.name(path) + ", which the scan leaves out: " + tree.why)
		}
	}
}

func (s *scanner) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roots = nil
	return s.baseline.remove()
}
