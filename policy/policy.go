package policy

import (
	"fmt"
	"slices"
)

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

// A Policy is a compiled [Config]. It never changes and is safe for concurrent use.
type Policy struct {
	mode       Mode
	precedence Precedence
	autoAllow  bool
	at         places
	rules      index
	// readRules are those that bear on reading a path; empty if none of them denies.
	readRules []*compiled
	// credentialRules let commands out of the fence. No other rule does.
	credentialRules []*compiled
}

// New compiles cfg. It fails on an unknown mode or precedence, or a malformed rule.
func New(cfg Config) (*Policy, error) {
	p := &Policy{mode: Default, precedence: cfg.Precedence, autoAllow: cfg.AutoAllow, at: newPlaces(cfg)}
	if cfg.Mode != "" {
		var err error
		p.mode, err = ParseMode(string(cfg.Mode))
		if err != nil {
			return nil, err
		}
	}
	if cfg.Precedence != "" && cfg.Precedence != BySeverity && cfg.Precedence != ByScope {
		return nil, fmt.Errorf("unknown precedence %q: use severity or scope", cfg.Precedence)
	}
	p.rules.byProgram = map[string][]*compiled{}
	for _, r := range cfg.Rules {
		if err := r.check(); err != nil {
			return nil, fmt.Errorf("%s: %w", describeRule(r), err)
		}
		c := compile(r, &p.at)
		if c.tool == credentialsTool {
			p.credentialRules = append(p.credentialRules, c)
			continue
		}
		p.rules.add(c)
		if readTool(c.tool) || c.tool == "*" {
			p.readRules = append(p.readRules, c)
		}
	}
	if !slices.ContainsFunc(p.readRules, func(c *compiled) bool { return c.Action == Deny }) {
		p.readRules = nil
	}
	return p, nil
}

// Match reports whether rule matches a call: a deny or ask any part of it, an
// allow all of it. Only the directories and FoldCase of cfg are used.
func Match(cfg Config, rule Rule, c Call) bool {
	cfg.Mode = ""
	cfg.Precedence = ""
	cfg.Rules = []Rule{rule}
	p, err := New(cfg)
	if err != nil {
		return false
	}
	_, matches := p.Winner(c)
	return matches
}

// Winner returns the rule that wins for a call, whatever the mode. An allow wins
// only if allows match all of the call: of a command line, every command.
// The paths that a line names, and all that is built in, are for [Policy.Decide].
func (p *Policy) Winner(c Call) (Rule, bool) {
	var winners []*compiled
	whole := true
	for _, e := range p.inquire(c).effects {
		counts := e.needsCover() && e.via == ""
		whole = whole && (e.winner != nil || !counts)
		if e.winner != nil && (counts || e.winner.Action != Allow) {
			winners = append(winners, e.winner)
		}
	}
	if top := best(winners, func(c *compiled) bool { return whole || c.Action != Allow }, bySeverity); top != nil {
		return top.Rule, true
	}
	return Rule{}, false
}

// ReadDenied reports whether an absolute path is closed to reading, by a Read
// rule or by lying under Belay's home. It does not follow links.
func (p *Policy) ReadDenied(path string) bool {
	e := newSubject("read", Effect{Kind: Read, Path: path}, &p.at)
	if p.at.private(e.path, Read) {
		return true
	}
	var found []*compiled
	for _, c := range p.readRules {
		if c.matches(&e, &p.at) {
			found = append(found, c)
		}
	}
	c := winner(found, p.precedence)
	return c != nil && c.Action == Deny
}

// HasReadDeny reports whether any rule denies a read. If none does,
// [Policy.ReadDenied] holds only under Belay's home.
func (p *Policy) HasReadDeny() bool { return p.readRules != nil }

// Protected reports whether an absolute path is one that no allow rule opens to writing.
func (p *Policy) Protected(path string) bool { return p.at.protected(p.at.clean(path)) }
