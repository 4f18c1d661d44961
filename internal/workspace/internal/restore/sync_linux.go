package restore

import (
	"os"

	"golang.org/x/sys/unix"
)

const canSyncFileSystem = true

// newFileSystemSyncer returns a function that syncs the file system of a directory, once for each.
func newFileSystemSyncer() func(*os.File) error {
	synced := map[uint64]bool{}
	return func(dir *os.File) error {
		var stat unix.Stat_t
		if err := unix.Fstat(int(dir.Fd()), &stat); err != nil {
			return err
		}
		device := uint64(stat.Dev) //nolint:unconvert // its width differs between architectures
		if synced[device] {
			return nil
		}
		synced[device] = true
		return unix.Syncfs(int(dir.Fd()))
	}
}
