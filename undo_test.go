//go:build unix

package belay_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

func (w *world) rewind(agent *belay.Agent, options belay.RewindOptions) belay.Restored {
	w.Helper()
	restored, err := agent.Rewind(context.Background(), options)
	must(w, err)
	return restored
}

func TestRewindEndsAJobAndTakesBackWhatItWrote(t *testing.T) {
	w := newWorld(t)
	agent := w.open(bash("while :; do echo x >> out; sleep 0.01; done", "run_in_background", true), bash("until [ -s out ]; do sleep 0.01; done"))
	w.prompt(agent, "start it")
	if restored := w.rewind(agent, belay.RewindOptions{}); restored.Prompt != "start it" {
		t.Errorf("the prompt is %q", restored.Prompt)
	}
	must(t, agent.Close())
	w.wantFile("out", absent)
}

func TestRewindToAReadKeepsTheCommandBeforeIt(t *testing.T) {
	w := newWorld(t)
	agent := w.open(together(bash("seq 300 | xargs touch; echo 1 > a"), use("ls"), bash("echo 2 > a")))
	w.prompt(agent, "go")
	w.rewind(agent, belay.RewindOptions{Call: 2})
	w.wantFile("a", "1\n")
}

func TestRewindIntoASubAgentSaysWhatStays(t *testing.T) {
	w := newWorld(t)
	agent := w.open(use("agent", "prompt", "write"), write("a", "1"), write("b", "2"))
	w.prompt(agent, "go")
	w.rewind(agent, belay.RewindOptions{Call: 3})
	w.wantFile("a", "1")
	w.wantFile("b", absent)
	w.prompt(agent, "and?")
	wantText(t, textOf(w.lastRequest()), "middle of this sub-agent's work", "!unknown")
}

func TestRewindKeepsEditsMadeBetweenTurns(t *testing.T) {
	w := newWorld(t)
	w.write("a", "1\n2\n3\n")
	agent := w.open(edit("a", "1", "one"), say("Done."), edit("a", "3", "three"))
	w.prompt(agent, "first")
	w.write("a", "one\nmine\n3\n")
	w.prompt(agent, "second")
	patch, err := agent.Diff(0)
	must(t, err)
	wantText(t, patch, "+one", "+three", "!mine")
	w.rewind(agent, belay.RewindOptions{Turn: 1})
	w.wantFile("a", "1\nmine\n3\n")
}

func TestRewindWritesThroughAHardLinkThatAnEditDid(t *testing.T) {
	w := newWorld(t)
	w.shell("echo old > a; ln a b")
	agent := w.open(edit("a", "old", "new"))
	w.prompt(agent, "go")
	w.wantFile("b", "new\n")
	w.rewind(agent, belay.RewindOptions{})
	w.wantFile("b", "old\n")
}

func TestDependenciesCanBeRewoundAgainAfterARedo(t *testing.T) {
	w := newWorld(t)
	w.write(".gitignore", "node_modules\n")
	agent := w.open(bash("mkdir -p node_modules/x; echo 1 > node_modules/x/i.js"))
	w.prompt(agent, "go")
	for range 2 {
		w.rewind(agent, belay.RewindOptions{})
		w.wantFile("node_modules/x/i.js", absent)
		_, err := agent.Redo(context.Background(), belay.RestoreOptions{})
		must(t, err)
		w.wantFile("node_modules/x/i.js", "1\n")
	}
}

func TestACutShortRewindIsFinishedWithoutOverwritingNewWork(t *testing.T) {
	w := newWorld(t)
	w.shell("echo old > a; echo old > b")
	status := w.run(bash("echo new > a; echo new > b"))

	home := store.At(w.Home)
	writer, err := home.Open(status.SessionFile)
	must(t, err)
	log, err := writer.Log()
	must(t, err)
	plan, err := history.ReadChanges(log).Rewind(planning.Tree{Dir: w.Dir, Blobs: home.Blobs}, history.Target{FilesOnly: true})
	must(t, err)
	_, err = writer.Append(session.Entry{Type: session.TypeRestore, Body: session.Body{Restore: &plan.Restore}})
	must(t, errors.Join(err, writer.Close()))

	w.write("b", "mine\n")
	w.Continue = true
	notices := w.open().Status().Notices
	w.wantFile("a", "old\n")
	w.wantFile("b", "mine\n")
	wantText(t, notices[len(notices)-1], "b: left")
}

func TestADryRunGoesOnAfterApplyAsksAboutAProtectedPath(t *testing.T) {
	w := newWorld(t)
	w.DryRun, w.Sandbox = true, ""
	allow := false
	w.Approve = func(context.Context, belay.Request) (belay.Answer, error) { return belay.Answer{Allow: allow}, nil }
	agent := w.open(write(".envrc", "1"), say("Done."), write("b", "2"), use("ls"))
	w.prompt(agent, "go")
	must(t, agent.SetMode(policy.Default))
	if _, err := agent.Apply(context.Background(), belay.RestoreOptions{}); err == nil {
		t.Error("a declined apply gave no error")
	}
	w.wantFile(".envrc", absent)
	allow = true
	_, err := agent.Apply(context.Background(), belay.RestoreOptions{})
	must(t, err)
	w.wantFile(".envrc", "1")
	if _, err := os.Stat(store.At(w.Home).OverlayDir(agent.Status().SessionID)); err == nil {
		t.Error("the shadow is still there")
	}
	w.prompt(agent, "more")
	wantText(t, textOf(w.lastRequest()), "applied this dry run", ".envrc\nb")
	w.wantFile("b", absent)
}

func TestTheContextInUseStillCountsTheToolsAfterARewind(t *testing.T) {
	w := newWorld(t)
	agent := w.open()
	w.prompt(agent, "one")
	before := agent.Status().ContextTokens
	w.prompt(agent, "two")
	_, err := agent.Rewind(t.Context(), belay.RewindOptions{})
	must(t, err)
	if after := agent.Status().ContextTokens; after < before/2 {
		t.Errorf("%d tokens, from %d", after, before)
	}
}
