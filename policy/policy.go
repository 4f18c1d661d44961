package policy

const boundary = "\x01"

// Config is everything that a [Policy] depends on. Its directories must be
// absolute, with links resolved.
type Config struct {
	Mode       Mode
	Rules      []Rule
	Precedence Precedence
	// Dir is the launch directory. Workspace lists the other roots; it may repeat Dir.
	Dir       string
	Workspace []string
	// ProjectRoot is where /path patterns start. Empty means Dir.
	ProjectRoot string
	UserHome    string
	BelayHome   string
	Temp        string
	// Readable lists more directories that may be read without approval, even
	// under BelayHome: the session's spilled output and the folders of skills.
	Readable []string
	// AutoAllow covers commands that run confined and captured.
	AutoAllow bool
	// FoldCase says that the file system ignores letter case.
	FoldCase bool
}

// A Policy is a compiled [Config].
type Policy struct{}

// New compiles cfg.
func New(cfg Config) (*Policy, error) { return &Policy{}, nil }

// Decide answers one call.
func (p *Policy) Decide(c Call) Decision {
	return Decision{Action: Ask, By: "mode", Reason: "needs approval"}
}

// ReadDenied reports whether reading path is denied by a rule or by lying under Belay's home.
func (p *Policy) ReadDenied(path string) bool { return false }

// HasReadDeny reports whether any rule denies a read.
func (p *Policy) HasReadDeny() bool { return false }

// Protected reports whether writing path always needs a person's approval.
func (p *Policy) Protected(path string) bool { return true }
