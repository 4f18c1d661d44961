//go:build !unix

package restore

import "io/fs"

func sharedInode(fs.FileInfo) uint64 { return 0 }
