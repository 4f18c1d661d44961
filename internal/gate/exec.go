package gate

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/model"
)

// Terminal is where a command of the user's own reads and writes.
type Terminal struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// execution is one command of the user's own, on its way through the gate as a call of bash.
type execution struct {
	argv     []string
	terminal Terminal

	started    bool
	startError error
	code       int
}

type execArgs struct {
	Command string `json:"command"`
}

// Exec runs the user's own command on their terminal, and waits for all that it starts.
func (c *Caller) Exec(ctx context.Context, argv []string, terminal Terminal) (int, error) {
	e := &execution{argv: argv, terminal: terminal}
	tool := Declare(Spec[*execArgs]{Tool: model.Tool{Name: "bash"}, Effects: e.effects, Perform: e.perform})
	made := c.newCallOf(tool, "{}")
	made.consent = personMade
	result, err := made.run(ctx)
	switch {
	case err != nil:
		return e.code, err
	case made.refusal != nil:
		return 0, made.refusal
	case e.startError != nil:
		return 0, e.startError
	case !e.started:
		return 0, errors.New(result.Text)
	}
	return e.code, nil
}

func (e *execution) effects(args *execArgs) (Intent, error) {
	if args.Command == "" {
		args.Command = shell.Quote(e.argv)
	}
	return Intent{Subject: args.Command, Command: args.Command}, nil
}

func (e *execution) perform(ctx context.Context, h *Handle, args *execArgs) (Output, error) {
	command, _, err := h.approvedCommand(args.Command)
	if err != nil {
		return Output{}, err
	}
	if args.Command == shell.Quote(e.argv) { // no hook rewrote it
		command.Argv = e.argv
	}
	command.Terminal = true
	command.Stdin = e.terminal.Stdin
	command.Stdout = e.terminal.Stdout
	command.Stderr = e.terminal.Stderr
	hosts := h.newConnections(args.Command)
	command.Hosts = hosts.admit
	ran, err := h.change.RunToEnd(ctx, command)
	ran.Notices = append(ran.Notices, hosts.takeNotes()...)
	if err != nil {
		e.startError = h.fromWorkspace(err)
		return Output{}, err
	}
	e.started = true
	e.code = max(ran.Code, 0)
	output := Output{Text: fmt.Sprintf("Exit status %d.", ran.Code), Failed: ran.Code != 0}
	return output, h.reportCommand(ran.Report)
}
