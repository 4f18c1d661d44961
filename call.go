package belay

import (
	"context"
	"encoding/json"
	"io"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/gate"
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
	return a.inner.Call(ctx, agent.Call{
		Tool:     call.Tool,
		Args:     string(call.Args),
		Approved: call.Approved,
		Share:    call.Share,
	})
}

// Exec runs a command of the person's own, with their environment and these
// streams, under the sandbox and with its changes captured. It is a turn of one
// call. It needs no approval, but a denial is an error. Exec waits for all that
// the command starts, and returns the command's exit status.
func (a *Agent) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return a.inner.Exec(ctx, argv, gate.Terminal{Stdin: stdin, Stdout: stdout, Stderr: stderr})
}

// Files lists the files in the launch directory that git does not ignore and no rule hides, for completion.
func (a *Agent) Files(ctx context.Context) ([]string, error) {
	return a.inner.Files(ctx)
}
