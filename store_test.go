package belay_test

import (
	"errors"
	"os"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/session"
)

func TestAClosedAgentAndADivergedCassetteHaveTheirOwnErrors(t *testing.T) {
	w := newWorld(t)
	w.Record = w.path("../tape.jsonl")
	agent := w.open()
	w.prompt(agent, "go")
	must(t, agent.Close())
	if _, err := agent.Prompt(t.Context(), "go"); !errors.Is(err, belay.ErrClosed) {
		t.Errorf("a closed agent gave %v", err)
	}
	w.Cassette = w.Record
	w.Record = ""
	if _, err := w.open().Prompt(t.Context(), "something else"); !errors.Is(err, belay.ErrDiverged) {
		t.Errorf("another prompt gave %v", err)
	}
}

func TestStoredSessionsAreListedAndOpenedWithTheirContents(t *testing.T) {
	w := newWorld(t)
	status := w.run(write("f", "contents"))
	stored, err := belay.OpenStore(w.Home)
	must(t, err)
	must(t, os.Symlink(w.Dir, w.path("../link")))
	for dir, want := range map[string]int{"": 1, w.path("../link"): 1, w.path(".."): 0} {
		if sessions, err := stored.Sessions(dir); err != nil || len(sessions) != want {
			t.Errorf("in %q: %v, %v", dir, sessions, err)
		}
	}
	log, err := stored.Open(status.SessionID[:6])
	must(t, err)
	defer log.Close()
	entry, err := log.Entry(session.Only(log.Refs, session.TypeChanges)[0])
	must(t, err)
	contents, err := stored.Blob(entry.Changed.Files[0].After.Blob)
	must(t, err)
	wantText(t, string(contents), "contents")
}
