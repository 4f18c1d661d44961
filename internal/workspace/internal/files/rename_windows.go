package files

import "io/fs"

// renameKeeps is false because a new file would not have the old one's access list.
func renameKeeps(fs.FileInfo) bool { return false }
