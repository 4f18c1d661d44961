package gitstate

import (
	"crypto/sha1" //nolint:gosec // git's file format
	"testing"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// Comparing and restoring are tested with real git, beside the runner.

func TestPlanRefusesNamesThatAreNoValues(t *testing.T) {
	for _, name := range []string{"config", "hooks/pre-commit", "refs/../config", `refs/..\config`, "/refs/x", "packed-refs"} {
		if _, err := Plan(t.TempDir(), []session.GitValue{{Name: name, Before: "x"}}, blob.New(t.TempDir())); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestMissingCopyOfTheIndexIsAnError(t *testing.T) {
	if _, err := Plan(t.TempDir(), []session.GitValue{{Name: "index", Before: blob.Sum([]byte("x"))}}, blob.New(t.TempDir())); err == nil {
		t.Error("planned without it")
	}
}

func FuzzIndex(f *testing.F) {
	one, _ := mergeIndex(index{}, index{}, index{entries: []entry{{"f", make([]byte, statSize+sha1.Size+2)}}}, sha1.Size)
	f.Add(one)
	f.Fuzz(func(t *testing.T, data []byte) {
		if ix := parseIndex(data, sha1.Size); ix.whole {
			if merged, _ := mergeIndex(ix, index{}, index{}, sha1.Size); len(parseIndex(merged, sha1.Size).entries) != len(ix.entries) {
				t.Error("entries were lost")
			}
		}
	})
}
