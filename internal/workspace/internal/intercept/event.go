// Package intercept shows Belay a command's file changes before they happen, by
// seccomp user notification on Linux. A call waits until it has been handled.
//
// A program can change a path after it was read here, so this serves undo and
// best-effort refusals. It is not a security boundary.
package intercept

import "github.com/belay/belay/internal/workspace/internal/shadow"

// Op is what a call is about to do.
type Op int

// The operations. Those with two paths go from Path to To.
const (
	Read     Op = iota // open for reading; only with Options.Reads
	Write              // change the contents, creating the file if need be
	Chmod              // change the mode
	Create             // make something, unless the name is taken
	Remove             // unlink or rmdir
	Rename             // replacing what is at To
	Move               // rename, unless To is taken
	Exchange           // swap two paths
	Link               // add a hard link
	Connect            // to a Unix socket: a path, or "@name"; only with Options.Connects
	Dial               // to an IP address that is not this machine's loopback; likewise
	Lost               // a change whose path could not be read
)

// Event is one call. Its paths are absolute, with symlinks resolved as the call would.
type Event struct {
	Op       Op
	Path, To string
}

// Options says what to intercept besides changes to files.
type Options struct {
	Reads    bool
	Connects bool
	Scaffold string       // a directory that only the sandbox's own set-up names; its calls are let through unread
	View     *shadow.View // the tree as the command sees it
}

// Handler is called for each event in turn. If it returns false the call fails with EACCES.
type Handler func(Event) bool
