package fence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// connectUnix connects a Unix socket if the session opened the other end, or the rules allow that one.
func (g *Gateway) connectUnix(c *connection, style int) error {
	name := c.address[2:]
	if binary.NativeEndian.Uint16(c.address) != unix.AF_UNIX || len(name) == 0 {
		return unix.EINVAL
	}
	// Datagrams can be sent without connecting, so a refusal here would stop nothing.
	guarded := style != unix.SOCK_DGRAM
	if name[0] == 0 {
		if guarded {
			owner := g.fence.listeners.ownerOfUnix(func(l unixListener) bool { return bytes.Equal(l.name, name) })
			if owner == nobody {
				return unix.ECONNREFUSED
			}
			if owner != theSession && !g.rules.Socket("@"+string(bytes.TrimRight(name[1:], "\x00"))) {
				return unix.EACCES
			}
		}
		return c.asWished()
	}

	// From here on the socket is known by a descriptor, so its path can be swapped to no effect.
	process := "/proc/" + strconv.Itoa(c.call.ThreadID())
	file, err := openAs(process, unix.ByteSliceToString(name))
	if err != nil {
		return err
	}
	defer unix.Close(file)
	byDescriptor := "/proc/self/fd/" + strconv.Itoa(file)
	if guarded {
		if err := g.admitSocket(process, file, byDescriptor); err != nil {
			return err
		}
	}
	return connect(c.socket, append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), byDescriptor+"\x00"...))
}

// openAs opens a path as a process sees it, through its own mounts.
func openAs(process, path string) (int, error) {
	if !strings.HasPrefix(path, "/") {
		dir, err := os.Readlink(process + "/cwd")
		if err != nil {
			return -1, err
		}
		path = dir + "/" + path
	}
	// Programs reach a socket with a long path through a descriptor of its directory.
	if rest, ok := strings.CutPrefix(path, "/proc/self/fd/"); ok {
		number, below, _ := strings.Cut(rest, "/")
		dir, err := os.Readlink(process + "/fd/" + number)
		if err != nil {
			return -1, err
		}
		path = strings.TrimSuffix(dir+"/"+below, "/")
	}
	root, err := unix.Open(process+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	return unix.Openat2(root, path, how)
}

func (g *Gateway) admitSocket(process string, file int, byDescriptor string) error {
	var info unix.Statx_t
	if err := unix.Statx(file, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &info); err != nil {
		return err
	}
	device := deviceOfMount(process, info.Mnt_id)
	owner := g.fence.listeners.ownerOfUnix(func(l unixListener) bool {
		return l.fileInode == uint32(info.Ino) && l.device == device
	})
	if owner == theSession {
		return nil
	}
	path, err := os.Readlink(byDescriptor)
	switch {
	case err != nil:
		return err
	case g.rules.Socket(path):
		return nil
	case owner == nobody: // a server clears its old socket away on this error
		return unix.ECONNREFUSED
	}
	return unix.EACCES
}

// deviceOfMount returns a mount's device as the kernel numbers it. On btrfs and overlayfs, stat gives another.
func deviceOfMount(process string, id uint64) uint32 {
	mounts, _ := os.ReadFile(process + "/mountinfo") // without it no socket is the session's
	for line := range strings.Lines(string(mounts)) {
		var mount, parent uint64
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%d %d %d:%d", &mount, &parent, &major, &minor); err == nil && mount == id {
			const minorBits = 20
			return major<<minorBits | minor
		}
	}
	return 0
}
