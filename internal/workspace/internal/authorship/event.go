package authorship

// watchID names a watched directory.
type watchID int32

// eventKind is what happened to a name. The kinds are bits, so that a set of them is one too.
type eventKind uint16

const (
	opened eventKind = 1 << iota
	written
	closedByReader
	closedByWriter
	created
	deleted
	movedAway
	movedHere
	overflowed // the kernel dropped events
	watchEnded // the directory is gone
)

// event is one report of the kernel's. Two equal ones in a row may arrive as one.
type event struct {
	watch watchID
	kind  eventKind
	name  []byte // valid until the next event
}
