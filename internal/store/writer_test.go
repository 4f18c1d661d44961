package store

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func notice(text string) session.Entry {
	return session.Entry{Type: session.TypeNotice, Body: session.Body{Notice: text}}
}

// begin returns the writer of a new session that holds these notices.
func begin(t *testing.T, home *Home, dir string, texts ...string) *Writer {
	t.Helper()
	w := home.Create(session.Header{Dir: dir})
	t.Cleanup(func() { _ = w.Close() })
	for _, text := range texts {
		_, err := w.Append(notice(text))
		must(t, err)
	}
	return w
}

// branch verifies the log, and returns the notices on its current branch.
func branch(t *testing.T, w *Writer) string {
	t.Helper()
	log, err := w.Log()
	must(t, err)
	_, err = log.Verify("", w.Home.Blobs.Verify)
	must(t, err)
	var texts []string
	for entry, err := range log.Entries(log.Branch(log.Leaf())) {
		must(t, err)
		texts = append(texts, entry.Notice)
	}
	return strings.Join(texts, " ")
}

func TestNothingReachesTheDiskBeforeTheFirstEntry(t *testing.T) {
	home := At(t.TempDir())
	must(t, begin(t, home, "/project").Close())
	if entries, _ := os.ReadDir(home.Dir); len(entries) > 0 {
		t.Errorf("the home holds %v", entries)
	}
}

func TestAForkStartsANewBranchAndABadOneChangesNothing(t *testing.T) {
	w := begin(t, At(t.TempDir()), "/project", "one", "two")
	if _, err := w.Fork(9, notice("lost")); err == nil {
		t.Error("forked from an entry that is not there")
	}
	_, err := w.Fork(1, notice("other"))
	must(t, err)
	if got := branch(t, w); got != "one other" {
		t.Errorf("the branch is %q", got)
	}
}

func TestConcurrentAppendsKeepTheChainWhole(t *testing.T) {
	w := begin(t, At(t.TempDir()), "/project")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for _, text := range []string{"small", strings.Repeat("x", maxInline)} {
				if _, err := w.Append(notice(text)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if got := len(strings.Fields(branch(t, w))); got != 16 {
		t.Errorf("%d entries", got)
	}
}

func TestOneWriterHoldsASessionAtATime(t *testing.T) {
	home := At(t.TempDir())
	first := begin(t, home, "/project", "one")
	if _, err := home.Open(first.Path); !errors.Is(err, ErrLocked) || !InUse(first.Path) {
		t.Fatalf("a second writer got %v", err)
	}
	must(t, first.Close())
	second, err := home.Open(first.Path)
	must(t, err)
	defer second.Close()
	_, err = second.Append(notice("two"))
	must(t, err)
	if got := branch(t, second); got != "one two" {
		t.Errorf("the branch is %q", got)
	}
}

func TestAFailedSyncIsReportedUntilTheEnd(t *testing.T) {
	w := begin(t, At(t.TempDir()), "/project", "one")
	healthy := w.file
	broken, err := os.Open(w.Path)
	must(t, err)
	must(t, broken.Close())
	w.file = broken
	_ = w.Sync() // as in the background, where nobody looks
	w.file = healthy
	for name, err := range map[string]error{"SyncSoon": w.SyncSoon(), "Sync": w.Sync(), "Close": w.Close()} {
		if !errors.Is(err, os.ErrClosed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestSessionsAreFoundByDirectoryOrByAnyUniquePrefix(t *testing.T) {
	home := At(t.TempDir())
	here := begin(t, home, "/here", "one")
	there := begin(t, home, "/there", "one")
	for prefix, want := range map[string]string{"": here.Path, strings.ToUpper(there.Header.ID[:10]): there.Path} {
		if found, err := home.Find("/here", prefix); err != nil || found.Path != want {
			t.Errorf("%q gave %v, %v", prefix, found, err)
		}
	}
	if _, err := home.Find("/here", "xyz"); !errors.Is(err, ErrNoSession) {
		t.Errorf("an unknown id gave %v", err)
	}
}

// The children of a killed Belay hold its lock until they start their program, and InUse takes it for a moment.
func TestALockThatIsAboutToBeGivenUpIsWaitedFor(t *testing.T) {
	home := At(t.TempDir())
	first := begin(t, home, "/project", "one")
	closed := make(chan error, 1)
	time.AfterFunc(10*time.Millisecond, func() { closed <- first.Close() })
	second, err := home.Open(first.Path)
	must(t, <-closed)
	must(t, err)
	must(t, second.Close())
}
