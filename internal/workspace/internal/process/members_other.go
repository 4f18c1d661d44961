//go:build unix && !linux

package process

import "syscall"

const canListProcesses = false

func (p *Process) members() []int { return nil }

// Writing is for the journal, which this system lacks.
func (p *Process) Writing() map[string]bool { return nil }

func inNamespace(*syscall.SysProcAttr) {}

func isRunning(int) bool { return false }
