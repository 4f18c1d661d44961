package belay

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Store reads the sessions in a home, also while agents are writing them. It
// redacts nothing: replies and saved file contents come as they were stored.
type Store struct{ home *store.Home }

// StoredSession is a session in a [Store].
type StoredSession struct {
	ID       string
	File     string
	Modified time.Time
}

// OpenStore returns the store in home, which is as in [Options.Home].
func OpenStore(home string) (*Store, error) {
	var err error
	if home == "" {
		home, err = store.DefaultDir(os.Getenv)
	} else {
		home, err = filepath.Abs(home)
	}
	if err != nil {
		return nil, err
	}
	return &Store{home: store.At(shell.Resolve(home))}, nil
}

// Sessions lists those that were launched in dir, newest first; with "", those of every directory.
func (s *Store) Sessions(dir string) ([]StoredSession, error) {
	if dir != "" {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		dir = shell.Resolve(absolute)
	}
	found, err := s.home.List(dir)
	var sessions []StoredSession
	for _, stored := range found {
		sessions = append(sessions, StoredSession{ID: stored.ID, File: stored.Path, Modified: stored.Modified})
	}
	return sessions, err
}

// Open opens the session with an id, or a unique prefix of one. Close the log after use.
func (s *Store) Open(id string) (*session.Log, error) {
	if id == "" {
		return nil, errors.New("the session's id is empty; Store.Sessions lists them")
	}
	stored, err := s.home.Find("", id)
	if err != nil {
		return nil, err
	}
	return s.home.Read(stored.Path)
}

// Blob returns saved contents, such as those that a [session.State] names, checked against their id.
// The error for contents that are not stored matches [io/fs.ErrNotExist].
func (s *Store) Blob(id string) ([]byte, error) { return s.home.Blobs.Get(id) }
