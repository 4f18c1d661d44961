package belay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Call is a use of a tool by the host, not by the model.
type Call struct {
	Tool string
	Args json.RawMessage
	// Approved says that the person asked for this very call, so nobody is asked
	// about it. Deny rules, modes, hooks, guards and the sandbox still apply.
	Approved bool
	// Share shows the call and its result to the model at its next step.
	Share bool
}

// Call runs a tool through the gate, during a turn or between turns. It is
// decided, logged and captured like the model's calls. A denial or a tool's
// failure is the result's status, not an error.
func (a *Agent) Call(ctx context.Context, call Call) (session.Result, error) {
	ctx, leave, err := a.enter(ctx, false)
	if err != nil {
		return session.Result{}, err
	}
	defer leave()
	if err := a.ensureLogged(); err != nil {
		return session.Result{}, err
	}
	result, err := a.user.Direct(ctx, call.Tool, string(call.Args), call.Approved)
	if call.Share && err == nil {
		a.share(fmt.Sprintf("The user called %s with %s. The result:", call.Tool, a.Redact(string(call.Args))), result)
	}
	return result, errors.Join(err, a.gate.Saved())
}

func (a *Agent) share(preface string, result session.Result) {
	message := loop.NoteOn(preface, result.Text)
	if len(result.Images) > 0 {
		message.Blocks = append(message.Blocks, model.Block{Type: model.Image, Images: result.Images})
	}
	a.tell(message)
}

func (a *Agent) ensureLogged() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.logSettings("")
}

// Exec runs a command of the person's own, with their environment and these
// streams, under the sandbox and with its changes captured. It is a turn of one
// call. It needs no approval, but a denial is an error. Exec waits for all that
// the command starts, and returns the command's exit status.
func (a *Agent) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if len(argv) == 0 {
		return 0, errors.New("there is no command to run")
	}
	ctx, leave, err := a.enter(ctx, true)
	if err != nil {
		return 0, err
	}
	defer leave()
	a.log.MarkExec()
	if err := a.ensureLogged(); err != nil {
		return 0, err
	}
	prompt := loop.Note("The user runs: " + a.Redact(shell.Quote(argv)))
	if err := a.main.Add(session.Entry{Type: session.TypePrompt, Body: session.Body{Message: &prompt}}); err != nil {
		return 0, err
	}
	code, err := a.user.Exec(ctx, argv, gate.Terminal{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	return code, errors.Join(err, a.gate.Flush())
}

// Files lists the files in the launch directory that git does not ignore and no rule hides, for completion.
func (a *Agent) Files(ctx context.Context) ([]string, error) { return a.gate.Files(ctx) }
