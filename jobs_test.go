//go:build unix

package belay_test

import (
	"errors"
	"testing"

	"github.com/belay/belay"
)

func TestARefusedRewindLeavesJobsRunning(t *testing.T) {
	w := newWorld(t)
	const busyJob = `while [ ! -e "$TMPDIR/stop" ]; do echo line >> log; done; touch "$TMPDIR/ended-by-itself"`
	agent := w.open(write("f", "agent"), bash(busyJob, "run_in_background", true))
	w.prompt(agent, "go")
	eventually(t, "the job writes", func() bool { return w.read("log") != absent })

	// The job's own writing is no conflict, however busy it is.
	_, err := agent.Rewind(t.Context(), belay.RewindOptions{Preview: true})
	must(t, err)
	w.write("f", "user")
	if _, err := agent.Rewind(t.Context(), belay.RewindOptions{}); !errors.Is(err, belay.ErrConflict) {
		t.Fatalf("a conflict gave %v", err)
	}
	if _, err := agent.Rewind(t.Context(), belay.RewindOptions{Turn: 9}); err == nil {
		t.Fatal("there is no turn 9")
	}
	if _, err := agent.Redo(t.Context(), belay.RestoreOptions{}); err == nil {
		t.Fatal("there is nothing to redo")
	}
	w.write("../tmp/stop", "")
	eventually(t, "the job goes on to its own end", func() bool { return w.read("../tmp/ended-by-itself") != absent })
}

func TestWhatACommandLeavesRunningHasAJobsLimit(t *testing.T) {
	for _, background := range []bool{false, true} {
		w := newWorld(t)
		w.run(bash("sleep 600 &", "timeout", 1, "run_in_background", background), use("job", "id", 1, "wait", patience.Seconds()))
		wantText(t, w.results()[1].Text, "ran out of time")
	}
}
