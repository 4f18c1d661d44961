//go:build unix

package capture

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/session"
)

// openPlain keeps an open from following a link or waiting on a pipe that has just replaced the file.
const openPlain = unix.O_NOFOLLOW | unix.O_NONBLOCK

func lstat(path string) (meta, error) { return directory(unix.AT_FDCWD).lstat(path) }

// readOnce spares the five further system calls that os.File makes.
func readOnce(file string, buf []byte) (int, error) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_CLOEXEC|openPlain, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return unix.Read(fd, buf)
}

// directory spares each lstat the walk from the root.
type directory int

func openDirectory(path string) (directory, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return directory(fd), err
}

func (d directory) close() { _ = unix.Close(int(d)) }

//nolint:unconvert // the field types differ by system
func (d directory) lstat(name string) (meta, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return meta{}, err
	}
	m := meta{
		mode: uint32(st.Mode) & 0o7777, links: uint32(st.Nlink), size: st.Size,
		mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano(), inode: inode{uint64(st.Dev), st.Ino},
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		m.kind = session.TypeFile
	case unix.S_IFDIR:
		m.kind = session.TypeDir
	case unix.S_IFLNK:
		m.kind = session.TypeSymlink
	default:
		return meta{}, nil
	}
	return m, nil
}
