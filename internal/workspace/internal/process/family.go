package process

import (
	"maps"
	"slices"
)

// BubblewrapReport is what bubblewrap writes to its --info-fd.
type BubblewrapReport struct {
	PID    int    `json:"child-pid"`
	Mounts uint64 `json:"mnt-namespace"`
}

// The descriptors that a process inherits beside its streams. 3 is for Spec.Control.
const (
	ReportDescriptor    = 4 // see Spec.Reports
	FirstFileDescriptor = 5 // see Spec.Files
)

func (s *Supervisor) enrol(p *started) {
	if p.spec.Outsider {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live == nil {
		s.live = map[*started]bool{}
	}
	s.live[p] = true
}

func (s *Supervisor) forget(p *started) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.live, p)
}

func (s *Supervisor) families() []*started {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.live))
}
