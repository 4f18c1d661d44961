package intercept

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Progress reports whether the call is known to have returned: its thread has
// gone, or waits in something else. The kernel does not say what a running thread
// does, so for one userTime is how long it has run its own code.
func (c Call) Progress() (returned bool, userTime time.Duration) {
	dir := fmt.Sprintf("/proc/%d/task/%[1]d/", c.thread)
	text, err := os.ReadFile(dir + "syscall")
	if err != nil {
		return true, 0
	}
	// It holds "running", or the number and the arguments of a call.
	fields := strings.Fields(string(text))
	if len(fields) == 1 {
		return false, readUserTime(dir + "stat")
	}
	if len(fields) <= len(c.args) || fields[0] != strconv.Itoa(int(c.number)) {
		return true, 0
	}
	for i, arg := range c.args {
		if value, _ := strconv.ParseUint(fields[1+i], 0, 64); uint32(value) != arg {
			return true, 0
		}
	}
	return false, readUserTime(dir + "stat")
}

func readUserTime(statFile string) time.Duration {
	const (
		utimeField = 11 // counted from the state, which follows the name
		clockTick  = 10 * time.Millisecond
	)
	text, _ := os.ReadFile(statFile)
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= utimeField {
		return 0
	}
	ticks, _ := strconv.Atoi(string(fields[utimeField]))
	return time.Duration(ticks) * clockTick
}
