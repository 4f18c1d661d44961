//go:build !linux

package restore

import "os"

const canSyncFileSystem = false

func newFileSystemSyncer() func(*os.File) error { return (*os.File).Sync }
