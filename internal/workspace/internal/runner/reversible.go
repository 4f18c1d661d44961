package runner

import (
	"github.com/belay/belay/internal/workspace/internal/capture"
	"github.com/belay/belay/internal/workspace/internal/intercept"
)

// FenceLetsWrite reports whether a fenced command could write a path, which must be absolute and resolved.
func (r *Runner) FenceLetsWrite(path string) bool { return r.sandbox.FenceLetsWrite(path) }

// PreventsLoss reports whether Command.PreventLoss has an effect on this machine.
func (r *Runner) PreventsLoss() bool {
	return intercept.Available() == nil && r.cfg.Capture != capture.Scan.Name()
}

// Environ returns the environment that commands start from.
func (r *Runner) Environ() []string { return r.env.entries }
