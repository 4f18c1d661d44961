package belay_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

func isSummaryRequest(request model.Request) bool { return len(request.Tools) == 0 }

// reader reads a file's pages for a number of steps, and answers requests for a summary with summary.
func reader(w *world, steps int, summary modeltest.Step) modeltest.Responder {
	w.write("book", strings.Repeat("a line of the book, of an ordinary length\n", 2000))
	w.MaxSteps = steps + 10
	return func(request model.Request) modeltest.Step {
		if isSummaryRequest(request) {
			return summary
		}
		if steps--; steps < 0 {
			return say("Finished.")
		}
		return together(use("read", "path", "book", "offset", steps+1, "limit", 20), use("ls"))
	}
}

func TestALongSessionFinishesInASmallWindow(t *testing.T) {
	for name, c := range map[string]struct {
		stated  int
		steps   int
		summary modeltest.Step
	}{
		"the window is known":       {8000, 500, say("Notes.")},
		"the window is a surprise":  {0, 100, say("Notes.")},
		"the window is overstated":  {100_000, 100, say("Notes.")},
		"the model cannot condense": {8000, 100, modeltest.Step{Status: 400, Error: "no"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Models = []model.Info{{Name: w.Model, ContextWindow: c.stated}}
			agent := w.openWith(reader(w, c.steps, c.summary))
			w.provider.ContextLimit = 8000
			if result := w.prompt(agent, "read it all, and never skip a page"); result.Text != "Finished." {
				t.Fatalf("%+v", result)
			}
			last := w.lastRequest()
			wantText(t, textOf(last), "\nread it all, and never skip a page\n", "grants no permission")
			if calls, compactions := len(w.entries(agent, "call")), len(w.entries(agent, "compaction")); calls != 2*c.steps || compactions < 3 || compactions > c.steps/3 {
				t.Errorf("the log has %d calls and %d compactions", calls, compactions)
			}
			must(t, agent.Close())
			w.Continue, w.Models = true, nil
			w.run()
			if !reflect.DeepEqual(w.lastRequest().Messages[:len(last.Messages)], last.Messages) {
				t.Error("the resumed conversation is not the compacted one")
			}
		})
	}
}

func TestTheUsersLatestWordsOutliveAnySummary(t *testing.T) {
	w := newWorld(t)
	agent := w.openWith(func(request model.Request) modeltest.Step { return say("We were doing X.") })
	for _, prompt := range []string{"do X", "no, drop X", "do Y instead", "how is it going?"} {
		w.prompt(agent, prompt)
	}
	for range 2 {
		must(t, agent.Compact(context.Background(), "the tests"))
	}
	wantText(t, w.lastRequest().System, "dwell on: the tests")
	w.prompt(agent, "go on")
	wantText(t, textOf(w.lastRequest()), "do X\nno, drop X\ndo Y instead\n", "how is it going?")
}

func TestOddUsageNeitherStopsNorRepeatsCompaction(t *testing.T) {
	for _, odd := range []modeltest.Step{{NoUsage: true}, {Usage: model.Usage{Input: 900_000, Output: 5}}, {Usage: model.Usage{Input: 1, Output: 1}}} {
		t.Run(fmt.Sprint(odd.Usage.Input), func(t *testing.T) {
			w := newWorld(t)
			w.Models = []model.Info{{Name: w.Model, ContextWindow: 8000, Price: &model.Price{Input: 1, Output: 1}}}
			respond := reader(w, 60, say("Notes."))
			agent := w.openWith(func(request model.Request) modeltest.Step {
				step := respond(request)
				step.Usage, step.NoUsage = odd.Usage, odd.NoUsage
				return step
			})
			w.prompt(agent, "read")
			if n := len(w.entries(agent, "compaction")); n < 2 || n > 10 {
				t.Errorf("%d compactions", n)
			}
			if spent := agent.Status().Spent; spent.USD == 0 || spent.Usage.Estimated != odd.NoUsage {
				t.Errorf("spent %+v", spent)
			}
		})
	}
}

func TestTheModeIsStillKnownAfterASummary(t *testing.T) {
	w := newWorld(t)
	w.Mode = policy.Plan
	agent := w.openWith(func(model.Request) modeltest.Step { return say("Notes.") })
	for range 2 {
		w.prompt(agent, "look")
		w.prompt(agent, "look again")
		must(t, agent.Compact(t.Context(), ""))
	}
	w.prompt(agent, "go on")
	if told := strings.Count(textOf(w.lastRequest()), "Plan mode is on"); told != 1 {
		t.Errorf("the model is told of the mode %d times", told)
	}
}
