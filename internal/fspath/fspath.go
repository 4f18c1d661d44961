// Package fspath compares the paths of files.
package fspath

import (
	"os"
	"slices"
	"strings"
)

// Within reports whether path is dir or lies below it. Both are clean. It does not look at the disk.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || dir != "" && os.IsPathSeparator(dir[len(dir)-1]))
}

// Below returns the test for paths that lie below one of the roots, and are none of them.
func Below(roots ...string) func(path string) bool {
	return func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return path != root && Within(path, root) })
	}
}
