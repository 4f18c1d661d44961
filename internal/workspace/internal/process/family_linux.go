package process

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Processes lists those of all the commands that are running.
func (s *Supervisor) Processes() []int { return membersOf(s.families()...) }

// SignalAcross sends a signal for a thread, if the target belongs to another of the
// session's commands. Landlock lets a command signal only its own processes.
func (s *Supervisor) SignalAcross(thread, target, signal int) (sent bool) {
	families := s.families()
	if len(families) < 2 || target >= -1 && target <= 1 {
		return false
	}
	// A group lies within one session, and so within its leader's family.
	leader := max(target, -target)
	i := slices.IndexFunc(families, func(p *started) bool { return p.includes(leader) })
	if i < 0 || families[i].includes(thread) {
		return false
	}
	return unix.Kill(target, unix.Signal(signal)) == nil
}

// learnMounts notes the sandbox's mount namespace, which no descendant leaves by accident.
func (p *started) learnMounts(reports *os.File) {
	defer reports.Close()
	var report BubblewrapReport
	if json.NewDecoder(reports).Decode(&report) != nil {
		return
	}
	// While it is held open, no other namespace can get its number.
	pinned, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", report.PID))
	if err != nil {
		return
	}
	var info unix.Stat_t
	p.family.mu.Lock()
	defer p.family.mu.Unlock()
	if p.family.disowned || unix.Fstat(int(pinned.Fd()), &info) != nil || info.Ino != report.Mounts {
		_ = pinned.Close()
		return
	}
	p.family.pinned = pinned
	p.family.mounts = fmt.Sprintf("mnt:[%d]", report.Mounts)
}

func (p *started) sharesMounts(procDir string) bool {
	p.family.mu.Lock()
	defer p.family.mu.Unlock()
	if p.family.pinned == nil {
		return false
	}
	theirs, _ := os.Readlink(procDir + "/ns/mnt")
	return theirs == p.family.mounts
}
