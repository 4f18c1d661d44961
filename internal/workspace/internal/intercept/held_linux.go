package intercept

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanHold returns why Options.Sockets cannot be used here, or nil.
func CanHold() error { return canHold() }

var canHold = sync.OnceValue(func() error {
	if err := Available(); err != nil {
		return err
	}
	// Older kernels let a signal restart a call that Belay has already made.
	if !kernelIsAtLeast(5, 19) {
		return errors.New("it needs Linux 5.19 or later")
	}
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return fmt.Errorf("pidfd_open: %w", err)
	}
	defer unix.Close(self)
	copied, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		return fmt.Errorf("pidfd_getfd: %w (Docker allows it with --cap-add SYS_PTRACE)", err)
	}
	return unix.Close(copied)
})

func kernelIsAtLeast(wantMajor, wantMinor int) bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	}
	return major > wantMajor || major == wantMajor && minor >= wantMinor
}

// delegates reports whether Belay may make a call in the command's place.
func (o Options) delegates(c call) bool {
	switch c {
	case socket, connect:
		return o.Sockets != nil
	case kill:
		return o.Signal != nil
	}
	return false
}

// delegate hands a call to Options.Sockets or Options.Signal, and reports whether it is theirs to answer.
func (l *Listener) delegate(d *decoder, n *notification) bool {
	if d.Sockets == nil && d.Signal == nil {
		return false
	}
	args := n.args
	numbers := &d.abis[0].numbers
	if n.arch != d.abis[0].arch {
		numbers = &d.abis[1].numbers
		args[1] &= 0xffffffff
	}
	c := call(slices.Index(numbers[:], n.number))
	if !d.delegates(c) {
		return false
	}
	listener, err := unix.FcntlInt(uintptr(l.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		_ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response{id: n.id, errno: -int32(unix.ENFILE)}))
		return true
	}
	held := &Held{listener: listener, id: n.id, thread: int(n.pid)}
	number := func(i int) int { return int(int32(args[i])) }
	switch c {
	case socket:
		d.Sockets.Socket(held, number(0), number(1), number(2))
	case connect:
		d.pid = held.thread
		d.err = nil
		address := bytes.Clone(d.read(args[1], min(max(number(2), 0), unix.SizeofSockaddrAny)))
		if d.err != nil {
			held.Return(d.err)
			return true
		}
		go d.Sockets.Connect(held, number(0), address)
	case kill:
		if d.Signal(held.thread, number(0), number(1)) {
			held.Return(nil)
		} else {
			held.Continue()
		}
	}
	return true
}

func (h *Held) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	return (&Listener{fd: h.listener}).ioctl(request, arg)
}

func (h *Held) answer(r response) {
	r.id = h.id
	_ = h.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // it fails only if the caller has died
	_ = unix.Close(h.listener)
}

// Continue lets the kernel make the call. That is sound only if the decision rested on registers alone.
func (h *Held) Continue() { h.answer(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) }

// Return ends the call with success, with the errno in err, or else with EACCES.
func (h *Held) Return(err error) {
	errno, known := errors.AsType[unix.Errno](err)
	if err != nil && !known {
		errno = unix.EACCES
	}
	h.answer(response{errno: -int32(errno)})
}

// addition is struct seccomp_notif_addfd.
type addition struct {
	id       uint64
	flags    uint32
	source   uint32
	_        uint32
	newFlags uint32
}

// ReturnDescriptor ends the call with a copy of one of Belay's descriptors as its result.
func (h *Held) ReturnDescriptor(descriptor int, closeOnExec bool) {
	add := addition{id: h.id, source: uint32(descriptor)}
	if closeOnExec {
		add.newFlags = unix.O_CLOEXEC
	}
	// SECCOMP_ADDFD_FLAG_SEND would save a step, but a signal to Belay can then lose the descriptor.
	for {
		request := uintptr(unix.SECCOMP_IOCTL_NOTIF_ADDFD)
		theirs, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(h.listener), request, uintptr(unsafe.Pointer(&add)))
		switch errno {
		case 0:
			h.answer(response{value: int64(theirs)})
			return
		case unix.EINTR:
		default:
			h.Return(errno)
			return
		}
	}
}

// Borrow returns a copy of one of the caller's descriptors, which must be closed.
func (h *Held) Borrow(descriptor int) (int, error) {
	const anyThread = unix.O_EXCL // PIDFD_THREAD, since Linux 6.9
	process, err := unix.PidfdOpen(h.thread, anyThread)
	if errors.Is(err, unix.EINVAL) {
		process, err = unix.PidfdOpen(processOf(h.thread), 0)
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	// Had the caller died, its number could be another process's by now.
	if errno := h.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&h.id)); errno != 0 {
		return -1, errno
	}
	return unix.PidfdGetfd(process, descriptor, 0)
}

func processOf(thread int) int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(number) // zero names no process
	return pid
}
