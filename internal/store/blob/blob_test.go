package blob

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t testing.TB, dir string) *Store {
	s := New(dir)
	t.Cleanup(func() { _ = s.Release() })
	return s
}

func put(t testing.TB, s *Store, data []byte) string {
	t.Helper()
	id, err := s.PutReader(bytes.NewReader(data))
	must(t, err)
	return id
}

// noise is seeded bytes that do not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func text(size int) []byte { return []byte(strings.Repeat("some text\n", size/10+1)[:size]) }

func storedBytes(t testing.TB, s *Store) int64 {
	inv, err := s.Inventory()
	must(t, err)
	return inv.Bytes()
}

// storedFiles are the files that hold contents.
func storedFiles(t *testing.T, s *Store) []string {
	blobs, err := filepath.Glob(filepath.Join(s.dir, "??", "*"))
	must(t, err)
	chunks, err := filepath.Glob(filepath.Join(s.dir, chunksDir, "??", "*"))
	must(t, err)
	return append(blobs, chunks...)
}

// oneOfEachForm is stored plain, compressed and in chunks.
var oneOfEachForm = [][]byte{text(100), text(compressedFrom), noise(1, chunkedFrom)}

func TestBlobsComeBackAreStoredOnceAndAreOwnerOnly(t *testing.T) {
	s := newStore(t, filepath.Join(t.TempDir(), "blobs"))
	for _, size := range []int{0, 1, compressedFrom - 1, compressedFrom, chunkedFrom - 1, chunkedFrom, 3*chunkedFrom + 1} {
		for _, data := range [][]byte{text(size), noise(1, size)} {
			id := put(t, s, data)
			before := storedBytes(t, s)
			again, err := New(s.dir).Put(data)
			if err != nil || again != id || id != Sum(data) || storedBytes(t, s) != before {
				t.Errorf("%d bytes were stored as %s and again as %s: %v", size, id, again, err)
			}
			if got, err := s.Get(id); err != nil || !bytes.Equal(got, data) || !s.Has(id) || s.Verify(id) != nil {
				t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
			}
		}
	}
	for _, path := range storedFiles(t, s) {
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestTextIsCompressed(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, text(100<<10))
	put(t, s, text(5<<20))
	if stored := storedBytes(t, s); stored > 50<<10 {
		t.Errorf("%d bytes are stored", stored)
	}
}

func TestAChangeToALargeFileStoresLittleMoreThanTheChange(t *testing.T) {
	s := newStore(t, t.TempDir())
	data := noise(1, 16<<20)
	put(t, s, data)
	first := storedBytes(t, s)
	data = slices.Insert(data, 1000, []byte("an insertion moves all that follows")...)
	data[8<<20]++
	put(t, s, append(data, "and more at the end"...))
	if added := storedBytes(t, s) - first; added > 1<<20 {
		t.Errorf("three small changes stored %d bytes", added)
	}
}

func TestALargeBlobOfTheFirstFormatIsRead(t *testing.T) {
	s := newStore(t, t.TempDir())
	data := noise(1, 2*chunkedFrom)
	path := s.path(Sum(data), plainForm)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, 0o600))
	if got, err := s.Get(Sum(data)); err != nil || !bytes.Equal(got, data) || !s.Has(Sum(data)) {
		t.Error(err)
	}
}

func TestEveryFileThatAPowerCutShortensIsReportedAndThenReplaced(t *testing.T) {
	for _, data := range oneOfEachForm {
		s := newStore(t, t.TempDir())
		id := put(t, s, data)
		for i, path := range storedFiles(t, s) {
			must(t, os.Truncate(path, int64(i%2*20)))
			if _, err := s.Get(id); !errors.Is(err, ErrCorrupt) || !errors.Is(s.Verify(id), ErrCorrupt) {
				t.Errorf("with %s cut short: %v", path, err)
			}
			must(t, s.Verify(put(t, s, data)))
		}
	}
}

func TestEveryAlteredFileIsReportedAndCanBeRemoved(t *testing.T) {
	for _, data := range oneOfEachForm {
		s := newStore(t, t.TempDir())
		id := put(t, s, data)
		for _, path := range storedFiles(t, s) {
			stored, err := os.ReadFile(path)
			must(t, err)
			stored[len(stored)/2] ^= 1
			must(t, os.WriteFile(path, stored, 0o600))
			if err := s.Verify(id); !errors.Is(err, ErrCorrupt) {
				t.Errorf("with %s altered: %v", path, err)
			}
			must(t, s.RemoveDamaged(id))
			must(t, s.Verify(put(t, s, data)))
		}
	}
}

func TestAMissingChunkIsDamageAndNotAbsence(t *testing.T) {
	s := newStore(t, t.TempDir())
	id := put(t, s, noise(1, chunkedFrom))
	must(t, os.Remove(storedFiles(t, s)[1]))
	if err := s.Verify(id); !errors.Is(err, ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestIDIsNeverAPath(t *testing.T) {
	s := newStore(t, t.TempDir())
	id := Sum(nil)
	for _, bad := range []string{"", "..", id[:30] + "/../" + id[:30], id[1:], "A" + id[1:]} {
		if _, err := s.Get(bad); err == nil || errors.Is(err, fs.ErrNotExist) || s.RemoveDamaged(bad) == nil {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func collect(t *testing.T, dir string, needed ...string) {
	must(t, New(dir).Collect(func(inv *Inventory) (Sweep, error) {
		return inv.Sweep(func(id string) bool { return slices.Contains(needed, id) }), nil
	}))
}

func TestACollectionKeepsTheChunksThatANeededBlobShares(t *testing.T) {
	s := newStore(t, t.TempDir())
	shared := noise(1, 2<<20)
	kept := put(t, s, slices.Concat(shared, noise(2, 1<<20)))
	alone := storedBytes(t, s)
	dropped := put(t, s, slices.Concat(shared, noise(3, 1<<20)))
	must(t, s.Release())
	collect(t, s.dir, kept)
	must(t, s.Verify(kept))
	if used, _ := New(s.dir).Usage(); s.Has(dropped) || storedBytes(t, s) != alone || used != alone {
		t.Errorf("%d bytes are left and %d counted, want %d", storedBytes(t, s), used, alone)
	}
}

func TestACollectionSparesWhatARunningProcessStoredOrFound(t *testing.T) {
	earlier := newStore(t, t.TempDir())
	found := put(t, earlier, noise(2, chunkedFrom))
	storedAgain := put(t, earlier, []byte("again"))
	must(t, earlier.Release())

	running := newStore(t, earlier.dir)
	running.Has(found)
	put(t, running, []byte("again"))
	fresh := put(t, running, noise(3, chunkedFrom))
	collect(t, running.dir)
	for _, id := range []string{found, storedAgain, fresh} {
		must(t, running.Verify(id))
	}
	must(t, running.lease.owner.Close()) // as when the process is killed
	collect(t, running.dir)
	if left, _ := os.ReadDir(filepath.Join(running.dir, leasesDir)); len(left) > 0 || storedBytes(t, running) > 0 {
		t.Errorf("a dead process still has %v and %d bytes", left, storedBytes(t, running))
	}
}

func TestWhatIsStoredDuringACollectionStays(t *testing.T) {
	earlier := newStore(t, t.TempDir())
	id := put(t, earlier, []byte("contents"))
	must(t, earlier.Release())
	starting := newStore(t, earlier.dir)
	stored := make(chan error)
	must(t, New(earlier.dir).Collect(func(inv *Inventory) (Sweep, error) {
		go func() {
			_, err := starting.Put([]byte("contents"))
			stored <- err
		}()
		runtime.Gosched()
		return inv.Sweep(func(string) bool { return false }), nil
	}))
	must(t, <-stored)
	must(t, starting.Verify(id))
}

func TestQuotaCountsAcrossRunsAndWarnsBeforeItIsReached(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, make([]byte, 800))
	must(t, s.Sync())
	later := New(s.dir)
	if later.Room(600, 1000) == nil || later.Room(100, 1000) != nil {
		t.Error("a later run has the wrong idea of the room")
	}
	if problem, remedy := later.Shortage(1000); !strings.Contains(problem, "holds") || !strings.Contains(remedy, "belay gc") {
		t.Errorf("at 80%% of the quota: %q, %q", problem, remedy)
	}
	if s.Room(1<<61+1<<60, 1<<62) == nil {
		t.Error("found room for more than any disk holds")
	}
}

func BenchmarkStoringALargeFileAgain(b *testing.B) {
	s := newStore(b, b.TempDir())
	data := noise(1, 64<<20)
	put(b, s, data)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		data[len(data)/2]++
		put(b, s, data)
	}
}
