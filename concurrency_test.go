package belay_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
	"github.com/belay/belay/tool"
)

func hostCall(step modeltest.Step, approved bool) belay.Call {
	return belay.Call{Tool: step.Calls[0].Name, Args: []byte(step.Calls[0].Args), Approved: approved}
}

// withoutDeadlock fails the test, in place of hanging it, if work does not return.
func withoutDeadlock(t *testing.T, work func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(patience):
		panic(t.Name() + " is deadlocked") // its clean-up would hang too
	}
}

func TestARemoveRulesPredicateMayUseTheAgent(t *testing.T) {
	w := newWorld(t)
	w.Rules = []policy.Rule{rule(t, policy.Deny, "Bash(a)"), rule(t, policy.Deny, "Bash(b)")}
	agent := w.open()
	withoutDeadlock(t, func() {
		must(t, agent.RemoveRules(func(r policy.Rule) bool {
			must(t, agent.SetMode(policy.Plan))
			return r == agent.Status().Rules[0]
		}))
	})
	if status := agent.Status(); len(status.Rules) != 1 || status.Rules[0].Specifier != "b" || status.Mode != policy.Plan {
		t.Errorf("left with %v in %s mode", status.Rules, status.Mode)
	}
}

func TestAnApproverMayUseTheAgentOrGetsAnError(t *testing.T) {
	w := newWorld(t)
	w.write("notes", "read me")
	var agent *belay.Agent
	w.Mode = policy.Default
	w.Approve = func(ctx context.Context, _ belay.Request) (belay.Answer, error) {
		read, err := agent.Call(context.Background(), hostCall(use("read", "path", "notes"), false))
		must(t, err)
		wantText(t, read.Text, "read me")

		needsAnswer := hostCall(bash("touch inner"), false)
		_, direct := agent.Call(context.Background(), needsAnswer)
		elsewhere := make(chan error)
		go func() {
			_, err := agent.Call(ctx, needsAnswer)
			elsewhere <- err
		}()
		_, prompting := agent.Prompt(context.Background(), "again")
		_, rewinding := agent.Rewind(context.Background(), belay.RewindOptions{})
		for i, err := range []error{direct, <-elsewhere, prompting, rewinding, agent.Close()} {
			if err == nil {
				t.Errorf("use %d of the agent did not fail", i)
			}
		}
		return belay.Answer{Allow: true}, nil
	}
	agent = w.open(bash("touch by-the-model"))
	withoutDeadlock(t, func() {
		w.prompt(agent, "go")
		_, err := agent.Call(t.Context(), hostCall(bash("touch by-the-host"), false))
		must(t, err)
	})
	for name, want := range map[string]string{"by-the-model": "", "by-the-host": "", "inner": absent} {
		w.wantFile(name, want)
	}
}

func TestACustomToolThatCallsItsAgentGetsAnError(t *testing.T) {
	w := newWorld(t)
	var agent *belay.Agent
	nested, err := tool.New(tool.Spec[noArgs]{Name: "nested", Perform: func(context.Context, *tool.Handle, noArgs) (string, error) {
		_, err := agent.Call(context.Background(), hostCall(bash("touch inner"), true))
		return "", err
	}})
	must(t, err)
	w.CustomTools = []tool.Tool{nested}
	agent = w.open(use("nested"))
	withoutDeadlock(t, func() { w.prompt(agent, "go") })
	wantText(t, w.results()[0].Text, "after the callback has returned")
}

func TestConcurrentCallsAreAskedAboutOneAfterAnother(t *testing.T) {
	w := newWorld(t)
	asked := w.answering(yes)
	agent := w.open()
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			if _, err := agent.Call(t.Context(), hostCall(write(fmt.Sprint(i), ""), false)); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if len(*asked) != 8 {
		t.Errorf("asked %d times", len(*asked))
	}
}

func TestARewindNeverComesInTheMiddleOfACall(t *testing.T) {
	w := newWorld(t)
	agent := w.openWith(func(model.Request) modeltest.Step { return say("Done.") })
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for caller := range 3 {
		callers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				step := write(fmt.Sprint(caller, "-", n), "x")
				if caller == 0 {
					step = use("ls")
				}
				if _, err := agent.Call(t.Context(), hostCall(step, true)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 15 {
		w.prompt(agent, "go")
		_, err := agent.Rewind(t.Context(), belay.RewindOptions{})
		must(t, err)
	}
	stop()
	callers.Wait()

	open, restoring := 0, false
	for _, entry := range w.entries(agent, session.TypeCall, session.TypeResult, session.TypeRestore) {
		switch entry.Type {
		case session.TypeCall:
			open++
		case session.TypeResult:
			open--
		default:
			restoring = entry.Restore.Action != session.ActionFinished
		}
		if restoring && open > 0 {
			t.Fatalf("entry %d has a call and a rewind under way together", entry.ID)
		}
	}
}

func TestSteeringThatATurnNeverTookDoesNotReachTheNext(t *testing.T) {
	w := newWorld(t)
	agent := w.open(modeltest.Step{Stall: true})
	go func() {
		w.awaitRequests(1)
		agent.Steer("use tabs")
		agent.Cancel()
	}()
	if _, err := agent.Prompt(t.Context(), "first"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	w.prompt(agent, "second")
	wantText(t, textOf(w.lastRequest()), "second", "!use tabs")
}

func TestACommandBehindARefusedEditIsLoggedWithTheTrueReason(t *testing.T) {
	w := newWorld(t)
	w.Speculate = true
	var agent *belay.Agent
	w.answering(func(belay.Request) belay.Answer {
		eventually(t, "the command is sent", func() bool { return len(w.entries(agent, session.TypeReply)) == 2 })
		return belay.Answer{}
	})
	agent = w.open(write("f", "one"), bash("touch ran"))
	w.prompt(agent, "go")
	reasons := map[string]string{}
	for _, entry := range w.entries(agent, session.TypeCall) {
		reasons[entry.Call.Tool] = entry.Call.Reason
	}
	wantText(t, reasons["bash"], "an earlier edit was not approved")
	wantText(t, reasons["write"], "the user declined")
}
