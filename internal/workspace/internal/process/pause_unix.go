//go:build unix

package process

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Pause freezes the process and its descendants until Resume. It waits a moment for that to take hold.
func (p *Process) Pause() {
	for deadline := time.Now().Add(termination); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		// Signalling again catches what was forked meanwhile.
		if members := p.signalAll(unix.SIGSTOP); !slices.ContainsFunc(members, isRunning) {
			return
		}
	}
}

// Resume ends a Pause.
func (p *Process) Resume() { p.signalAll(unix.SIGCONT) }

func (p *Process) signalAll(signal unix.Signal) (members []int) {
	if closed(p.done) || p.spec.Terminal {
		return nil
	}
	_ = unix.Kill(-p.cmd.Process.Pid, signal) // the group may have ended by itself
	members = p.members()
	for _, pid := range members {
		_ = unix.Kill(pid, signal)
	}
	return members
}
