package gate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// rig is a gate on a scratch workspace, with one tool that writes the file which its arguments name.
type rig struct {
	*testing.T
	*Gate
	performed atomic.Int64
	// onPerform, if set, replaces the tool's work.
	onPerform func(context.Context, *Handle) error
}

type putArgs struct {
	Path string `json:"path"`
}

type askFunc = func(context.Context, Question) (Answer, error)

func newRig(t *testing.T, ask askFunc, rules ...policy.Rule) *rig {
	r := &rig{T: t}
	s, err := setup.Resolve(setup.Request{
		Dir: t.TempDir(), Home: t.TempDir(), Env: []string{"TMPDIR=" + t.TempDir()}, Sandbox: "off", Rules: rules,
	})
	r.must(err)
	put := Declare(Spec[putArgs]{
		Tool: model.Tool{Name: "put"},
		Effects: func(args putArgs) (Intent, error) {
			return Intent{Subject: args.Path, Writes: []string{args.Path}}, nil
		},
		Perform: func(ctx context.Context, h *Handle, args putArgs) (Output, error) {
			r.performed.Add(1)
			if r.onPerform != nil {
				return Output{}, r.onPerform(ctx, h)
			}
			return Output{}, h.WriteFile(args.Path, []byte("x"))
		},
	})
	log := s.Home.Create(session.Header{Dir: s.Dir})
	r.Gate, err = New(Config{Setup: s, Log: log, Host: Host{Ask: ask, Tools: func() []Tool { return []Tool{put} }}})
	r.must(err)
	t.Cleanup(func() { _ = errors.Join(r.Close(), log.Close()) })
	r.must(r.SetControls(s.Controls, nil))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(ctx context.Context, args string) (*call, error) {
	made := r.NewCaller().newCall(model.Block{Name: "put", Args: args})
	_, err := made.run(ctx)
	return made, err
}

func (r *rig) entries(types ...session.Type) []session.Entry {
	log, err := r.log.Log()
	r.must(err)
	var entries []session.Entry
	for entry, err := range log.Entries(session.Only(log.Refs, types...)) {
		r.must(err)
		entries = append(entries, entry)
	}
	return entries
}

func (r *rig) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(r.setup.Dir, name))
	return err == nil
}

func answering(answer Answer, err error) askFunc {
	return func(context.Context, Question) (Answer, error) { return answer, err }
}

func editRule(action policy.Action, pattern string) policy.Rule {
	return policy.Rule{Tool: "Edit", Specifier: pattern, Action: action}
}

var allowPut = policy.Rule{Tool: "put", Action: policy.Allow}

func TestEachRefusalHasItsKindAndIsLoggedOnce(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	const file = `{"path":"f"}`
	for _, c := range []struct {
		name     string
		ctx      context.Context
		ask      askFunc
		args     string
		kind     RefusalKind
		by       string
		endsTurn bool
	}{
		{"a rule", t.Context(), answering(Answer{Allow: true}, nil), `{"path":"secret"}`, Denied, "rule", false},
		{"the person", t.Context(), answering(Answer{}, nil), file, Denied, byUser, false},
		{"nobody to ask", t.Context(), nil, file, Denied, "mode", false},
		{"bad arguments", t.Context(), nil, `{"path":1}`, Unworkable, byBuiltin, false},
		{"no answer", t.Context(), answering(Answer{Allow: true}, errors.New("gone")), file, Overtaken, byBuiltin, true},
		{"an interruption", cancelled, answering(Answer{Allow: true}, nil), file, Overtaken, byBuiltin, true},
	} {
		r := newRig(t, c.ask, editRule(policy.Deny, "secret"))
		made, err := r.put(c.ctx, c.args)
		if made.refusal == nil || made.refusal.Kind != c.kind || (err != nil) != c.endsTurn || r.performed.Load() > 0 {
			t.Errorf("%s: refusal %+v, error %v", c.name, made.refusal, err)
		}
		logged := r.entries(session.TypeCall, session.TypeResult)
		if len(logged) != 2 || logged[0].Call.Decision != "deny" || logged[0].Call.By != c.by {
			t.Errorf("%s: logged %+v", c.name, logged[0].Call)
		}
	}
}

func TestTheDecisionAndItsEffectsAreLoggedBeforeTheToolRuns(t *testing.T) {
	r := newRig(t, answering(Answer{Allow: true}, nil))
	r.onPerform = func(context.Context, *Handle) error {
		logged := r.entries(session.TypeCall)
		if len(logged) != 1 || logged[0].Call.Effects[0] != (session.Effect{Kind: "write", Target: "dir/f"}) {
			t.Errorf("the log holds %+v", logged)
		}
		return nil
	}
	_, err := r.put(t.Context(), `{"path":"./dir/../dir/f"}`)
	r.must(err)
	if r.performed.Load() != 1 {
		t.Error("the tool did not run")
	}
}

func TestWhatCannotBeLoggedDoesNotRunAndFreesTheWorkspace(t *testing.T) {
	r := newRig(t, answering(Answer{Allow: true}, nil))
	r.must(r.log.Close())
	if _, err := r.put(t.Context(), `{"path":"f"}`); err == nil || r.performed.Load() > 0 {
		t.Errorf("performed %d times, with %v", r.performed.Load(), err)
	}
	r.must(r.Flush())
}

func TestARuleAddedWhileTheQuestionIsOpenOutranksTheYes(t *testing.T) {
	var r *rig
	r = newRig(t, func(context.Context, Question) (Answer, error) {
		return Answer{Allow: true}, r.SetControls(setup.Controls{Rules: []policy.Rule{editRule(policy.Deny, "f")}}, nil)
	})
	made, err := r.put(t.Context(), `{"path":"f"}`)
	r.must(err)
	if made.refusal == nil || r.exists("f") {
		t.Error("the call ran")
	}
}

func TestConcurrentAdmissionsShareAnAnswerAndChangeOneAtATime(t *testing.T) {
	var r *rig
	var asked, changing atomic.Int64
	r = newRig(t, func(context.Context, Question) (Answer, error) {
		asked.Add(1)
		always := setup.Controls{Rules: []policy.Rule{allowPut, editRule(policy.Allow, "")}}
		return Answer{Allow: true}, r.SetControls(always, nil)
	})
	r.onPerform = func(_ context.Context, h *Handle) error {
		defer changing.Add(-1)
		if changing.Add(1) > 1 {
			t.Error("two changes at once")
		}
		return h.WriteFile("f", []byte("x"))
	}
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			if made, err := r.put(t.Context(), `{"path":"f"}`); err != nil || made.refusal != nil {
				t.Error(err, made.refusal)
			}
		})
	}
	calls.Wait()
	if asked.Load() != 1 || r.performed.Load() != 10 {
		t.Errorf("asked %d times for %d calls", asked.Load(), r.performed.Load())
	}
}

func TestAHandleReachesOnlyWhatWasAdmitted(t *testing.T) {
	r := newRig(t, nil, allowPut, editRule(policy.Allow, ""), editRule(policy.Deny, "**/secret"))
	var kept *Handle
	r.onPerform = func(ctx context.Context, h *Handle) error {
		kept = h
		r.must(h.Request(ctx, Intent{Subject: "more", Writes: []string{"more"}}))
		if err := h.Request(ctx, Intent{Writes: []string{"secret"}}); err == nil || !strings.Contains(err.Error(), "Denied") {
			t.Errorf("a denied request gave %v", err)
		}
		for _, name := range []string{"dir/inside", "dir/secret", "more", "secret", "undeclared"} {
			_ = h.WriteFile(name, nil) // judged by the disk
		}
		return nil
	}
	_, err := r.put(t.Context(), `{"path":"dir"}`)
	r.must(err)
	_ = kept.WriteFile("dir/late", nil)
	for name, want := range map[string]bool{
		"dir/inside": true, "more": true, "dir/secret": false, "secret": false, "undeclared": false, "dir/late": false,
	} {
		if r.exists(name) != want {
			t.Errorf("%s exists: %v", name, !want)
		}
	}
}
