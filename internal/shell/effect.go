package shell

// RunTime stands for text that is only known when the line runs, in the Path
// of an [Effect] and in the Forms of a [Command].
const RunTime = "\x00"

// Kind is what an [Effect] does.
type Kind string

// The kinds of effect.
const (
	Read  Kind = "read"
	Write Kind = "write"
	Run   Kind = "run"
)

// Via is how a line names a path.
type Via string

// The ways in which a line names a path.
const (
	Operand  Via = "operand"  // covered along with its command when inside the workspace
	Redirect Via = "redirect" // needs cover of its own
	Guess    Via = "guess"    // may be touched: deny and ask rules apply, but it needs no cover
)

// An Effect is one thing that a line will do.
type Effect struct {
	Kind Kind
	// Path is absolute. Target is Path with links resolved.
	Path, Target string
	Via          Via
	// Removes marks a Write that deletes Path and everything below it.
	Removes bool
	Command *Command
}

// A Command is one command of a line.
type Command struct {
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
	// Consequence is set for a command that is known to act where no rewind reaches.
	Consequence Consequence
	// APIWrite marks a call of an API that may write, though its first words are those of a read.
	APIWrite bool
	// RemoteRead marks a command that the table of remote reads lists, with all its options.
	RemoteRead bool
	// Suggest is the specifier to offer for "always allow", if a sound one exists.
	Suggest string

	// words is what it starts, behind its wrappers; nil for a wrapper or for what was not understood.
	words []arg
	// at is where it may start.
	at dirs
}

// A Spelling is a text that an allow pattern may match, provided that the
// pattern itself spells out each of Names. That keeps Bash(xargs *) from
// covering whatever xargs starts.
type Spelling struct {
	Text  string
	Names []string
}

// Runs reports whether e starts something, and so needs cover as a command.
func (e Effect) Runs() bool { return e.Kind == Run && !e.Command.Sequence && !e.Command.Inert }
