package capture

import (
	"maps"

	"github.com/belay/belay/internal/workspace/internal/authorship"
)

// agent is the session's recordings together, as the watcher sees them.
type agent struct{ *Capture }

// OpenForWriting implements authorship.Agent.
func (a agent) OpenForWriting() (paths map[string]bool, ok bool) {
	paths = map[string]bool{}
	for r := range a.openRecordings {
		if r.mechanism.Intercepts() && r.processes.Load() == nil {
			return nil, false // they are starting
		}
		maps.Copy(paths, r.openForWriting())
	}
	return paths, true
}

// Learned implements authorship.Agent. It writes the news down, in case of a crash.
func (a agent) Learned(trails []*authorship.Trail) {
	for r := range a.openRecordings {
		r.noteVerdicts(trails)
	}
}

func (r *Recording) noteVerdicts(trails []*authorship.Trail) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batch.pending.inOneWrite(func() {
		for _, trail := range trails {
			e := r.batch.entries[trail.Path]
			if e == nil || e.trail != trail {
				continue
			}
			verdict := trail.Known()
			if verdict.Finding == authorship.Shared {
				e.applyVerdict(verdict)
			}
			e.left = fingerprintOf(verdict.Left)
			r.batch.pending.writeUpdate(e)
		}
	})
}
