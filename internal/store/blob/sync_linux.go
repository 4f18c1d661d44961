package blob

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem flushes many files with one call.
func syncFileSystem(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd())) == nil
}
