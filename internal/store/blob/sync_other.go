//go:build !linux

package blob

func syncFileSystem(string) bool { return false }
