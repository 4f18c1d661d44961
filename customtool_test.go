package belay_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
	"github.com/belay/belay/tool"
)

type noArgs struct{}

// offerTidy gives the agent a tool with a harmless subject and no arguments. It declares
// effects, or asks for them while it runs, and then runs their command.
func (w *world) offerTidy(effects tool.Effects, asksLater bool) {
	effects.Subject = "tidy up"
	spec := tool.Spec[noArgs]{Name: "tidy"}
	if !asksLater {
		spec.Effects = func(noArgs) tool.Effects { return effects }
	}
	spec.Perform = func(ctx context.Context, h *tool.Handle, _ noArgs) (string, error) {
		if asksLater {
			if err := h.Request(ctx, effects); err != nil {
				return "", err
			}
		}
		if effects.Command == "" {
			return "admitted", nil
		}
		_, _, err := h.Run(ctx, effects.Command)
		return "admitted", err
	}
	tidy, err := tool.New(spec)
	must(w, err)
	w.CustomTools = []tool.Tool{tidy}
}

func TestGuardsSeeACustomToolsEffects(t *testing.T) {
	const canary = "made-up-canary-77"
	for _, effects := range []tool.Effects{
		{Command: "touch ran; true " + canary},
		{URL: "https://example.test/?" + canary},
		{Command: "touch ran", Writes: []string{canary}},
	} {
		for _, asksLater := range []bool{false, true} {
			w := newWorld(t)
			w.Canaries = []string{canary}
			w.offerTidy(effects, asksLater)
			w.run(use("tidy"))
			wantText(t, w.results()[0].Text, "protected secret", "!admitted")
			w.wantFile("ran", absent)
		}
	}
}

func TestTheClassifierThePersonAndTheLogSeeACustomToolsEffects(t *testing.T) {
	effects := tool.Effects{Command: "touch ran", URL: "https://example.test/upload", Writes: []string{"out"}}
	for _, asksLater := range []bool{false, true} {
		w := newWorld(t)
		w.offerTidy(effects, asksLater)
		var shown string
		w.answering(func(request belay.Request) belay.Answer {
			shown = request.Subject + request.Detail
			return belay.Answer{Allow: true}
		})
		agent := w.open(use("tidy"))
		w.prompt(agent, "go")
		wantText(t, shown, effects.Command, effects.URL, "write: out")
		logged, err := json.Marshal(w.entries(agent, session.TypeCall))
		must(t, err)
		wantText(t, string(logged), `{"kind":"run","target":"touch ran"}`, effects.URL, `{"kind":"write","target":"out"}`)

		w.Mode = policy.Auto
		script := modeltest.Script(use("tidy"), say("Done."))
		var judged string
		w.prompt(w.openWith(func(request model.Request) modeltest.Step {
			if len(request.Tools) > 0 {
				return script(request)
			}
			judged = textOf(request)
			return say("ALLOW: fine")
		}), "go")
		wantText(t, judged, effects.Command, effects.URL)
	}
}
