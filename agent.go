// Package belay is a coding agent that can be left to run, because all that it
// does is checked by one gate, recorded in a session log, and reversible.
//
// Make an [Agent] with [New], watch it with [Agent.Subscribe], and give it work
// with [Agent.Prompt]. The belay command is built on this package.
package belay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

var (
	// ErrBusy reports that the agent is in the middle of a turn.
	ErrBusy = errors.New("the agent is working; wait for the turn to end, or cancel it")
	// ErrLimit is wrapped by the error of a turn that met a cost, step or
	// repetition limit. The session can be continued.
	ErrLimit = loop.ErrLimit
	// ErrLocked is wrapped by the error for a session that another agent is writing.
	ErrLocked = store.ErrLocked

	errClosed = errors.New("the agent is closed")
)

// Agent is one session. Its methods are safe for concurrent use.
type Agent struct {
	options  Options
	place    gate.Place
	settings *config.Settings
	log      *store.Writer
	gate     *gate.Gate
	ledger   *loop.Ledger
	events   eventQueue
	notices  []string
	resumed  bool
	player   *cassette.Player
	recorder *cassette.Recorder

	toolbox
	user *gate.Caller // makes the calls of the person and the host

	// These belong to whoever holds the turn.
	caller   *gate.Caller
	main     *loop.Loop
	system   string // the latest that the log holds
	toldMode policy.Mode
	started  bool

	requests atomic.Int64
	active   sync.WaitGroup // turns and direct calls
	life     context.Context
	end      context.CancelFunc

	mu        sync.Mutex
	cancel    context.CancelFunc // of the turn; nil between turns
	steerable bool
	inbox     []session.Entry // for the model's next step
	prompts   []string
	model     loop.Model
	mode      policy.Mode
	rules     []policy.Rule
	profile   string
	autoAllow bool
	logged    bool // the branch has the settings as they are now
}

// New makes an agent. A new session reaches the disk with its first prompt or call.
func New(options Options) (*Agent, error) {
	a := &Agent{options: options}
	a.life, a.end = context.WithCancel(context.Background())
	for _, step := range []func() error{a.locate, a.loadSettings, a.loadCassettes, a.openSession, a.assemble} {
		if err := step(); err != nil {
			return nil, errors.Join(err, a.release())
		}
	}
	return a, nil
}

// Close cancels the turn, ends background commands and MCP servers, and gives up the session.
func (a *Agent) Close() error {
	a.mu.Lock()
	closed := a.life.Err() != nil
	a.end()
	a.mu.Unlock()
	if closed {
		return nil
	}
	a.active.Wait()
	defer a.events.flush()
	return a.release()
}

func (a *Agent) release() (err error) {
	a.end()
	a.closeServers()
	if a.gate != nil {
		err = a.gate.Close()
	}
	if a.recorder != nil {
		err = errors.Join(err, a.recordCassette(), a.recorder.Close())
	}
	if a.log != nil {
		err = errors.Join(err, a.log.Close())
	}
	return err
}

// enter ties a piece of work to the agent's life. Only one piece at a time may hold the turn.
func (a *Agent) enter(ctx context.Context, holdTurn bool) (_ context.Context, leave func(), _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life.Err() != nil {
		return nil, nil, errClosed
	}
	if holdTurn && a.cancel != nil {
		return nil, nil, ErrBusy
	}
	ctx, cancel := context.WithCancel(ctx)
	untie := context.AfterFunc(a.life, cancel)
	if holdTurn {
		a.cancel = cancel
	}
	a.active.Add(1)
	return ctx, func() {
		untie()
		cancel()
		if holdTurn {
			a.mu.Lock()
			a.cancel, a.steerable = nil, false
			a.mu.Unlock()
		}
		a.events.flush()
		a.active.Done()
	}, nil
}

// Cancel interrupts the turn, if there is one. Its commands are ended and its open requests discarded.
func (a *Agent) Cancel() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancel != nil {
		a.cancel()
	}
}

func (a *Agent) record(entry session.Entry) error {
	_, err := a.log.Append(entry)
	return err
}

// Status is an agent's state at one moment.
type Status struct {
	SessionID   string
	SessionFile string // exists once Head is set
	Head        string // the hash of the log's last line
	Dir         string
	DryRun      bool

	Model         model.Info
	ContextTokens int // about how much of the context window is in use
	Spent         session.Total
	MaxCost       float64

	Mode         policy.Mode
	BypassLocked bool
	Rules        []policy.Rule

	Sandbox     string   // the profile
	Backend     string   // what enforces it; empty if commands are not confined
	SandboxGaps []string // what the back end cannot enforce
	Wasm        bool     // searches and parsing run in the Wasm sandbox
	AutoAllow   bool

	// Notices are what the person should know from the start, such as settings that wait for trust.
	Notices []string
}

// Status reports the agent's state.
func (a *Agent) Status() Status {
	sandbox := a.gate.Sandbox()
	status := Status{
		SessionID: a.log.Header.ID, SessionFile: a.log.Path, Head: a.log.Position().Head, Dir: a.place.Dir, DryRun: a.log.Header.DryRun,
		ContextTokens: a.main.ContextTokens(), Spent: a.ledger.Total(), MaxCost: a.settings.MaxCost,
		BypassLocked: a.settings.Permission.DisableBypass,
		Sandbox:      sandbox.Profile, Backend: sandbox.Backend, SandboxGaps: slices.Clone(sandbox.Gaps), Wasm: a.gate.Guest() != nil,
		Notices: slices.Clone(a.notices),
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	status.Model, status.Mode, status.Rules, status.AutoAllow = a.model.Info, a.mode, slices.Clone(a.rules), a.autoAllow
	return status
}

// Redact replaces the session's secrets in text. Replies and saved file contents
// are stored as they are, so pass them through Redact before showing them.
func (a *Agent) Redact(text string) string { return a.gate.Redact(text) }
