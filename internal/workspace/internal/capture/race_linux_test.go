package capture

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/session"
)

var races = flag.Int("races", 40, "how many times the user's save is raced against a command")

// The user saves once, within milliseconds of the command's own writes.
func TestASaveAtAnyInstantIsNeverTakenForTheCommands(t *testing.T) {
	t.Parallel()
	lines := []string{
		"echo a >> f",
		"sed -i s/1/a/ f",
		"exec 3>> f; echo a >&3; sleep 0.005; echo a >&3",
		"for i in 1 2 3 4 5 6; do echo a >> f; sleep 0.004; done",
	}
	random := rand.New(rand.NewPCG(1, 15))
	b := newBench(t, Journal)
	file := filepath.Join(b.Dir, "f")
	for race := range *races {
		line := lines[race%len(lines)]
		b.must(os.WriteFile(file, []byte("1\n"), 0o644))
		r, wait := b.start(Options{}, line+"; sleep 0.03")
		delay := time.Duration(random.ExpFloat64() * float64(6*time.Millisecond))
		time.Sleep(delay)
		byRename := random.IntN(2) == 0
		b.saveAsUser(file, byRename)
		wait()
		for _, change := range r.Changes().Files {
			if b.hasUsersLine(change.After) && !b.hasUsersLine(change.Before) && change.Doubt == "" {
				t.Errorf("%s: the save after %v (by rename: %v) counts as the command's", line, delay, byRename)
			}
		}
		b.must(r.Commit())
	}
}

func (b *bench) saveAsUser(file string, byRename bool) {
	if byRename {
		b.must(os.WriteFile(file+".swap", []byte("1\nuser\n"), 0o644))
		b.must(os.Rename(file+".swap", file))
		return
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND, 0)
	b.must(err)
	_, err = f.WriteString("user\n")
	b.must(err)
	b.must(f.Close())
}

func (b *bench) hasUsersLine(state session.State) bool {
	data, _ := b.Blobs.Get(state.Blob)
	return bytes.Contains(data, []byte("user"))
}
