//go:build !unix

package planning

import "io/fs"

func sharedInode(fs.FileInfo) uint64 { return 0 }
