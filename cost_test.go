package belay_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

// delegating has the main agent start three sub-agents, which each take steps for ever.
func delegating(request model.Request) modeltest.Step {
	if isSubAgent(request) {
		return use("glob", "pattern", "f"+string(rune('a'+len(request.Messages))))
	}
	return together(use("agent", "prompt", "a"), use("agent", "prompt", "b"), use("agent", "prompt", "c"))
}

func TestTheCeilingIsNeverExceeded(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		price := model.Price{Input: 10 * random.Float64(), Output: 1 + 80*random.Float64(), CacheRead: random.Float64(), CacheWrite: 15 * random.Float64()}
		w := newWorld(t)
		w.Models, w.MaxCost = []model.Info{{Name: w.Model, MaxOutput: 4000, Price: &price}}, 0.1+2*random.Float64()
		var mu sync.Mutex
		billed := 0.0
		respond := func(request model.Request) modeltest.Step {
			mu.Lock()
			defer mu.Unlock()
			step, input := delegating(request), (len(request.System)+len(textOf(request)))/3+1000
			cached := random.IntN(input)
			step.Usage = model.Usage{Input: input - cached, CacheWrite: cached, Output: 1 + random.IntN(request.MaxTokens)}
			step.Delay = time.Duration(random.IntN(1000)) * time.Microsecond
			if random.IntN(8) == 0 {
				return modeltest.Step{Status: 429, RetryAfter: time.Millisecond}
			}
			billed += price.Cost(step.Usage)
			return step
		}
		for range 2 {
			agent := w.openWith(respond)
			_, err := agent.Prompt(context.Background(), "go")
			spent := agent.Status().Spent
			if !errors.Is(err, belay.ErrLimit) || billed > w.MaxCost || spent.USD > w.MaxCost || spent.Held != 0 {
				t.Fatalf("seed %d: billed $%f and counted %+v against $%f: %v", seed, billed, spent, w.MaxCost, err)
			}
			if smallest := (20_000*max(price.Input, price.CacheWrite) + 256*price.Output) / 1e6; w.MaxCost-spent.USD > smallest {
				t.Fatalf("seed %d: stopped with $%f left: %v", seed, w.MaxCost-spent.USD, err)
			}
			must(t, agent.Close())
			w.Continue, w.MaxCost = true, w.MaxCost*1.5
		}
	}
}

func TestOneSubAgentsLimitLetsAnothersRequestBeCounted(t *testing.T) {
	w := newWorld(t)
	w.MaxSteps = 2
	inFlight := make(chan struct{})
	agent := w.openWith(func(request model.Request) modeltest.Step {
		switch {
		case !isSubAgent(request):
			return together(use("agent", "prompt", "slow"), use("agent", "prompt", "endless"), write("never", ""))
		case request.Messages[0].Text() == "slow":
			close(inFlight)
			return modeltest.Step{Text: "found", Delay: 200 * time.Millisecond, Usage: model.Usage{Input: 1, Output: 5000}}
		}
		<-inFlight
		return delegating(request)
	})
	w.wantLimit(agent, "all its steps")
	if usage := agent.Status().Spent.Usage; usage.Output < 5000 {
		t.Errorf("counted %+v", usage)
	}
	w.wantFile("never", absent)
}

func TestUsageBeyondTheBoundsIsRecordedAndStopsTheRun(t *testing.T) {
	w := newWorld(t)
	w.Models, w.MaxCost = []model.Info{{Name: w.Model, Price: &model.Price{Input: 1, Output: 1}}}, 10
	step := write("f", "x")
	step.Usage = model.Usage{Input: 5_000_000, Output: 1}
	agent := w.open(step)
	w.wantLimit(agent, "reported usage worth $5.0000")
	w.wantFile("f", absent)
	w.prompt(agent, "go on")
	if spent := agent.Status().Spent.USD; spent < 5 {
		t.Errorf("spent $%f", spent)
	}
}

func TestACeilingNeedsAPriceAndBorrowsNone(t *testing.T) {
	w := newWorld(t)
	w.Model, w.MaxCost, w.Provider = "anthropic/claude-of-the-future", 1, modeltest.NewProvider(modeltest.Script())
	_, err := belay.New(w.Options)
	if err == nil {
		t.Fatal("it started")
	}
	wantText(t, err.Error(), `[models."anthropic/claude-of-the-future"]`, "input_price")
}

func TestTheTotalIncludesSubAgentsAndWarnsEarly(t *testing.T) {
	w := newWorld(t)
	w.Models, w.MaxCost = []model.Info{{Name: w.Model, MaxOutput: 5000, Price: &model.Price{Output: 100}}}, 0.7
	parent, child, last := use("agent", "prompt", "a"), say("found"), say("Done.")
	parent.Usage, child.Usage, last.Usage = model.Usage{Input: 1, Output: 900}, model.Usage{Input: 1, Output: 5000}, model.Usage{Input: 1, Output: 100}
	agent := w.open(parent, child, last)
	w.prompt(agent, "go")
	if spent, limit := agent.Status().Spent.USD, w.lastRequest().MaxTokens; math.Abs(spent-0.60) > 1e-9 || limit > 1100 {
		t.Errorf("spent $%f, and the last reply could have had %d tokens", spent, limit)
	}
	wantText(t, w.entries(agent, "notice")[0].Notice, "80%")
}

func TestARequestInFlightAtACrashCountsInFull(t *testing.T) {
	w := newWorld(t)
	w.Models, w.MaxCost = []model.Info{{Name: w.Model, MaxOutput: 5000, Price: &model.Price{Output: 100}}}, 1
	rewriteLog(t, w.run(), func(log []byte) []byte { return log[:bytes.LastIndexByte(log[:len(log)-1], '\n')+1] })
	w.Continue = true
	if spent := w.open().Status().Spent; math.Abs(spent.USD-0.5) > 1e-9 || spent.Held != 0 {
		t.Errorf("spent %+v", spent)
	}
}

func TestAResumedSessionKeepsItsCeiling(t *testing.T) {
	w := newWorld(t)
	w.Models, w.MaxCost = []model.Info{{Name: w.Model, Price: &model.Price{Output: 1}}}, 3
	w.run()
	w.Continue, w.MaxCost = true, 0
	if ceiling := w.run().MaxCost; ceiling != 3 {
		t.Errorf("the ceiling is $%g", ceiling)
	}
}
