package blob

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

// reserve is the free space that copies for undo leave on the disk.
const reserve = 256 << 20

// lastBytes is what a file system may refuse to hand out although it reports it as free.
const lastBytes = 64 << 10

// The reasons for which Room refuses.
var (
	ErrQuota    = errors.New("the undo store has reached its quota")
	ErrLowDisk  = errors.New("nearly full") // a copy would fit, but only in the reserve
	ErrDiskFull = errors.New("full")        // a copy would not fit
)

// space keeps the store's size in a small file, so that nothing has to walk the
// store. Two processes that save at the same instant can lose one's update.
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
	text, _ := os.ReadFile(sizeFile(dir))
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func (sp *space) save(dir string) error {
	if sp.unsaved == 0 {
		return nil
	}
	sp.stored, sp.unsaved = max(0, storedSize(dir)+sp.unsaved), 0
	f, err := os.OpenFile(sizeFile(dir), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%019d", sp.stored) // a fixed width needs no truncation
	return errors.Join(err, f.Close())
}

// Room returns why size more bytes should not be stored: the store would pass
// quota, or the disk is nearly full. Put itself never refuses on these grounds.
func (s *Store) Room(size, quota int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	sp := &s.space
	if time.Since(sp.checked) > time.Second {
		_ = os.MkdirAll(s.dir, 0o700) // a failure shows in Put
		sp.stored, sp.free, sp.checked = storedSize(s.dir), freeSpace(s.dir), time.Now()
	}
	if sp.stored+sp.unsaved+size > quota {
		return fmt.Errorf("%w of %d MiB; run `belay gc`", ErrQuota, quota>>20)
	}
	if sp.free-size >= reserve {
		return nil
	}
	sp.free = freeSpace(s.dir) // the last of it can go within a second
	shortage := ErrLowDisk
	if sp.free-size < lastBytes {
		shortage = ErrDiskFull
	}
	return fmt.Errorf("the disk that holds %s is %w; free some space or run `belay gc`", s.dir, shortage)
}

// flush syncs files and the directories that name them.
func flush(dir string, paths []string) error {
	if len(paths) > 64 && syncFileSystem(dir) {
		return nil
	}
	var errs []error
	flag, dirs := os.O_RDWR, map[string]bool{dir: true}
	for _, path := range paths {
		errs = append(errs, syncPath(path, flag))
		dirs[filepath.Dir(path)] = true
	}
	if runtime.GOOS != "windows" { // which cannot sync a directory
		for dir := range dirs {
			errs = append(errs, syncPath(dir, os.O_RDONLY))
		}
	}
	return errors.Join(errs...)
}

func syncPath(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
