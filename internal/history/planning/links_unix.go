//go:build unix

package planning

import (
	"io/fs"
	"syscall"
)

// sharedInode returns the inode of a file that has several names, else 0.
func sharedInode(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
		return stat.Ino
	}
	return 0
}
