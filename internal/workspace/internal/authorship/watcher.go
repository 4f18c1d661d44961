// Package authorship tells the agent's writes to a file from everybody else's.
//
// The journal holds each of the agent's system calls before it runs, and claims
// the paths that it will change. The kernel then reports what happens to those
// paths. A report that a claim explains is the agent's; any other is somebody
// else's. Once the agent has let go of a path, its state is kept as a snapshot,
// so that it is still known after somebody else has changed it.
package authorship

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Agent is what a Watcher needs from the side that it works for. Its methods are
// called with no lock held.
type Agent interface {
	// OpenForWriting returns the files that the agent's processes hold open for
	// writing. ok is false if that cannot be told at the moment.
	OpenForWriting() (paths map[string]bool, ok bool)
	// Learned reports trails that have got a snapshot, or turned out to be Shared.
	Learned(trails []*Trail)
}

// Watcher follows the paths that have been claimed. It is safe for concurrent use.
type Watcher struct {
	agent   Agent
	workers sync.WaitGroup

	mu            sync.Mutex
	started       bool
	closed        bool
	settling      bool // a tick is due or running
	nextTick      *time.Timer
	notifier      *notifier          // nil if the kernel gives none
	dirs          map[watchID]string // the watched directories
	files         map[watchID]*Trail // see separateEvents
	trails        map[string]*Trail  // by path; an overtaken trail is no longer here
	calls         map[int]*Call      // by thread: those that may not have returned
	unsettled     map[*Trail]bool    // those to look at on the next tick
	learned       []*Trail           // for Agent.Learned
	snapshotBytes int64
	recentCalls   [4]time.Time // when the last few began, the oldest first
}

// New returns a Watcher, which must be closed. It does no I/O.
func New(agent Agent) *Watcher {
	return &Watcher{
		agent:     agent,
		dirs:      map[watchID]string{},
		files:     map[watchID]*Trail{},
		trails:    map[string]*Trail{},
		calls:     map[int]*Call{},
		unsettled: map[*Trail]bool{},
	}
}

// Close stops watching.
func (w *Watcher) Close() {
	w.mu.Lock()
	notifier := w.notifier
	w.notifier = nil
	w.closed = true
	if w.nextTick != nil && w.nextTick.Stop() {
		w.workers.Done()
	}
	w.mu.Unlock()
	if notifier != nil {
		notifier.stop()
		defer notifier.close()
	}
	w.workers.Wait()
}

// Follows reports whether path has a trail.
func (w *Watcher) Follows(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trails[path] != nil
}

// watch asks the kernel for the events in dir, and reports whether none will be missed.
func (w *Watcher) watch(dir string) bool {
	if !w.started && !w.closed {
		w.started = true
		w.startNotifier()
	}
	if w.notifier == nil {
		return false
	}
	id, err := w.notifier.watch(dir)
	if err != nil {
		// A call in a directory that is not there will fail.
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}
	if _, known := w.dirs[id]; !known && len(w.dirs) >= w.notifier.mostWatches {
		w.notifier.unwatch(id)
		return false
	}
	w.dirs[id] = dir
	return true
}

// separateEvents keeps the kernel from merging two writers' opens, or their closes,
// into one event: with a second watch, no two equal ones come in a row.
func (w *Watcher) separateEvents(trail *Trail) {
	const mostFiles = 512
	if w.notifier == nil || len(w.files) >= mostFiles {
		return
	}
	if id, err := w.notifier.watchFile(trail.Path); err == nil { // a new file has no other writer yet
		w.files[id] = trail
	}
}

func (w *Watcher) startNotifier() {
	notifier, err := openNotifier()
	if err != nil {
		return // every trail is then Unwatched
	}
	w.notifier = notifier
	w.workers.Go(func() { w.readPromptly(notifier) })
}

// readPromptly reads events as they come, since the kernel merges equal ones that wait.
func (w *Watcher) readPromptly(notifier *notifier) {
	const burst = time.Millisecond
	for notifier.wait() {
		w.mu.Lock()
		w.readEvents()
		inBurst := time.Since(w.recentCalls[0]) < burst
		w.mu.Unlock()
		if inBurst { // each call reads them anyway, and being woken for each slows the command down
			time.Sleep(2 * burst)
		}
	}
}

// readEvents applies all that the kernel has reported so far.
func (w *Watcher) readEvents() {
	if w.notifier == nil {
		return
	}
	for e := range w.notifier.events {
		dir, known := w.dirs[e.watch]
		switch {
		case e.kind == overflowed:
			for _, trail := range w.trails {
				trail.missEvents()
			}
		case e.kind == watchEnded:
			delete(w.dirs, e.watch)
			delete(w.files, e.watch)
		case known:
			if trail := w.trails[dir+string(filepath.Separator)+string(e.name)]; trail != nil {
				trail.apply(e.kind)
			}
		}
	}
}

// Lease keeps trails alive for one record of changes.
type Lease struct {
	watcher *Watcher
	trails  []*Trail
}

// NewLease returns an empty Lease, which must be released.
func (w *Watcher) NewLease() *Lease { return &Lease{watcher: w} }

// Keep adds a trail of another lease to l.
func (l *Lease) Keep(trail *Trail) {
	l.watcher.mu.Lock()
	defer l.watcher.mu.Unlock()
	l.add(trail)
}

func (l *Lease) add(trail *Trail) {
	if !slices.Contains(trail.leases, l) {
		trail.leases = append(trail.leases, l)
		l.trails = append(l.trails, trail)
	}
}

// Release ends the trails that no other lease has.
func (l *Lease) Release() {
	w := l.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(l.trails) == 0 {
		return
	}
	for _, trail := range l.trails {
		trail.leases = slices.DeleteFunc(trail.leases, func(other *Lease) bool { return other == l })
		if len(trail.leases) == 0 {
			trail.dropSnapshot()
			trail.end()
		}
	}
	l.trails = nil
	if len(w.trails) == 0 {
		clear(w.calls)
	}
	w.unwatchUnused()
}

func (w *Watcher) unwatchUnused() {
	if w.notifier == nil {
		return
	}
	for id, trail := range w.files {
		if _, isDir := w.dirs[id]; !isDir && w.trails[trail.Path] != trail {
			w.notifier.unwatch(id)
			delete(w.files, id)
		}
	}
	used := map[string]bool{}
	for path := range w.trails {
		used[filepath.Dir(path)] = true
	}
	for id, dir := range w.dirs {
		if !used[dir] {
			w.notifier.unwatch(id)
			delete(w.dirs, id)
		}
	}
}
