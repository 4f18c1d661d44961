package runner

import "errors"

// FenceHolds returns why commands cannot be fenced on this machine, or nil.
func (r *Runner) FenceHolds() error { return errors.New("this build has no fence") }

// FenceLetsRead reports whether a fenced command could read a path, which must be absolute and resolved.
func (r *Runner) FenceLetsRead(path string) bool { return r.sandbox.FenceLetsRead(path) }
