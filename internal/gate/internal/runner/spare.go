package runner

import (
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/gate/internal/process"
	"github.com/belay/belay/internal/gate/internal/sandbox"
)

// spare is a shell that already waits in its sandbox, so that the next command
// does not have to wait for either to start.
type spare struct {
	ready    chan struct{}
	begun    time.Time
	key      string
	launched *launched // nil if it did not start
}

// key is the same for two setups if a shell started for one serves the other,
// and empty if s cannot use a spare.
func (r *Runner) key(s setup) string {
	// A Landlock ruleset is quick to make, and depends on more than the plan.
	// An overlay must not be mounted while file tools write to its upper layer.
	if len(s.Argv)+len(s.ExtraEnv) > 0 || s.Stdin != nil || s.Terminal || s.Hook || s.Unconfined || s.GitOnly || !s.merged || r.view != nil ||
		s.backend != nil && s.backend.Name != sandbox.Bubblewrap || process.Getenv(r.env, "BASH_ENV") != "" {
		return ""
	}
	key := fmt.Sprintln(s.listens)
	if s.plan != nil {
		key += s.plan.Fingerprint()
	}
	return key
}

// Prepare gets the next command's sandbox ready, in the background. Start does
// so by itself for the command after; call it if a first one is likely.
func (r *Runner) Prepare() { r.prepare(nil) }

func (r *Runner) prepare(like *setup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := 1
	if r.hurried { // commands come faster than one sandbox is built
		wanted = 2
	}
	for len(r.spares) < wanted && !r.closed {
		sp := &spare{ready: make(chan struct{}), begun: time.Now()}
		r.spares = append(r.spares, sp)
		go r.build(sp, like)
	}
}

func (r *Runner) build(sp *spare, s *setup) {
	defer close(sp.ready)
	if shell, err := r.shell(); err != nil || process.Hold(shell[0]) == nil {
		return
	}
	if s == nil {
		first := r.setUp(Command{})
		s = &first
	}
	// The key comes first: if a file is replaced meanwhile, it fits no later plan.
	if sp.key = r.key(*s); sp.key == "" {
		return
	}
	if l, err := r.launch(*s, nil); err == nil { // else the command itself will meet the error
		sp.launched = l
	}
}

// buildTime is about how long bubblewrap takes on a busy machine.
const buildTime = 15 * time.Millisecond

// takeSpare returns a waiting shell that suits key, and ends those that do not.
func (r *Runner) takeSpare(key string, confined bool) *launched {
	for key != "" {
		r.mu.Lock()
		if len(r.spares) == 0 {
			r.mu.Unlock()
			break
		}
		sp := r.spares[0]
		r.spares, r.hurried = r.spares[1:], confined && (r.hurried || time.Since(sp.begun) < buildTime)
		r.mu.Unlock()
		if <-sp.ready; sp.key == key {
			return sp.launched
		}
		r.discard(sp)
	}
	return nil
}

func (r *Runner) discard(spares ...*spare) {
	for _, sp := range spares {
		r.busy.Go(func() {
			if <-sp.ready; sp.launched != nil {
				sp.launched.Copy(io.Discard, io.Discard)
				sp.launched.Kill()
			}
		})
	}
}
