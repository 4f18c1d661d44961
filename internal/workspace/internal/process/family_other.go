//go:build !linux

package process

import "os"

// Processes lists none: only Linux says which there are.
func (*Supervisor) Processes() []int { return nil }

// SignalAcross sends nothing on this system.
func (*Supervisor) SignalAcross(thread, target, signal int) (sent bool) { return false }

func (*started) learnMounts(reports *os.File) { _ = reports.Close() }
