package belay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

// following answers by how many results a request has, so that it can be asked again from a fork.
func following(steps ...modeltest.Step) modeltest.Responder {
	return func(request model.Request) modeltest.Step {
		if n := len(blocksOf(request, model.Result)); n < len(steps) {
			return steps[n]
		}
		return say("Done.")
	}
}

func (w *world) awaitRequests(n int) {
	for deadline := time.Now().Add(30 * time.Second); len(w.provider.Requests()) < n && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func TestTheModelGoesOnInAShadowWhileAnEditWaits(t *testing.T) {
	w := newWorld(t)
	w.Speculate, w.Rules = true, []policy.Rule{rule(t, policy.Allow, "Bash")}
	asked := w.answering(func(request belay.Request) belay.Answer {
		if request.Call == 1 {
			w.awaitRequests(4)
			w.wantFile("dir/f", absent)
			w.wantFile("copy", absent)
		}
		return belay.Answer{Allow: true}
	})
	w.prompt(w.openWith(following(write("dir/f", "one"), edit("dir/f", "one", "two"), use("grep", "pattern", "tw."), bash("cp dir/f copy"))), "go")
	wantText(t, w.results()[2].Text, "dir/f:1:two")
	w.wantFile("copy", "two")
	if len(*asked) != 2 {
		t.Errorf("asked %+v", *asked)
	}
}

func TestTheModelGoesOnlySoFarAheadAndNotAtAllIfTheSettingsSaySo(t *testing.T) {
	for setting, most := range map[bool]int{true: 9, false: 1} {
		w := newWorld(t)
		w.Speculate = true
		w.configure(fmt.Sprintln("[permission]\nspeculate =", setting))
		var steps []modeltest.Step
		for i := range 12 {
			steps = append(steps, write(fmt.Sprint(i), ""))
		}
		w.answering(func(request belay.Request) belay.Answer {
			w.awaitRequests(min(request.Call-1+most, len(steps)))
			if ahead := len(w.provider.Requests()) - request.Call + 1; ahead > most {
				t.Errorf("speculate = %v: %d steps were taken while call %d waited", setting, ahead, request.Call)
			}
			return belay.Answer{Allow: true}
		})
		w.prompt(w.openWith(following(steps...)), "go")
	}
}

func TestADenialDiscardsWhatFollowedAndForksWithTheFeedback(t *testing.T) {
	w := newWorld(t)
	w.Speculate, w.Rules = true, []policy.Rule{rule(t, policy.Allow, "Bash"), rule(t, policy.Allow, "Edit(free)")}
	w.Models = []model.Info{{Name: w.Model, Price: &model.Price{Output: 1}}}
	var agent *belay.Agent
	w.answering(func(request belay.Request) belay.Answer {
		w.awaitRequests(4)
		if request.Subject == "b" {
			agent.Steer("and hurry")
		}
		return belay.Answer{Allow: request.Subject == "a", Feedback: "call it c"}
	})
	ahead := following(write("a", "x"), write("b", "x"), write("free", "x"), bash("touch ran"))
	agent = w.openWith(func(request model.Request) modeltest.Step {
		if strings.Contains(textOf(request), "call it c") {
			return say("Understood.")
		}
		return ahead(request)
	})
	result := w.prompt(agent, "go")
	for name, want := range map[string]string{"a": "x", "b": absent, "free": absent, "ran": absent} {
		w.wantFile(name, want)
	}
	wantText(t, textOf(w.lastRequest()), "Created a", "call it c", "and hurry", "!Created b", "!free")
	log, err := store.At(w.Home).Read(agent.Status().SessionFile)
	must(t, err)
	defer log.Close()
	if len(log.Leaves()) != 2 || len(w.entries(agent, "reply")) != 5 || len(result.Denials) != 1 {
		t.Errorf("%d branches, %d replies, denials %v", len(log.Leaves()), len(w.entries(agent, "reply")), result.Denials)
	}
	// The answer to the first edit was logged after the fork's entry, and still counts.
	tape, err := cassette.Read(log.Path, nil)
	if must(t, err); tape.Turns[0].Steps[0].Calls[0].Decided.Decision != "allow" {
		t.Error("as a cassette, the log has lost an approval")
	}
}

func TestAnApprovedEditDoesNotOverwriteWhatTheUserChangedMeanwhile(t *testing.T) {
	for _, speculate := range []bool{true, false} {
		w := newWorld(t)
		w.Speculate = speculate
		w.write("f", "old")
		w.answering(func(belay.Request) belay.Answer {
			w.write("f", "old, by hand")
			return belay.Answer{Allow: true}
		})
		w.prompt(w.openWith(following(edit("f", "old", "new"))), "go")
		w.wantFile("f", "old, by hand")
		wantText(t, w.results()[0].Text, "changed while this call waited")
	}
}

// Each edit appends its number to one of two files. The person approves, denies,
// cancels, loses the connection, or the process dies, which a copy of the home stands for.
func TestTheWorkspaceOnlyEverHoldsApprovedChanges(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t)
		w.Speculate, w.Mode = true, policy.Default
		approved := map[string]string{"a": "$", "b": "$"}
		check := func() {
			for name, want := range approved {
				if got := w.read(name); got != want {
					t.Errorf("seed %d: %s holds %q, and %q was approved", seed, name, got, want)
				}
			}
		}
		var steps []modeltest.Step
		for name, text := range approved {
			w.write(name, text)
		}
		for i := range 12 {
			steps = append(steps, edit([]string{"a", "b"}[random.IntN(2)], "$", fmt.Sprintf("<%d>$", i)))
		}
		var agent *belay.Agent
		crashed := ""
		w.Approve = func(_ context.Context, request belay.Request) (belay.Answer, error) {
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
			check()
			switch random.IntN(12) {
			case 0:
				agent.Cancel()
				return belay.Answer{Allow: true}, nil
			case 1:
				return belay.Answer{Allow: true}, errors.New("connection lost")
			case 2:
				log, _ := os.ReadFile(agent.Status().SessionFile)
				crashed = string(log)
				return belay.Answer{}, errors.New("killed")
			case 3, 4, 5:
				return belay.Answer{}, nil
			}
			lines := strings.Split(request.Detail, "\n")
			approved[request.Subject] = lines[slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, "+<") })][1:]
			return belay.Answer{Allow: true}, nil
		}
		for done := false; !done; w.Continue = true {
			agent = w.openWith(following(steps...))
			_, err := agent.Prompt(context.Background(), "go")
			must(t, agent.Close())
			if done = err == nil; crashed != "" {
				must(t, os.WriteFile(agent.Status().SessionFile, []byte(crashed), 0o600))
				crashed = ""
			}
			check()
		}
		for i, result := range w.results() {
			if landed := strings.Contains(w.read("a")+w.read("b"), fmt.Sprintf("<%d>", i)); landed == result.IsError {
				t.Errorf("seed %d: edit %d landed: %v, but the model was told %q", seed, i, landed, result.Text)
			}
		}
	}
}

func BenchmarkFiveEditsWithASlowModelAndASlowPerson(b *testing.B) {
	for _, speculate := range []bool{false, true} {
		b.Run(fmt.Sprint("speculate=", speculate), func(b *testing.B) {
			for b.Loop() {
				w := newWorld(b)
				w.Speculate = speculate
				w.answering(func(belay.Request) belay.Answer { time.Sleep(time.Second); return belay.Answer{Allow: true} })
				respond := following(write("1", ""), write("2", ""), write("3", ""), write("4", ""), write("5", ""))
				w.prompt(w.openWith(func(request model.Request) modeltest.Step { time.Sleep(time.Second); return respond(request) }), "go")
				w.wantFile("5", "")
			}
		})
	}
}
