package intercept

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// call names a system call apart from its number.
type call int

const (
	open call = iota
	creat
	link
	unlink
	mknod
	chmod
	rename
	mkdir
	rmdir
	symlink
	truncate
	truncate64
	fchmod
	openat
	mkdirat
	mknodat
	unlinkat
	renameat
	linkat
	symlinkat
	fchmodat
	renameat2
	openat2
	fchmodat2
	connect
	ioUringSetup
	socket
	socketcall
	ioctl
	sendto
	sendmsg
	sendmmsg
	callCount
)

// abi is one way of making system calls. A zero number is a call that it lacks.
type abi struct {
	arch    uint32
	numbers [callCount]uint32
}

// abis returns the native ABI and the 32-bit one that its kernels also run.
func abis() []abi {
	switch runtime.GOARCH {
	case "amd64":
		return []abi{{unix.AUDIT_ARCH_X86_64, [callCount]uint32{
			open: 2, creat: 85, link: 86, unlink: 87, mknod: 133, chmod: 90, rename: 82, mkdir: 83, rmdir: 84,
			symlink: 88, truncate: 76, fchmod: 91, openat: 257, mkdirat: 258, mknodat: 259, unlinkat: 263,
			renameat: 264, linkat: 265, symlinkat: 266, fchmodat: 268, renameat2: 316, openat2: 437, fchmodat2: 452,
			connect: 42, ioUringSetup: 425, socket: 41, ioctl: 16, sendto: 44, sendmsg: 46, sendmmsg: 307,
		}}, {unix.AUDIT_ARCH_I386, [callCount]uint32{
			open: 5, creat: 8, link: 9, unlink: 10, mknod: 14, chmod: 15, rename: 38, mkdir: 39, rmdir: 40,
			symlink: 83, truncate: 92, truncate64: 193, fchmod: 94, openat: 295, mkdirat: 296, mknodat: 297, unlinkat: 301,
			renameat: 302, linkat: 303, symlinkat: 304, fchmodat: 306, renameat2: 353, openat2: 437, fchmodat2: 452,
			connect: 362, ioUringSetup: 425, socket: 359, socketcall: 102, ioctl: 54, sendto: 369, sendmsg: 370, sendmmsg: 345,
		}}}
	case "arm64":
		return []abi{{unix.AUDIT_ARCH_AARCH64, [callCount]uint32{
			truncate: 45, fchmod: 52, openat: 56, mkdirat: 34, mknodat: 33, unlinkat: 35,
			renameat: 38, linkat: 37, symlinkat: 36, fchmodat: 53, renameat2: 276, openat2: 437, fchmodat2: 452,
			connect: 203, ioUringSetup: 425, socket: 198, ioctl: 29, sendto: 206, sendmsg: 211, sendmmsg: 269,
		}}, {unix.AUDIT_ARCH_ARM, [callCount]uint32{
			open: 5, creat: 8, link: 9, unlink: 10, mknod: 14, chmod: 15, rename: 38, mkdir: 39, rmdir: 40,
			symlink: 83, truncate: 92, truncate64: 193, fchmod: 94, openat: 322, mkdirat: 323, mknodat: 324, unlinkat: 328,
			renameat: 329, linkat: 330, symlinkat: 331, fchmodat: 333, renameat2: 382, openat2: 437, fchmodat2: 452,
			connect: 283, ioUringSetup: 425, socket: 281, ioctl: 54, sendto: 290, sendmsg: 296, sendmmsg: 374,
		}}}
	}
	return nil
}
