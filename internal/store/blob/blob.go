// Package blob is the content-addressed store under Belay's home. A blob's id
// is the SHA-256 of its bytes in lower-case hex, and it lives at ab/cdef….
package blob

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// ErrCorrupt is returned for a blob whose bytes no longer match its id.
var ErrCorrupt = errors.New("the stored copy does not match its hash")

// inMemory is the size up to which a file is hashed before it is copied, so
// that contents already in the store cost no write.
const inMemory = 1 << 20

// Store is a directory of blobs. Goroutines and processes may share one.
type Store struct {
	dir string

	mu       sync.Mutex
	unsynced []string
	space    space
}

// New returns the store in dir, which is created by the first Put.
func New(dir string) *Store { return &Store{dir: dir} }

// Sum returns the id that data has or would have.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Valid reports whether id has the form of a blob id.
func Valid(id string) bool {
	return len(id) == 2*sha256.Size && strings.Trim(id, "0123456789abcdef") == ""
}

func (s *Store) path(id string) (string, error) {
	if !Valid(id) {
		return "", fmt.Errorf("%.80q is not a blob id", id)
	}
	return filepath.Join(s.dir, id[:2], id[2:]), nil
}

// Put stores data and returns its id.
func (s *Store) Put(data []byte) (string, error) {
	id := Sum(data)
	if s.holds(id, int64(len(data))) {
		return id, nil
	}
	return s.write(bytes.NewReader(data), id)
}

// PutFile stores the contents of the file at path.
func (s *Store) PutFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return s.PutReader(f)
}

// PutReader stores all that r yields, in bounded memory.
func (s *Store) PutReader(r io.Reader) (string, error) {
	head, err := io.ReadAll(io.LimitReader(r, inMemory))
	if err != nil {
		return "", err
	}
	if len(head) < inMemory {
		return s.Put(head)
	}
	return s.write(io.MultiReader(bytes.NewReader(head), r), "")
}

// holds compares the size too, so that a blob cut short by a power loss is replaced.
func (s *Store) holds(id string, size int64) bool {
	info, err := os.Lstat(filepath.Join(s.dir, id[:2], id[2:]))
	return err == nil && info.Size() == size
}

// write stores r atomically. An empty id is worked out on the way.
func (s *Store) write(r io.Reader, id string) (string, error) {
	tmp, err := s.createTemp()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if id == "" {
		r = io.TeeReader(r, hash)
	}
	size, err := io.Copy(tmp, r)
	if err = errors.Join(err, tmp.Close()); err != nil {
		_ = os.Remove(tmp.Name())
		return "", err
	}
	if id == "" {
		if id = hex.EncodeToString(hash.Sum(nil)); s.holds(id, size) {
			return id, os.Remove(tmp.Name())
		}
	}
	path := filepath.Join(s.dir, id[:2], id[2:])
	if err = os.Rename(tmp.Name(), path); err != nil {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.Rename(tmp.Name(), path)
		}
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsynced = append(s.unsynced, path)
	s.space.grow(size)
	return id, nil
}

func (s *Store) createTemp() (*os.File, error) {
	f, err := os.CreateTemp(s.dir, "tmp-")
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(s.dir, "tmp-")
}

// Get returns a blob's bytes, checked against its id. A missing blob is an
// error that matches fs.ErrNotExist.
func (s *Store) Get(id string) ([]byte, error) {
	path, err := s.path(id)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if Sum(data) != id {
		return nil, fmt.Errorf("blob %s: %w", id, ErrCorrupt)
	}
	return data, nil
}

// Open opens a blob for streaming, unchecked; see Verify.
func (s *Store) Open(id string) (*os.File, error) {
	path, err := s.path(id)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Verify checks a blob against its id, in bounded memory.
func (s *Store) Verify(id string) error {
	f, err := s.Open(id)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != id {
		return fmt.Errorf("blob %s: %w", id, ErrCorrupt)
	}
	return nil
}

// Has reports whether the blob is in the store.
func (s *Store) Has(id string) bool {
	path, err := s.path(id)
	if err == nil {
		_, err = os.Lstat(path)
	}
	return err == nil
}

// Walk calls fn for every blob, and stops at its first error.
func (s *Store) Walk(fn func(id string, info fs.FileInfo) error) error {
	return filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		id := filepath.Base(filepath.Dir(path)) + entry.Name()
		if !entry.Type().IsRegular() || !Valid(id) {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil //nolint:nilerr // removed meanwhile
		}
		return fn(id, info)
	})
}

// Remove deletes a blob; one that is not there is no error. Call Sync
// afterwards, so that the quota counts the space as free.
func (s *Store) Remove(id string) error {
	path, err := s.path(id)
	if err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.space.grow(-info.Size())
	return nil
}

// Sync makes durable what was put since the last Sync.
func (s *Store) Sync() error {
	s.mu.Lock()
	paths := s.unsynced
	s.unsynced = nil
	err := s.space.save(s.dir)
	s.mu.Unlock()
	if len(paths) == 0 {
		return err
	}
	return errors.Join(err, flush(s.dir, paths))
}
