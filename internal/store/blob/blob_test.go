package blob

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func put(t *testing.T, s *Store, data []byte) string {
	t.Helper()
	id, err := s.PutReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestBlobsComeBackOnceEachAndOwnerOnly(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "blobs"))
	for _, size := range []int{0, 1, inMemory, inMemory + 1} {
		data := bytes.Repeat([]byte("x"), size)
		put(t, s, data)
		if got, err := s.Get(put(t, s, data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
	count := 0
	err := s.Walk(func(id string, info fs.FileInfo) error {
		if count++; runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
		return s.Verify(id)
	})
	if err != nil || count != 4 {
		t.Errorf("walked %d blobs: %v", count, err)
	}
}

func TestDamageIsReportedAndATruncatedBlobIsReplaced(t *testing.T) {
	s := New(t.TempDir())
	id := put(t, s, []byte("data"))
	path, _ := s.path(id)
	if err := os.Truncate(path, 1); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Get(id); !errors.Is(err, ErrCorrupt) || !errors.Is(s.Verify(id), ErrCorrupt) {
		t.Errorf("got %v", err)
	}
	if err := s.Verify(put(t, s, []byte("data"))); err != nil {
		t.Error(err)
	}
}

func TestIDIsNeverAPath(t *testing.T) {
	s := New(t.TempDir())
	id := Sum(nil)
	for _, bad := range []string{"", "..", id[:30] + "/../" + id[:30], id[1:], "A" + id[1:]} {
		if _, err := s.Get(bad); err == nil || errors.Is(err, fs.ErrNotExist) || s.Remove(bad) == nil {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestQuotaCountsAcrossRunsAndAfterRemoval(t *testing.T) {
	dir := t.TempDir()
	s := New(dir)
	id := put(t, s, make([]byte, 600))
	if err := s.Sync(); err != nil || New(dir).Room(600, 1000) == nil {
		t.Errorf("a later run found room: %v", err)
	}
	if err := errors.Join(s.Remove(id), s.Sync(), New(dir).Room(600, 1000)); err != nil || s.Has(id) {
		t.Errorf("after removal: %v", err)
	}
	if s.Room(1<<61+1<<60, 1<<62) == nil {
		t.Error("found room for more than any disk holds")
	}
}
