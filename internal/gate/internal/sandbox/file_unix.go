//go:build unix

package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// identity tells the file at path from others that have been there. A number
// can be used again, so a file's change time counts too.
func identity(path string) [2]int64 {
	var st unix.Stat_t
	if _ = unix.Lstat(path, &st); st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return [2]int64{int64(st.Ino)}
	}
	return [2]int64{int64(st.Ino), st.Ctim.Nano()}
}

// ownDirectory makes dir, and reports whether it is this user's: anyone can
// have put one in the temp directory first.
func ownDirectory(dir string) bool {
	_ = os.Mkdir(dir, 0o700)
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) == os.Geteuid()
}
