package authorship

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// notifier is an inotify instance.
type notifier struct {
	fd          int
	stopFD      int // an eventfd
	mostWatches int
	buffer      [16 << 10]byte
}

var eventKinds = [...]struct {
	mask uint32
	kind eventKind
}{
	{unix.IN_OPEN, opened},
	{unix.IN_MODIFY, written},
	{unix.IN_CLOSE_NOWRITE, closedByReader},
	{unix.IN_CLOSE_WRITE, closedByWriter},
	{unix.IN_CREATE, created},
	{unix.IN_DELETE, deleted},
	{unix.IN_MOVED_FROM, movedAway},
	{unix.IN_MOVED_TO, movedHere},
	{unix.IN_Q_OVERFLOW, overflowed},
	{unix.IN_IGNORED, watchEnded},
}

func openNotifier() (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	stopFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	// The limit is shared with the user's editor and the agent's dev server.
	return &notifier{fd: fd, stopFD: stopFD, mostWatches: userWatchLimit() / 4}, nil
}

func userWatchLimit() int {
	const lowestDefault = 8192
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil {
		return lowestDefault
	}
	return limit
}

func (n *notifier) watch(dir string) (watchID, error) {
	const events = unix.IN_OPEN | unix.IN_MODIFY | unix.IN_CLOSE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	// Without MASK_ADD, watching a directory again would miss events for a moment.
	const flags = unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK | unix.IN_MASK_ADD
	id, err := unix.InotifyAddWatch(n.fd, dir, events|flags)
	return watchID(id), err
}

// watchFile reports a file's opens and closes a second time, under another id.
func (n *notifier) watchFile(path string) (watchID, error) {
	id, err := unix.InotifyAddWatch(n.fd, path, unix.IN_OPEN|unix.IN_CLOSE|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
	return watchID(id), err
}

func (n *notifier) unwatch(id watchID) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(id)) // it fails only if the directory has gone
}

// events yields what is queued, without waiting for more.
func (n *notifier) events(yield func(event) bool) {
	const longestEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	for {
		size, err := unix.Read(n.fd, n.buffer[:])
		if err != nil {
			return
		}
		for rest := n.buffer[:size]; len(rest) > 0; {
			var e event
			e, rest = parseEvent(rest)
			if !yield(e) {
				return
			}
		}
		if size <= len(n.buffer)-longestEvent {
			return
		}
	}
}

// parseEvent reads a struct inotify_event: wd, mask, cookie, len and a padded name.
func parseEvent(data []byte) (e event, rest []byte) {
	end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(data[12:])
	e.watch = watchID(binary.NativeEndian.Uint32(data))
	e.name = bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
	mask := binary.NativeEndian.Uint32(data[4:])
	for _, known := range eventKinds {
		if mask&known.mask != 0 {
			e.kind = known.kind
		}
	}
	return e, data[end:]
}

// wait returns true when events have come, and false once stop has been called.
func (n *notifier) wait() bool {
	fds := []unix.PollFd{{Fd: int32(n.fd), Events: unix.POLLIN}, {Fd: int32(n.stopFD), Events: unix.POLLIN}}
	_, err := unix.Poll(fds, -1)
	return (err == nil || errors.Is(err, unix.EINTR)) && fds[1].Revents == 0
}

func (n *notifier) stop() { _, _ = unix.Write(n.stopFD, binary.NativeEndian.AppendUint64(nil, 1)) }

func (n *notifier) close() {
	_ = unix.Close(n.stopFD)
	_ = unix.Close(n.fd)
}
