//go:build unix

package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// ownDirectory makes dir, and reports whether it is this user's: anyone can
// have put one in the temp directory first.
func ownDirectory(dir string) bool {
	_ = os.Mkdir(dir, 0o700)
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) == os.Geteuid()
}
