package fence

import (
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// owner says who listens somewhere.
type owner int

const (
	nobody owner = iota
	theSession
	someoneElse
)

const (
	// maxRemembered bounds the sockets whose owner is remembered. The others are looked for again.
	maxRemembered = 1 << 14
	// foreignFor is how long a listener stays someone else's. It may have been passing between two processes.
	foreignFor = 2 * time.Second
)

// listeners tells the session's listening sockets from the others on this machine. It knows them by inode.
type listeners struct {
	processes func() []int

	mu      sync.Mutex
	own     map[uint32]bool
	foreign map[uint32]time.Time
}

func newListeners(processes func() []int) *listeners {
	return &listeners{processes: processes, own: map[uint32]bool{}, foreign: map[uint32]time.Time{}}
}

// noteMade remembers a socket that was made for a command, which saves looking for it.
func (l *listeners) noteMade(socket int) {
	var info unix.Stat_t
	if unix.Fstat(socket, &info) == nil {
		l.remember(uint32(info.Ino), theSession)
	}
}

func (l *listeners) remember(inode uint32, found owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.own)+len(l.foreign) >= maxRemembered {
		clear(l.own)
		clear(l.foreign)
	}
	if found == theSession {
		l.own[inode] = true
	} else {
		l.foreign[inode] = time.Now()
	}
}

func (l *listeners) ownerOf(inode uint32) owner {
	l.mu.Lock()
	own := l.own[inode]
	foreign := time.Since(l.foreign[inode]) < foreignFor
	l.mu.Unlock()
	switch {
	case own:
		return theSession
	case foreign:
		return someoneElse
	}
	found := l.search(inode)
	l.remember(inode, found)
	return found
}

func (l *listeners) search(inode uint32) owner {
	wanted := fmt.Sprintf("socket:[%d]", inode)
	for _, pid := range l.processes() {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		descriptors, _ := os.ReadDir(dir) // it may have ended
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(dir + descriptor.Name()); target == wanted {
				return theSession
			}
		}
	}
	return someoneElse
}

// ownerOfPort says who would get a connection to a loopback address.
func (l *listeners) ownerOfPort(address netip.AddrPort) owner {
	inode, err := tcpListener(address)
	switch {
	case err != nil:
		return someoneElse
	case inode == 0:
		return nobody
	}
	return l.ownerOf(inode)
}

// ownerOfUnix says who owns the Unix listeners that match. They are the session's only if all are.
func (l *listeners) ownerOfUnix(matches func(unixListener) bool) owner {
	all, err := unixListeners()
	if err != nil {
		return someoneElse
	}
	found := nobody
	for _, listener := range all {
		if matches(listener) {
			found = max(found, l.ownerOf(listener.inode))
		}
	}
	return found
}
