package intercept

import "golang.org/x/sys/unix"

// setsAttribute reports whether a call changes a file's times, owner or extended attributes.
func (c call) setsAttribute() bool { return c >= utime && c <= removexattrat }

// attributeEvent decodes a call for which setsAttribute holds.
func (d *decoder) attributeEvent(c call, a [6]uint64) Event {
	follows := func(flags uint64) bool { return flags&unix.AT_SYMLINK_NOFOLLOW == 0 }
	at := func(follow bool) string {
		if a[1] == 0 { // without a name, the descriptor is the file
			return d.resolve(a[0], "", false)
		}
		return d.path(a[0], a[1], follow)
	}
	e := Event{Op: SetAttribute}
	switch c {
	case utime, utimes, chown, chown32, setxattr, removexattr:
		e.Path = d.path(cwd, a[0], true)
	case lchown, lchown32, lsetxattr, lremovexattr:
		e.Path = d.path(cwd, a[0], false)
	case fchown, fchown32, fsetxattr, fremovexattr:
		e.Path = d.resolve(a[0], "", false)
	case futimesat:
		e.Path = at(true)
	case utimensat, utimensat64:
		e.Path = at(follows(a[3]))
	case fchownat:
		e.Path = at(follows(a[4]))
	case setxattrat, removexattrat:
		e.Path = at(follows(a[2]))
	}
	return e
}
