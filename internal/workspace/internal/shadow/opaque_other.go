//go:build !linux

package shadow

// Without overlayfs nothing deletes in a shadow, so no directory is opaque.

func opaque(string) bool { return false }

func makeOpaque(string) error { return nil }
