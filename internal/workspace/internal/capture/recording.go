package capture

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/session"
)

// entry is a path and what was there before the call.
type entry struct {
	path    string
	before  session.State
	data    []byte        // a small file's contents, until they are stored
	link    string        // a hard link that holds the contents until they are stored
	removed bool          // the first touch was to take it away
	written time.Time     // when it was last opened for writing
	order   int64         // lower for the entry that was made first, in any batch
	scanned session.State // what a scan last found there
}

var lastOrder atomic.Int64

// batch is what a Recording has collected since its last Changes.
type batch struct {
	entries map[string]*entry
	skipped []string
	inline  int64 // bytes in the entries' data
	linked  map[inode]*entry
	pending pendingFile
}

// Recording is the capture of one call. It is safe for concurrent use.
type Recording struct {
	*Capture
	call      int
	mechanism string

	reported []*batch // under reporting

	mu      sync.Mutex
	batch   *batch
	aliases map[inode][]string // every name of each file that has several; nil until needed
	writing func() map[string]bool
}

// Begin starts a recording. One made by scan must be ended.
func (c *Capture) Begin(call int, mechanism string) (*Recording, error) {
	r := &Recording{Capture: c, call: call, mechanism: mechanism}
	r.batch = r.newBatch()
	if mechanism == Scan {
		if err := c.scanner.join(r); err != nil {
			return r, err
		}
	}
	c.open.Store(r, true)
	return r, nil
}

func (r *Recording) newBatch() *batch {
	name := fmt.Sprintf("%d-%s-%d", r.call, r.mechanism, time.Now().UnixNano())
	return &batch{
		entries: map[string]*entry{}, linked: map[inode]*entry{},
		pending: pendingFile{path: filepath.Join(r.PendingDir, name+pendingSuffix)},
	}
}

// Live tells the recording that its processes are running, and how to learn which
// files they hold open for writing: those can change again with no further event.
func (r *Recording) Live(writing func() map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing = writing
}

// End says that the call's last process has gone.
func (r *Recording) End() {
	if r.mechanism == Scan {
		r.scanner.leave(r)
	}
	r.Live(nil)
}

func (b *batch) add(e *entry) {
	if e.order == 0 {
		e.order = lastOrder.Add(1)
	}
	b.entries[e.path] = e
	b.pending.write(e)
}

func (b *batch) skip(why string) {
	if !slices.Contains(b.skipped, why) {
		b.skipped = append(b.skipped, why)
	}
}

// Save is for a file tool that is about to write paths. It saves what is there
// and notes missing parents.
func (r *Recording) Save(paths ...string) error {
	r.scanner.disregard(paths)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range paths {
		r.touch(path, change)
		for dir := filepath.Dir(path); r.rootOf(dir) != "" && dir != path; path, dir = dir, filepath.Dir(dir) {
			r.touch(dir, create)
		}
	}
	if err := r.batch.pending.err; err != nil {
		return fmt.Errorf("nothing was changed, because it could not be recorded for undo: %w", err)
	}
	return nil
}

// Changes saves the new contents and returns what changed since it was last
// called. The pending record stays until Commit.
func (r *Recording) Changes() session.Changes {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	switch r.mechanism {
	case Scan:
		r.scanner.update(r)
	case Direct:
		defer r.scanner.regard()
	}
	r.mu.Lock()
	b := r.batch
	r.batch = r.newBatch()
	r.reported = append(r.reported, b)
	running := r.writing != nil
	if running {
		defer r.mu.Unlock() // its processes wait, so that the two batches meet exactly
	} else {
		r.mu.Unlock()
		r.open.Delete(r)
	}
	r.adoptEarlier(b)
	cmp := r.compare(b)
	changes := cmp.changes()
	r.handOver(b, cmp.after)
	if running && r.mechanism == Scan {
		r.batch.pending.open() // its presence tells Recover that a command was running
		r.outrunScan(b, cmp.after)
	} else if running && len(b.entries) > 0 {
		r.carryOver(b, cmp.after)
	}
	return changes
}

// carryOver keeps watching the files that a running process may still be writing.
func (r *Recording) carryOver(b *batch, after map[string]session.State) {
	open := r.writing()
	for path, e := range b.entries {
		state, known := after[path]
		if known && (open[path] || time.Since(e.written) < time.Second) {
			r.batch.add(&entry{path: path, before: state, written: e.written})
		}
	}
}

// Pending names the records of what Changes has returned.
func (r *Recording) Pending() []string {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	var names []string
	for _, b := range r.reported {
		names = append(names, filepath.Base(b.pending.path))
	}
	return names
}

// Commit drops the pending record of what Changes has returned.
func (r *Recording) Commit() error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	var errs []error
	for _, b := range r.reported {
		errs = append(errs, b.pending.remove())
	}
	r.reported = nil
	return errors.Join(errs...)
}

// Touched returns the files and links changed so far, without saving anything.
// Of each Change only Path and Kind are set.
func (r *Recording) Touched() []session.Change {
	if r.mechanism == Scan {
		r.scanner.update(r)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.compare(r.batch).preview()
}

// Revert puts back the files and links, and removes the new directories, for
// which unwanted returns true. It returns their absolute paths.
func (r *Recording) Revert(unwanted func(path string) bool) ([]string, error) {
	if r.mechanism == Scan {
		r.scanner.update(r)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var reverted []string
	var errs []error
	cmp := r.compare(r.batch)
	for _, e := range slices.Backward(cmp.sorted()) {
		if now, err := cmp.now(e.path); err != nil || !unwanted(e.path) || !cmp.differs(e, now) {
			continue
		}
		reverted = append(reverted, e.path)
		errs = append(errs, r.restore(e))
	}
	return reverted, errors.Join(errs...)
}

func (r *Recording) restore(e *entry) error {
	if dir, _ := r.View.Resolve(filepath.Dir(e.path)); dir != filepath.Dir(e.path) {
		return fmt.Errorf("%s is now behind a symlink", e.path)
	}
	before := r.contents(e)
	var data []byte
	path, err := r.View.PrepareWrite(e.path)
	if err == nil && before.Type == session.TypeFile {
		data, err = r.Blobs.Get(before.Blob)
	}
	if err != nil {
		return err
	}
	if now, _ := lstat(path); now.kind != "" && (now.kind != session.TypeDir || before.Type != session.TypeDir) {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if before.Type == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	switch before.Type {
	case session.TypeSymlink:
		return os.Symlink(before.Target, path)
	case session.TypeDir:
		err = os.MkdirAll(path, 0o700)
	default:
		err = os.WriteFile(path, data, 0o600)
	}
	return errors.Join(err, os.Chmod(path, before.FileMode()))
}

// contents returns e's earlier state, having stored what its data or link holds.
func (c *Capture) contents(e *entry) session.State {
	switch {
	case e.data != nil:
		return c.keepData(e.before, e.data)
	case e.link != "":
		return c.keep(e.before, e.link)
	}
	return e.before
}

// Abandon drops the recording of a call that did not take place.
func (r *Recording) Abandon() {
	r.End()
	r.open.Delete(r)
	if r.mechanism == Direct {
		r.scanner.regard()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.batch.pending.remove() // a leftover holds no change, and the next Recover drops it
}
