package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Caller is one agent's way into the gate. It holds what is the agent's own:
// its tools, the files it has read, and its shell's directory.
type Caller struct {
	Name  string // NAME#CALL for a sub-agent, else empty
	Depth int

	gate   *Gate
	parent *Caller
	only   func(tool string) bool // nil for every tool

	mu      sync.Mutex
	seen    map[string]known
	dir     string
	dirLost bool // and the model has not yet had a step in which to learn it

	ahead *speculation // nil when the agent waits for each answer
}

// NewCaller returns a caller with every tool.
func (g *Gate) NewCaller() *Caller {
	return &Caller{gate: g, seen: map[string]known{}, dir: g.cfg.Dir}
}

// Child returns a sub-agent's caller. It has those of the parent's tools that only accepts.
func (c *Caller) Child(name string, only func(tool string) bool) *Caller {
	child := c.gate.NewCaller()
	child.Name, child.Depth, child.parent, child.only = name, c.Depth+1, c, only
	return child
}

func (c *Caller) may(tool string) bool {
	return c.parent == nil || c.only(tool) && c.parent.may(tool)
}

// Tools returns the tools as the model sees them.
func (c *Caller) Tools() []model.Tool {
	var shown []model.Tool
	for _, tool := range c.gate.cfg.Tools() {
		if c.may(tool.Name()) {
			shown = append(shown, tool.shown)
		}
	}
	return shown
}

func (c *Caller) find(name string) (Tool, error) {
	all := c.gate.cfg.Tools()
	if i := slices.IndexFunc(all, func(t Tool) bool { return t.Name() == name }); i >= 0 && c.may(name) {
		return all[i], nil
	}
	var names []string
	for _, tool := range c.Tools() {
		names = append(names, tool.Name)
	}
	return Tool{}, errors.New("There is no tool named " + name + " here. Use one of: " + strings.Join(names, ", ") + ".")
}

// maxParallel bounds the calls of one step that run at once.
const maxParallel = 16

// Perform runs the calls of one step: neighbours that change nothing in
// parallel, the others in order. Every call gets a result, even with an error.
func (c *Caller) Perform(ctx context.Context, blocks []model.Block) ([]model.Block, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// A limit stops only the calls that have yet to start: a request that is cut off is billed, but never counted.
	limited, limit := context.WithCancelCause(ctx)
	defer limit(nil)
	c.mu.Lock()
	c.dirLost = false
	c.mu.Unlock()

	calls := make([]*call, len(blocks))
	for i, block := range blocks {
		calls[i] = c.newCall(block)
	}
	results := make([]model.Block, len(calls))
	run := func(i int) {
		ctx := ctx
		if limited.Err() != nil {
			ctx = limited
		}
		result, err := calls[i].dispatch(ctx)
		if results[i] = loop.ResultBlock(&result); errors.Is(err, loop.ErrLimit) {
			limit(err)
		} else if err != nil {
			stop(err)
		}
	}
	var wg sync.WaitGroup
	slots := make(chan struct{}, maxParallel)
	for i, call := range calls {
		if class := call.tool.class; len(calls) == 1 || class != Reads && class != Delegates {
			wg.Wait()
			run(i)
			continue
		}
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			run(i)
		})
	}
	wg.Wait()
	return results, cmp.Or(context.Cause(ctx), context.Cause(limited))
}

// Direct runs a call that a person or a host makes, not the model. An approved
// one is the person's own wish, so nobody is asked; denials still apply.
func (c *Caller) Direct(ctx context.Context, tool, args string, approved bool) (session.Result, error) {
	c.mu.Lock()
	c.dirLost = false
	c.mu.Unlock()
	call := c.newCall(model.Block{Name: tool, Args: args})
	call.approved = approved
	return call.dispatch(ctx)
}

// Command runs, at the person's wish, a tool that the model is not offered.
func (c *Caller) Command(ctx context.Context, tool Tool, args string) (session.Result, error) {
	call := c.newCall(model.Block{Name: tool.Name(), Args: args})
	call.tool, call.unknown, call.approved = tool, nil, true
	return call.dispatch(ctx)
}

// known is a file as the model last saw it.
type known struct {
	hash string
	text []byte // kept for small files, to say what has changed since
}

// Recall replaces the files that the model is taken to have read.
func (c *Caller) Recall(files []session.Seen) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.seen)
	for _, file := range files {
		c.seen[file.Path] = known{hash: file.Hash}
	}
}
