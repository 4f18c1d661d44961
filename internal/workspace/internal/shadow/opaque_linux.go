package shadow

import "golang.org/x/sys/unix"

// opaqueAttr marks, on a mount with userxattr, a directory that hides the lower one.
const opaqueAttr = "user.overlay.opaque"

func opaque(dir string) bool {
	var value [1]byte
	n, err := unix.Lgetxattr(dir, opaqueAttr, value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

func makeOpaque(dir string) error { return unix.Lsetxattr(dir, opaqueAttr, []byte("y"), 0) }
