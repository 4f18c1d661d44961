// Package policy decides whether a tool call is allowed, denied or asked
// about, and says why. It does no I/O: the caller describes a call by its
// effects, with paths already made absolute and links already resolved. A
// command line is parsed here.
package policy

import "github.com/belay/belay/internal/shell"

// Kind is what an [Effect] does.
type Kind string

// The kinds of effect.
const (
	Read  Kind = "read"  // reads Path
	Write Kind = "write" // creates, changes or removes Path
	Host  Kind = "host"  // reaches Host
)

// An Effect is one thing that a call declares it will do.
type Effect struct {
	Kind Kind
	// Path is absolute. Target is Path with links resolved; empty means the same.
	Path, Target string
	// Host is a host name without port or credentials.
	Host string
	// Port is the port at Host. Zero means that it is not known.
	Port int
}

// A Call is one use of a tool, and what the caller knows about it.
type Call struct {
	// Tool is the name that the model uses: read, bash, mcp__db__query.
	Tool string
	// Subject is the path, command line, URL, query, sub-agent or skill.
	Subject string
	// Effects are the paths and hosts that the call reaches. Those of a command line need no listing.
	Effects []Effect
	// Line is for the agent, which analyses a command line against the disk. Leave
	// it nil: the Subject of a bash call is then parsed without following links or globs.
	Line *shell.Analysis

	HookAllowed bool // a preToolUse hook approved the call
	Confined    bool // the command will run both sandboxed and captured
	NoSandbox   bool // no sandbox works, and the user did not choose "off"
	ReadOnly    bool // a custom tool that is declared read-only
	Escalated   bool // the command asks to leave the sandbox

	// WithCredentials marks a command that asks not to be fenced. It only matters in [Reversible] mode.
	WithCredentials bool
	// FenceLets reports whether a fenced command could read or write a resolved path. Leave it
	// nil where commands cannot be fenced: [Reversible] mode then decides as [AcceptEdits] does.
	FenceLets func(kind Kind, path string) bool
}

// A Decision is the answer for one call.
type Decision struct {
	Action Action
	// By is "rule", "grant", "builtin", "mode" or "hook".
	By     string
	Reason string
	// Rule is the rule that decided, or nil.
	Rule *Rule
	// Suggest holds the grants that together would allow the call. It is empty
	// where no sound rule exists.
	Suggest []Rule
	// Uncovered names the parts of the call that need approval.
	Uncovered []string
	// Classify marks an Ask that auto mode leaves to its classifier.
	Classify bool
	// ConfineReadOnly marks a command that may only run in a read-only sandbox.
	ConfineReadOnly bool
	// Fenced marks a command that may only run fenced, whoever approves it.
	Fenced bool
	// RemoteRead marks a fenced line of known remote reads, which may have the user's credentials.
	RemoteRead bool
}
