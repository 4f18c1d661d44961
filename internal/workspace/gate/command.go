package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/workspace/internal/process"
	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/model"
)

// Ran is how a command went.
type Ran struct {
	Output   string
	Code     int
	TimedOut bool
	Job      int // set while it, or something that it started, is still running
}

// Run runs an approved command line under the sandbox, and captures what it changes.
func (h *Handle) Run(ctx context.Context, line string, timeout time.Duration) (Ran, error) {
	c := h.call
	command, granted, err := h.approvedCommand(line)
	if err != nil {
		return Ran{}, err
	}
	var live func(string)
	if !command.Background {
		live = func(text string) { c.cfg.Output(c.entry.Number, text) }
	}
	printed := c.newOutput(live)
	redacting := c.redactor.Writer(printed)
	command.Stdout, command.Stderr = redacting, redacting
	command.Timeout, command.TrackDir = timeout, !command.Background
	started, err := c.runner.Start(ctx, command)
	if err != nil {
		return Ran{}, err
	}
	running := &job{
		capture: capture{tracker: started, call: c.entry.Number, agent: c.caller.Name},
		process: started, line: line, output: printed, network: granted.line.Network,
		finish: func() { _ = redacting.Close(); printed.close() },
	}
	if command.Background {
		return Ran{Job: c.jobs.add(running)}, nil
	}

	exit := started.Wait()
	ran := Ran{Code: exit.Code, TimedOut: exit.TimedOut}
	if exit.Survivors {
		printed.stopShowing()
		ran.Job = c.jobs.add(running)
	} else {
		running.finish()
		c.saveLater(running.capture)
	}
	ran.Output = printed.text()
	if running.network {
		h.untrusted, h.spilled = true, append(h.spilled, readSpill(printed.path))
	}
	if note := c.caller.moveTo(command.Dir, exit.Dir); note != "" {
		h.note("[" + note + "]")
	}
	return ran, h.report(exit)
}

func (h *Handle) approvedCommand(line string) (runner.Command, grant, error) {
	c := h.call
	i := slices.IndexFunc(h.granted, func(g grant) bool { return g.Command == line && line != "" })
	if i < 0 || h.closed {
		return runner.Command{}, grant{}, errors.New("that command line was not approved for this call")
	}
	if err := c.saving.wait(); err != nil {
		return runner.Command{}, grant{}, h.fail(err)
	}
	granted := h.granted[i]
	command := c.command(granted.reach, granted.verdict.ConfineReadOnly)
	if c.runner.Confinement(command) != granted.verdict.sandbox {
		return command, granted, errors.New("The sandbox was changed after this command was approved, so it did not run. Send it again.")
	}
	return command, granted, nil
}

func (h *Handle) report(exit runner.Exit) error {
	if h.touch(exit.Touched); len(exit.Touched) > 0 {
		h.note("[changed: " + describe(exit.Touched) + "]")
	}
	return h.tell(slices.Concat(exit.Refusals, exit.Notices))
}

// PowerShell reports whether commands run in PowerShell. The analysis reads them as Bash, so it cannot vouch for any.
func (g *Gate) PowerShell() bool {
	if runtime.GOOS != "windows" {
		return false
	}
	argv, _ := process.Shell(g.cfg.Environ, nil)
	return !slices.Contains(argv, "-c")
}

const dirGone = "The shell's directory no longer exists. It is back at the workspace's root"

// workingDir is where the caller's next command starts.
func (c *Caller) workingDir() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir != c.gate.cfg.Dir && !c.gate.tree(nil).IsDir(c.dir) {
		c.dir, c.dirLost = c.gate.cfg.Dir, true
	}
	if c.dirLost {
		return "", errors.New(dirGone + ", and this command was not run. Send it again if it is right there.")
	}
	return c.dir, nil
}

// moveTo follows a command's cd, and returns what the model should know of that.
func (c *Caller) moveTo(from, dir string) string {
	if dir == "" || dir == from {
		dir = from
	} else if _, target, err := c.gate.locate(dir); err == nil {
		dir = target
	}
	g := c.gate
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.dir = g.cfg.Dir; {
	case dir == g.cfg.Dir:
		return ""
	case !g.tree(nil).IsDir(dir):
		c.dirLost = true
		return dirGone + "."
	case !slices.ContainsFunc(g.cfg.Roots, func(root string) bool { return fspath.Within(dir, root) }):
		return "The next command starts at the workspace's root again."
	}
	c.dir = dir
	return "the shell is in " + g.display(dir)
}

// Terminal is where a command of the user's own reads and writes.
type Terminal struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs the user's own command on their terminal, and waits for all that it starts.
func (c *Caller) Exec(ctx context.Context, argv []string, terminal Terminal) (int, error) {
	type arguments struct {
		Command string `json:"command"`
	}
	var unstarted error
	line, code := shell.Quote(argv), -1
	tool := Declare(Spec[*arguments]{
		Tool: model.Tool{Name: "bash"},
		Effects: func(args *arguments) (Intent, error) {
			if args.Command == "" {
				args.Command = line
			}
			return Intent{Subject: args.Command, Command: args.Command}, nil
		},
		Perform: func(ctx context.Context, h *Handle, args *arguments) (Output, error) {
			command, _, err := h.approvedCommand(args.Command)
			if err != nil {
				return Output{}, err
			}
			if args.Command == line { // no hook rewrote it
				command.Argv = argv
			}
			command.Terminal, command.Stdin, command.Stdout, command.Stderr = true, terminal.Stdin, terminal.Stdout, terminal.Stderr
			if code, err = h.runToTheEnd(ctx, command); code < 0 {
				unstarted = err
				return Output{}, err
			}
			return Output{Text: fmt.Sprintf("Exit status %d.", code), Failed: code != 0}, err
		},
	})
	result, err := c.Command(ctx, tool, "{}")
	if err = cmp.Or(err, unstarted); err == nil && code < 0 {
		err = errors.New(forThePerson(result))
	}
	return max(code, 0), err
}

func (h *Handle) runToTheEnd(ctx context.Context, command runner.Command) (int, error) {
	started, err := h.call.runner.Start(ctx, command)
	if err != nil {
		return -1, err
	}
	exit := started.Wait()
	select {
	case <-started.Done():
	case <-ctx.Done():
		started.Stop()
	}
	h.call.saveLater(capture{tracker: started, call: command.Call})
	return exit.Code, h.report(exit)
}
