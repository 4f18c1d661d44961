package store

import (
	"os"
	"path/filepath"
)

// ImportMark is the file that marks the session at path as one that came from an archive.
func ImportMark(path string) string { return filepath.Join(SideDir(path), "imported") }

// Imported reports whether the session at path came from an archive, so that
// nothing in it was done in this workspace or chosen by this user.
func Imported(path string) bool {
	_, err := os.Lstat(ImportMark(path))
	return err == nil
}
