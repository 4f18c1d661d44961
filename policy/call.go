// Package policy decides whether a tool call is allowed, denied or asked
// about, and says why. It does no I/O: the caller describes a call by its
// effects, with paths already made absolute and links already resolved.
package policy

// Kind is what an [Effect] does.
type Kind string

// The kinds of effect.
const (
	Read    Kind = "read"    // reads Path
	Write   Kind = "write"   // creates, changes or removes Path
	Command Kind = "command" // runs the shell command described by Shell
	Host    Kind = "host"    // reaches Host
	Use     Kind = "use"     // uses the MCP tool, custom tool, sub-agent or skill called Name
)

// Via is how a shell line names a path. It is empty for every other tool.
type Via string

// The ways in which a shell line names a path.
const (
	Operand  Via = "operand"  // covered along with its command when inside the workspace
	Redirect Via = "redirect" // needs cover of its own
	Guess    Via = "guess"    // may be touched: deny and ask rules apply, but it needs no cover
)

// RunTime stands for text that is only known when the line runs, in the Path
// of an [Effect] and in the Forms of a [Shell].
const RunTime = "\x00"

// An Effect is one thing that a call declares it will do.
type Effect struct {
	Kind Kind
	// Path is absolute. Target is Path with links resolved; empty means the same.
	Path, Target string
	Via          Via
	// Removes marks a Write that deletes Path and everything below it.
	Removes bool
	// Host is a host name without port or credentials.
	Host  string
	Name  string
	Shell *Shell
}

// Shell describes one command of a parsed line.
type Shell struct {
	// Text is the command as written.
	Text string
	// Forms are what deny and ask patterns are tried on: the command's words,
	// before and after each disguise comes off.
	Forms [][]string
	// Spellings are what allow patterns are tried on. With none, only a bare
	// Bash rule covers the command.
	Spellings []Spelling
	// Sequence marks a whole pipeline or list. It needs no cover, only patterns
	// that hold an operator are tried on it, and each of its Forms alternates
	// between text and operators, starting with text.
	Sequence bool
	// ReadOnly marks a command that changes nothing and starts nothing.
	ReadOnly bool
	// Inert marks a command that needs no cover, such as setting a variable.
	Inert bool
	// TooComplex marks a line beyond the limits of analysis. It is always asked about.
	TooComplex bool
	// Suggest is the specifier to offer for "always allow", if a sound one exists.
	Suggest string
}

// A Spelling is a text that an allow pattern may match, provided that the
// pattern itself spells out each of Names. That keeps Bash(xargs *) from
// covering whatever xargs starts.
type Spelling struct {
	Text  string
	Names []string
}

// A Call is one use of a tool, and what the caller knows about it.
type Call struct {
	// Tool is the name that the model uses: read, bash, mcp__db__query.
	Tool string
	// Subject is the path, command line, URL, query, sub-agent or skill.
	Subject string
	// Effects may be empty for a tool whose only effect is its own use.
	Effects []Effect

	HookAllowed bool // a preToolUse hook approved the call
	Confined    bool // the command will run both sandboxed and captured
	NoSandbox   bool // no sandbox works, and the user did not choose "off"
	ReadOnly    bool // a custom tool that is declared read-only
	Escalated   bool // the command asks to leave the sandbox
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
}
