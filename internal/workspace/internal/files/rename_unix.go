//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// renameKeeps reports whether a new file could take this one's place without losing its owner or a second name.
func renameKeeps(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 1 && int(stat.Uid) == os.Geteuid() && int(stat.Gid) == os.Getegid()
}
