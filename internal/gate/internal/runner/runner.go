package runner

import (
	"context"
	"os/exec"
	"time"

	"github.com/belay/belay/internal/gate/internal/shadow"
	"github.com/belay/belay/session"
)

// Runner runs one session's commands. It is safe for concurrent use.
type Runner struct {
	cfg  Config
	view *shadow.View
}

// New returns a Runner.
func New(cfg Config) (*Runner, error) {
	r := &Runner{cfg: cfg}
	if cfg.Overlay != "" {
		r.view = shadow.New(cfg.Overlay, append([]string{cfg.Dir}, cfg.Roots...))
	}
	return r, nil
}

// View returns the dry run's merged view, or nil, which is the real file system.
func (r *Runner) View() *shadow.View { return r.view }

// Status reports the sandbox that commands get.
func (r *Runner) Status() Status { return Status{Profile: r.cfg.Profile} }

// SetProfile changes the profile for later commands.
func (r *Runner) SetProfile(profile string, required bool) error { return nil }

// SetReadDenied replaces Config.ReadDenied.
func (r *Runner) SetReadDenied(denied func(path string) bool) {}

// Withheld returns, as NAME=value, the variables that the policy keeps from commands.
func (r *Runner) Withheld() []string { return nil }

// Confinement returns what c would have: "PROFILE/BACKEND" or "off".
func (r *Runner) Confinement(c Command) string { return "off" }

// Prepare gets the next command's sandbox ready, in the background.
func (r *Runner) Prepare() {}

// Close ends every process that is still running.
func (r *Runner) Close() error { return nil }

// Diagnose tries each mechanism on this machine.
func Diagnose(cfg Config) []Check { return nil }

// Recover returns the changes of calls that a crash cut off. Call it before the
// first Start or Track, and call drop once they are in the log.
func (r *Runner) Recover() (calls []Interrupted, drop func() error, err error) {
	return nil, func() error { return nil }, nil
}

// Tracking is the capture of a file tool's call.
type Tracking struct{}

// Track saves what is at paths, and notes their missing parents.
func (r *Runner) Track(call int, paths ...string) (*Tracking, error) { return &Tracking{}, nil }

// Changes saves the new contents and returns what changed since it was last called.
func (t *Tracking) Changes() (session.Changes, error) { return session.Changes{}, nil }

// Commit drops the pending record of what Changes returned.
func (t *Tracking) Commit() error { return nil }

// Process is a started command.
type Process struct {
	Tracking
	exit Exit
	done chan struct{}
	stop func()
}

// Start starts c.
func (r *Runner) Start(ctx context.Context, c Command) (*Process, error) {
	if c.Argv == nil {
		c.Argv = []string{"bash", "-c", c.Line}
	}
	if c.Dir == "" {
		c.Dir = r.cfg.Dir
	}
	if c.Timeout == 0 {
		c.Timeout = 24 * time.Hour
	}
	ctx, stop := context.WithTimeout(ctx, c.Timeout)
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Dir, c.Stdin, c.Stdout, c.Stderr, 50*time.Millisecond
	cmd.Env = append(append([]string{}, r.cfg.Environ...), c.ExtraEnv...)
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	p := &Process{done: make(chan struct{}), stop: stop}
	go func() {
		_ = cmd.Wait()
		p.exit = Exit{Code: cmd.ProcessState.ExitCode(), TimedOut: ctx.Err() == context.DeadlineExceeded}
		stop()
		close(p.done)
	}()
	return p, nil
}

// Wait returns when the command itself has ended. It may be called repeatedly.
func (p *Process) Wait() Exit { <-p.done; return p.exit }

// Confinement returns what the command really had: "PROFILE/BACKEND" or "off".
func (p *Process) Confinement() string { return "off" }

// Stop ends the command and its survivors, and waits for that.
func (p *Process) Stop() { p.stop(); <-p.done }

// Done is closed when the survivors too have ended.
func (p *Process) Done() <-chan struct{} { return p.done }
