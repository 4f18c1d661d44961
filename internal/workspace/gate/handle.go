package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/internal/workspace/internal/files"
	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// Handle is all that a running call can do: its approved effects and no others.
// It serves one goroutine, until the call returns.
type Handle struct {
	call    *call
	granted []grant
	closed  bool

	drafting bool
	drafted  bool
	drafts   []draft
	output   Output // of the drafted run
	failure  error

	seen      map[string]known
	touched   []session.Touch
	notes     []string
	spilled   []string // output that the result has only the ends of
	untrusted bool
	fatal     error // ends the turn
}

type grant struct {
	reach
	verdict verdict
}

// perform runs the tool, or lands what its drafted run wrote.
func (h *Handle) perform(ctx context.Context, v verdict) (Output, error) {
	defer func() { h.closed = true }()
	if h.call.tool.class == Edits && !h.drafted {
		_ = h.draft(ctx) // kept in h.failure
	}
	if !h.drafted {
		h.granted = []grant{{h.call.reach, v}}
		return h.invoke(ctx)
	}
	if h.failure != nil {
		return Output{}, h.failure
	}
	if err := h.land(); err != nil {
		return Output{}, err
	}
	return h.output, nil
}

func (h *Handle) invoke(ctx context.Context) (output Output, err error) {
	defer func() {
		if value := recover(); value != nil {
			output, err = Output{}, fmt.Errorf("The tool crashed: %v", value)
		}
	}()
	return h.call.perform(ctx, h)
}

func (h *Handle) fail(err error) error {
	if h.fatal == nil {
		h.fatal = err
	}
	return err
}

func (h *Handle) note(text string) { h.notes = append(h.notes, h.call.Redact(text)) }

func (h *Handle) touch(touched []runner.Touch) {
	const most = 50
	for _, touch := range touched[:min(len(touched), most-len(h.touched))] {
		h.touched = append(h.touched, session.Touch(touch))
	}
}

var errClosed = errors.New("the call has ended, and its handle with it")

// Request asks for more than the call declared, and returns an error if that is denied.
func (h *Handle) Request(ctx context.Context, intent Intent) error {
	if h.closed {
		return errClosed
	}
	if h.call.tool.class == Reads && (intent.Command != "" || len(intent.Writes) > 0) {
		return errors.New("a tool that is declared read-only cannot ask to write or to run a command")
	}
	r, v, err := h.call.request(ctx, intent)
	if err == nil {
		h.granted = append(h.granted, grant{r, v})
	}
	return err
}

// target returns where name leads, if the call was approved for it. Leave to
// write a file includes reading it; leave for a directory includes what is in it.
func (h *Handle) target(name string, kind policy.Kind) (string, error) {
	if h.closed {
		return "", errClosed
	}
	path, target, err := h.call.locate(name)
	if err != nil {
		return "", err
	}
	for _, granted := range h.granted {
		for _, effect := range granted.effects {
			if effect.Kind != kind && effect.Kind != policy.Write || !fspath.Within(target, effect.Target) {
				continue
			}
			if effect.Target == target || h.openBelow(kind, path, target) {
				return target, nil
			}
		}
	}
	return "", fmt.Errorf("%s is not among the paths approved for this call", name)
}

// openBelow reports whether the rules make no exception of a path inside an approved directory.
func (h *Handle) openBelow(kind policy.Kind, path, target string) bool {
	rules := h.call.rules.Load()
	decision := rules.Decide(policy.Call{Tool: string(kind), Subject: path, Effects: []policy.Effect{{Kind: kind, Path: path, Target: target}}})
	exception := decision.Action != policy.Allow && decision.Rule != nil
	return !exception && !rules.ReadDenied(target) && (kind == policy.Read || !rules.Protected(target))
}

func (g *Gate) tree(drafts map[string][]byte) files.Tree {
	tree := files.Tree{Roots: append(slices.Clip(g.cfg.Roots), g.cfg.Temp), Shadow: g.runner.View(), Drafts: drafts}
	if rules, home := g.rules.Load(), g.cfg.Log.Home.Dir; rules.HasReadDeny() {
		tree.Hidden = rules.ReadDenied
	} else {
		tree.Hidden = func(path string) bool { return fspath.Within(path, home) && rules.ReadDenied(path) }
	}
	return tree
}

func (h *Handle) tree() files.Tree { return h.call.tree(h.call.caller.ahead.drafts()) }

// treeBelow is the tree for listing or searching start. It also leaves out what a rule for this
// one tool denies and, from grep, the files that would have needed an approval of their own.
func (h *Handle) treeBelow(start string) files.Tree {
	tree, rules, tool := h.tree(), h.call.rules.Load(), h.call.entry.Tool
	withholds := func(r policy.Rule) bool { return r.Action == policy.Deny || r.Action == policy.Ask && tool == "grep" }
	if !slices.ContainsFunc(rules.list, func(r policy.Rule) bool {
		return withholds(r) && (strings.EqualFold(r.Tool, tool) || strings.EqualFold(r.Tool, "read") && r.Action == policy.Ask)
	}) {
		return tree
	}
	winner := func(path string) policy.Rule {
		rule, _ := rules.Winner(policy.Call{Tool: tool, Effects: []policy.Effect{{Kind: policy.Read, Path: path}}})
		return rule
	}
	denied, answered := tree.Hidden, winner(start)
	tree.Hidden = func(path string) bool {
		rule := winner(path)
		return withholds(rule) && rule != answered || denied(path)
	}
	return tree
}

// explain names the file as the model did, and leaves out the system call.
func explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return missing{name}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

type missing struct{ name string }

func (m missing) Error() string {
	return m.name + " does not exist. Find the right path with glob or ls."
}
func (missing) Unwrap() error { return fs.ErrNotExist }

// MaxFileSize is the largest file that ReadFile returns.
const MaxFileSize = files.MaxSize

// Open opens an approved file, and gives its size.
func (h *Handle) Open(name string) (io.ReadCloser, int64, error) {
	target, err := h.target(name, policy.Read)
	if err != nil {
		return nil, 0, err
	}
	file, size, err := h.tree().Open(target)
	return file, size, explain(name, err)
}

// ReadFile reads an approved file.
func (h *Handle) ReadFile(name string) ([]byte, error) {
	target, err := h.target(name, policy.Read)
	if err != nil {
		return nil, err
	}
	data, err := h.tree().ReadFile(target)
	return data, explain(name, err)
}

// Entry is a name in a directory.
type Entry = files.Entry

// ReadDir lists an approved directory, without what may not be read.
func (h *Handle) ReadDir(name string) ([]Entry, error) {
	target, err := h.target(name, policy.Read)
	if err != nil {
		return nil, err
	}
	entries, err := h.treeBelow(target).ReadDir(target)
	return entries, explain(name, err)
}

// Glob returns the files below an approved directory that match.
func (h *Handle) Glob(ctx context.Context, dir, glob string) ([]string, error) {
	target, err := h.target(dir, policy.Read)
	if err != nil {
		return nil, err
	}
	paths, err := h.call.glob(ctx, h.treeBelow(target), target, glob)
	return paths, explain(dir, err)
}

func (g *Gate) glob(ctx context.Context, tree files.Tree, dir, glob string) ([]string, error) {
	paths, err := tree.Glob(ctx, dir, glob)
	for i := range paths {
		paths[i] = g.display(paths[i])
	}
	return paths, err
}

// Files lists the launch directory's files that are neither ignored nor denied.
func (g *Gate) Files(ctx context.Context) ([]string, error) {
	return g.glob(ctx, g.tree(nil), g.cfg.Dir, "")
}

// Found is the result of a search.
type Found = files.Found

// Grep returns the first limit matching lines below an approved path.
func (h *Handle) Grep(ctx context.Context, path, pattern, glob string, limit int) (Found, error) {
	target, err := h.target(path, policy.Read)
	if err != nil {
		return Found{}, err
	}
	tree := h.treeBelow(target)
	tree.Guest = h.call.Guest()
	found, err := tree.Grep(ctx, files.Query{Start: target, Pattern: pattern, Glob: glob, Limit: limit})
	for i := range found.Files {
		found.Files[i].Path = h.call.display(found.Files[i].Path)
	}
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile || errors.Is(err, fs.ErrNotExist) {
		err = explain(path, err)
	}
	return found, err
}

// Redact replaces the session's secrets. A tool that cuts text redacts first, lest half a secret get through.
func (h *Handle) Redact(text string) string { return h.call.Redact(text) }

// Saw notes that the model now knows a file's contents.
func (h *Handle) Saw(name string, data []byte) {
	const keptSize = 32 << 10
	target, err := h.target(name, policy.Read)
	if err != nil {
		return
	}
	file := known{hash: blob.Sum(data)}
	if len(data) <= keptSize {
		file.text = data
	}
	if h.seen == nil {
		h.seen = map[string]known{}
	}
	h.seen[target] = file
}

// Knows reports whether the model has read a file, and whether it was then as
// it is now. If not, old is what it saw, where that was kept.
func (h *Handle) Knows(name string, now []byte) (read, current bool, old []byte) {
	target, _ := h.target(name, policy.Read)
	caller := h.call.caller
	caller.mu.Lock()
	defer caller.mu.Unlock()
	file, read := caller.seen[target]
	return read, read && file.hash == blob.Sum(now), file.text
}

// remember makes what a successful call showed part of what its agent knows.
func (h *Handle) remember(succeeded bool) []session.Seen {
	if !succeeded {
		return nil
	}
	caller := h.call.caller
	caller.mu.Lock()
	defer caller.mu.Unlock()
	var seen []session.Seen
	for path, file := range h.seen {
		caller.seen[path] = file
		seen = append(seen, session.Seen{Path: path, Hash: file.hash})
	}
	return seen
}

// Progress shows text to the person while the call runs.
func (h *Handle) Progress(text string) { h.call.cfg.Output(h.call.entry.Number, h.call.Redact(text)) }
