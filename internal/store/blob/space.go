package blob

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	// DefaultQuota bounds the store unless the settings say otherwise.
	DefaultQuota = 10 << 30
	// reserve is the free space that copies for undo leave on the disk.
	reserve = 256 << 20
	// lastBytes is what a file system may refuse to hand out although it reports it as free.
	lastBytes = 64 << 10

	// A warning comes at this share of the quota, or with this little free space.
	warningPercent = 75
	warningFree    = 4 * reserve
)

// The reasons for which Room refuses.
var (
	ErrQuota    = errors.New("the undo store has reached its quota")
	ErrLowDisk  = errors.New("nearly full") // a copy would fit, but only in the reserve
	ErrDiskFull = errors.New("full")        // a copy would not fit
)

// space keeps the store's size in a small file, so that nothing has to walk the store.
// Two processes that save at the same instant can lose one's update, until the next collection.
type space struct {
	stored  int64 // as last read from the file
	unsaved int64
	free    int64
	checked time.Time
}

func (sp *space) grow(n int64) {
	sp.unsaved += n
	sp.free -= n
}

func sizeFile(dir string) string { return filepath.Join(dir, "size") }

func storedSize(dir string) int64 {
	text, _ := os.ReadFile(sizeFile(dir)) // a new store has none
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func (sp *space) save(dir string) error {
	if sp.unsaved == 0 {
		return nil
	}
	return sp.reset(dir, max(0, storedSize(dir)+sp.unsaved))
}

func (sp *space) reset(dir string, size int64) error {
	sp.stored = size
	sp.unsaved = 0
	f, err := os.OpenFile(sizeFile(dir), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%019d", size) // a fixed width needs no truncation
	return errors.Join(err, f.Close())
}

// Usage returns about how many bytes the store holds, and how many are free on its disk.
func (s *Store) Usage() (used, free int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sp := &s.space
	if time.Since(sp.checked) > time.Second {
		_ = os.MkdirAll(s.dir, 0o700) // a failure shows in Put
		sp.stored = storedSize(s.dir)
		sp.free = freeSpace(s.dir)
		sp.checked = time.Now()
	}
	return sp.stored + sp.unsaved, sp.free
}

// Room returns why size more bytes should not be stored: the store would pass
// quota, or the disk is nearly full. Put itself never refuses on these grounds.
func (s *Store) Room(size, quota int64) error {
	used, free := s.Usage()
	if used+size > quota {
		return fmt.Errorf("%w of %d MiB; run `belay gc`", ErrQuota, quota>>20)
	}
	if free-size >= reserve {
		return nil
	}
	shortage := ErrLowDisk
	if freeSpace(s.dir)-size < lastBytes { // asked again, because the last of it can go within a second
		shortage = ErrDiskFull
	}
	return fmt.Errorf("the disk that holds %s is %w; free some space or run `belay gc`", s.dir, shortage)
}

// Shortage says that room will soon run out, and what would help. It is empty while there is plenty.
func (s *Store) Shortage(quota int64) (problem, remedy string) {
	used, free := s.Usage()
	switch {
	case used >= quota/100*warningPercent:
		return fmt.Sprintf("the undo store holds %d of its %d MiB", used>>20, quota>>20),
			"run `belay gc` to see what takes the space, or raise [undo] quota_mib"
	case free < warningFree:
		return fmt.Sprintf("the disk that holds the undo store has only %d MiB free", max(free, 0)>>20),
			"free some space, or run `belay gc` to see what Belay's share is"
	}
	return "", ""
}
