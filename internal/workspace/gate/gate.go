// Package gate is the one dispatcher. Every call, whoever makes it, is decoded,
// passed to hooks, decided, logged, performed under sandbox and capture, and
// logged again here. The packages with real effects are internal to it.
package gate

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/internal/wasm"
	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/internal/workspace/internal/shadow"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// Place is where a session runs. Paths are absolute, with links resolved.
type Place struct {
	Dir      string
	Roots    []string // Dir first
	UserHome string
	Temp     string
	Environ  []string
}

// Config assembles a gate.
type Config struct {
	Place
	Settings        *config.Settings
	Log             *store.Writer
	Profile         string
	ProfileRequired bool
	NoWasm          bool
	ProviderKeys    []string
	SearchKey       string
	LastCall        int // the number of the session's last call so far

	// Player, if set, gives each call its recorded result, and none is performed.
	Player *cassette.Player

	Tools func() []Tool
	// Ask puts a question to the person; nil means that there is nobody. An error discards the call.
	Ask func(context.Context, Question) (Answer, error)
	// Classify judges a call in auto mode.
	Classify func(ctx context.Context, tool, args string) (allow bool, reason string, err error)
	// Delegate runs a sub-agent's task and returns its answer.
	Delegate func(ctx context.Context, parent *Caller, call int, name, prompt string) (string, error)
	// PlanApproved leaves plan mode, and says for which.
	PlanApproved func() (policy.Mode, error)
	// Output receives a running call's output.
	Output func(call int, text string)
}

// Gate serves one session. It is safe for concurrent use.
type Gate struct {
	cfg      Config
	runner   *runner.Runner
	guest    *wasm.Sandbox // nil if this run is without it
	hooks    *hook.Runner
	scanner  *guard.Scanner
	redactor *guard.Redactor
	taint    *guard.Taint
	rules    atomic.Pointer[rules]
	lastCall atomic.Int64
	blocked  atomic.Int64 // calls that the classifier has refused in a row

	wasmChosen atomic.Bool

	asking token // one question at a time
	acting token // one change at a time, so that each belongs to one call
	saving saver
	jobs   jobs
	told   sync.Map // notices that were given once
}

type rules struct {
	*policy.Policy
	mode policy.Mode
	list []policy.Rule
}

// token is a lock that a cancelled caller stops waiting for.
type token chan struct{}

func (t token) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		if ctx.Err() == nil {
			return nil
		}
		t.give()
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (t token) give() { <-t }

// New returns a gate. Give it a policy with SetPolicy before its first call.
func New(cfg Config) (*Gate, error) {
	g := &Gate{cfg: cfg, asking: make(token, 1), acting: make(token, 1)}
	g.lastCall.Store(int64(cfg.LastCall))
	if g.wasmChosen.Store(cfg.Profile == Wasm); !cfg.NoWasm {
		g.guest = wasm.New(cfg.Log.Home.Dir)
	}
	if cfg.Profile == Wasm && g.guest == nil && cfg.ProfileRequired {
		return nil, errNoWasm
	}
	surroundings := runnerConfig(cfg.Place, cfg.Log.Home, cfg.Settings, commandProfile(cfg.Profile))
	surroundings.ProfileRequired = cfg.ProfileRequired
	surroundings.PendingDir = filepath.Join(store.SideDir(cfg.Log.Path), "pending")
	if cfg.Log.Header.DryRun {
		surroundings.Overlay = cfg.Log.Home.OverlayDir(cfg.Log.Header.ID)
	}
	var err error
	if g.runner, err = runner.New(surroundings); err != nil {
		return nil, err
	}
	g.setUpHooks()
	g.setUpGuards()
	return g, nil
}

func runnerConfig(place Place, home *store.Home, settings *config.Settings, profile string) runner.Config {
	return runner.Config{
		Dir: place.Dir, Roots: place.Roots, BelayHome: home.Dir, UserHome: place.UserHome, Temp: place.Temp,
		Environ: place.Environ, EnvPolicy: runner.EnvPolicy(settings.Environment),
		Blobs: home.Blobs, Capture: settings.Undo.Capture,
		MaxFileSize: int64(settings.Undo.MaxFileMiB) << 20, Quota: int64(settings.Undo.QuotaMiB) << 20,
		Profile: profile, Backend: settings.Sandbox.Backend, Writable: settings.Sandbox.Writable, Sockets: settings.Sandbox.Sockets,
	}
}

// SetPolicy puts a policy in force for the calls not yet decided.
func (g *Gate) SetPolicy(compiled *policy.Policy, mode policy.Mode, list []policy.Rule) {
	g.rules.Store(&rules{compiled, mode, list})
	if compiled.HasReadDeny() {
		g.runner.SetReadDenied(compiled.ReadDenied)
	} else {
		g.runner.SetReadDenied(nil)
	}
}

// Check is one finding about this machine.
type Check = runner.Check

// Diagnose tries each mechanism on this machine.
func Diagnose(place Place, home *store.Home, settings *config.Settings) []Check {
	return runner.Diagnose(runnerConfig(place, home, settings, settings.Sandbox.Profile))
}

// DiscardShadow removes a dry run's layers.
func DiscardShadow(dir string) error { return shadow.Discard(dir) }

// OutputDir is where a session's long outputs are kept, for the model to read.
func OutputDir(logPath string) string { return filepath.Join(store.SideDir(logPath), "output") }

// Close ends what is still running and records what it changed.
func (g *Gate) Close() error {
	g.guest.Close()
	err := errors.Join(g.saving.wait(), g.runner.Close())
	return errors.Join(err, g.Flush())
}

func (g *Gate) record(agent string, kind session.Type, body session.Body) error {
	_, err := g.cfg.Log.Append(session.Entry{Type: kind, Agent: agent, Body: body})
	return err
}

// Notice tells the person something, on the record.
func (g *Gate) Notice(text string) error {
	return g.record("", session.TypeNotice, session.Body{Notice: g.Redact(text)})
}

// NoticeOnce is Notice for what needs saying only once in a run.
func (g *Gate) NoticeOnce(texts ...string) error {
	for _, text := range texts {
		if _, told := g.told.LoadOrStore(text, true); !told {
			if err := g.Notice(text); err != nil {
				return err
			}
		}
	}
	return nil
}
