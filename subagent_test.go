package belay_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

// patience bounds a wait that only a fault can make long.
const patience = 30 * time.Second

// delegatingTwice has the main agent start a sub-agent, which starts another, which makes the call.
// Whoever goes on after that leaves the file "went-on".
func delegatingTwice(call modeltest.Step) modeltest.Responder {
	return func(request model.Request) modeltest.Step {
		switch results := len(blocksOf(request, model.Result)); {
		case results == 1:
			return write("went-on", "")
		case results > 1:
			return say("Done.")
		}
		switch request.Messages[0].Text() {
		case "inner":
			return call
		case "outer":
			return use("agent", "prompt", "inner")
		}
		return use("agent", "prompt", "outer")
	}
}

func TestAHookThatStopsASubAgentEndsTheTurn(t *testing.T) {
	for _, event := range []string{"preToolUse", "postToolUse"} {
		w := newWorld(t)
		w.configure(fmt.Sprintf("[[hook]]\nevent = %q\nmatcher = \"Bash\"\ncommand = '''echo '{\"continue\":false}' '''\n", event))
		w.prompt(w.openWith(delegatingTwice(bash("true"))), "go")
		w.wantFile("went-on", absent)
		if requests := len(w.provider.Requests()); requests != 3 {
			t.Errorf("%s: %d requests, want one for each agent", event, requests)
		}
	}
}

func TestAnApproversErrorInASubAgentEndsTheTurn(t *testing.T) {
	w := newWorld(t)
	broken := errors.New("the window was closed")
	w.Mode = policy.AcceptEdits
	w.Approve = func(context.Context, belay.Request) (belay.Answer, error) { return belay.Answer{}, broken }
	_, err := w.openWith(delegatingTwice(bash("make"))).Prompt(t.Context(), "go")
	if !errors.Is(err, broken) {
		t.Errorf("the turn ended with %v", err)
	}
	w.wantFile("went-on", absent)
}

func TestASubAgentsFailedRequestIsOnlyItsResult(t *testing.T) {
	w := newWorld(t)
	w.prompt(w.openWith(delegatingTwice(modeltest.Step{Status: http.StatusBadRequest})), "go")
	w.wantFile("went-on", "")
}

func TestSubAgentsFetchAtTheSameTime(t *testing.T) {
	const count = 3
	var arrived atomic.Int64
	allArrived := make(chan struct{})
	site := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		if arrived.Add(1) == count {
			close(allArrived)
		}
		select {
		case <-allArrived:
			fmt.Fprint(response, "together")
		case <-time.After(patience / count):
			fmt.Fprint(response, "alone")
		}
	}))
	defer site.Close()
	w := newWorld(t)
	w.Rules = []policy.Rule{rule(t, policy.Allow, "WebFetch(domain:127.0.0.1)")}
	task := use("agent", "prompt", "look")
	w.prompt(w.openWith(func(request model.Request) modeltest.Step {
		switch results := blocksOf(request, model.Result); {
		case len(results) > 0:
			return say(results[0].Text)
		case isSubAgent(request):
			return use("fetch", "url", site.URL)
		}
		return together(task, task, task)
	}), "go")
	for _, result := range w.results() {
		wantText(t, result.Text, "together")
	}
}
