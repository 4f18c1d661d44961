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
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/policy"
)

// MaxFileSize is the largest file that ReadFile returns.
const MaxFileSize = workspace.MaxFileSize

type (
	// Entry is a name in a directory.
	Entry = workspace.Entry
	// Found is the result of a search.
	Found = workspace.Found
)

// Open opens an approved file, and gives its size.
func (h *Handle) Open(name string) (io.ReadCloser, int64, error) {
	target, err := h.approvedPath(name, policy.Read)
	if err != nil {
		return nil, 0, err
	}
	file, size, err := h.view(nil).Open(target)
	return file, size, fileError(name, err)
}

// ReadFile reads an approved file.
func (h *Handle) ReadFile(name string) ([]byte, error) {
	target, err := h.approvedPath(name, policy.Read)
	if err != nil {
		return nil, err
	}
	data, err := h.view(nil).ReadFile(target)
	return data, fileError(name, err)
}

// ReadDir lists an approved directory, without what may not be read.
func (h *Handle) ReadDir(name string) ([]Entry, error) {
	target, err := h.approvedPath(name, policy.Read)
	if err != nil {
		return nil, err
	}
	entries, err := h.view(h.hiddenBelow(target, policy.Deny)).ReadDir(target)
	return entries, fileError(name, err)
}

// Glob returns the files below an approved directory that match.
func (h *Handle) Glob(ctx context.Context, dir, glob string) ([]string, error) {
	target, err := h.approvedPath(dir, policy.Read)
	if err != nil {
		return nil, err
	}
	paths, err := h.view(h.hiddenBelow(target, policy.Deny)).Glob(ctx, target, glob)
	return paths, fileError(dir, err)
}

// Grep returns the first limit matching lines below an approved path. It shows
// contents, so it also leaves out the files that would need an approval of their own.
func (h *Handle) Grep(ctx context.Context, path, pattern, glob string, limit int) (Found, error) {
	target, err := h.approvedPath(path, policy.Read)
	if err != nil {
		return Found{}, err
	}
	view := h.view(h.hiddenBelow(target, policy.Deny, policy.Ask)).Sandboxed()
	found, err := view.Grep(ctx, workspace.Query{Start: target, Pattern: pattern, Glob: glob, Limit: limit})
	if _, aboutFile := errors.AsType[*fs.PathError](err); aboutFile || errors.Is(err, fs.ErrNotExist) {
		err = fileError(path, err)
	}
	return found, err
}

// Files lists the launch directory's files that are neither ignored nor denied.
func (g *Gate) Files(ctx context.Context) ([]string, error) {
	return g.workspace.View(nil, g.deniedToRead()).Glob(ctx, g.setup.Dir, "")
}

// view is the files as the model takes them to be: with its unanswered edits made.
func (h *Handle) view(hidden func(path string) bool) workspace.View {
	return h.gate.workspace.View(h.call.earlier.drafts(), hidden)
}

// deniedToRead returns the test for paths that no tool may read.
func (g *Gate) deniedToRead() func(path string) bool {
	active := g.policy.Load()
	if active.HasReadDeny() {
		return active.ReadDenied
	}
	// This is asked of every file in a walk, and without a rule only Belay's home can be denied.
	return func(path string) bool { return fspath.Within(path, g.setup.Home.Dir) && active.ReadDenied(path) }
}

// hiddenBelow returns the test for what a listing or search of start leaves out: what no tool
// may read, and what a rule with one of these actions keeps from this tool.
func (h *Handle) hiddenBelow(start string, actions ...policy.Action) func(path string) bool {
	active, tool := h.gate.policy.Load(), h.call.entry.Tool
	denied := h.gate.deniedToRead()
	if closed := h.closedToFence(); closed != nil {
		deniedByRule := denied
		denied = func(path string) bool { return closed(path) || deniedByRule(path) }
	}
	hides := func(rule policy.Rule) bool { return slices.Contains(actions, rule.Action) }
	hidesMoreThanDenied := func(rule policy.Rule) bool {
		asksAboutReads := strings.EqualFold(rule.Tool, string(policy.Read)) && rule.Action == policy.Ask
		return hides(rule) && (asksAboutReads || strings.EqualFold(rule.Tool, tool))
	}
	if !slices.ContainsFunc(active.Rules, hidesMoreThanDenied) {
		return denied
	}
	ruleFor := func(path string) policy.Rule {
		rule, _ := active.Winner(policy.Call{Tool: tool, Effects: []policy.Effect{{Kind: policy.Read, Path: path}}})
		return rule
	}
	answered := ruleFor(start) // the call itself was approved under this one
	return func(path string) bool {
		rule := ruleFor(path)
		return (hides(rule) && rule != answered) || denied(path)
	}
}

// fileError names the file as the model did, and leaves out the system call.
func fileError(name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return missingFileError{name}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

type missingFileError struct{ name string }

func (e missingFileError) Error() string {
	return e.name + " does not exist. Find the right path with glob or ls."
}
func (missingFileError) Unwrap() error { return fs.ErrNotExist }
