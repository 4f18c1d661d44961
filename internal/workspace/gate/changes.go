package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/session"
)

// tracker is a command or a file write whose changes are being captured.
type tracker interface {
	Changes() session.Changes
	Pending() []string
	Commit() error
}

// capture ties a tracker to its call.
type capture struct {
	tracker
	call  int
	agent string
	real  bool   // a hook's, made to the real tree during a dry run, so no part of what apply lands
	tally *tally // of a job, which is saved many times
}

// saver stores a command's new contents while the model thinks.
type saver struct {
	mu      sync.Mutex
	running chan struct{} // closed when the last save has ended
	err     error
	paths   sync.Map // that this session has changed
}

// wait returns when all that was handed to the saver is on the record. A
// failure stays: once a change could not be recorded, no other may be made.
func (s *saver) wait() error {
	s.mu.Lock()
	running := s.running
	s.mu.Unlock()
	if running != nil {
		<-running
	}
	return s.note(nil)
}

// note keeps the first failure, and returns it.
func (s *saver) note(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	return s.err
}

func (s *saver) changed(path string) bool {
	_, ok := s.paths.Load(path)
	return ok
}

func (g *Gate) saveLater(c capture) {
	s, done := &g.saving, make(chan struct{})
	s.mu.Lock()
	before := s.running
	s.running = done
	s.mu.Unlock()
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		_, _ = g.save(c) // wait returns its failure
	}()
}

// save records what c has changed since it was last saved. Until that is done
// its pending record stays, and the next start recovers from that. After a
// failure later records stay too, so that they reach the log in order.
func (g *Gate) save(c capture) (session.Changes, error) {
	if err := g.saving.note(nil); err != nil {
		return session.Changes{}, err
	}
	changes := c.Changes()
	if c.tally != nil {
		c.tally.add(touches(changes.Files))
	}
	err := g.recordChanges(c, session.Changed{Call: c.call, Changes: changes, Pending: c.Pending()})
	if err == nil {
		err = c.Commit()
	}
	return changes, g.saving.note(err)
}

func (g *Gate) recordChanges(c capture, changed session.Changed) error {
	switch {
	case changed.Empty():
		return nil
	case c.real:
		return g.Notice("A hook changed the real workspace during this dry run: " + describeChanges(changed.Files))
	}
	g.Changed(changed.Changes)
	return g.record(c.agent, session.TypeChanges, session.Body{Changed: &changed})
}

// Changed notes files that the session has changed, and so cannot vouch for.
func (g *Gate) Changed(changes session.Changes) {
	for _, file := range changes.Files {
		if !file.Ignored {
			g.saving.paths.Store(file.Path, true)
		}
	}
}

// beginChange waits until no other call is changing anything and all earlier changes are on the record.
func (g *Gate) beginChange(ctx context.Context) (release func(), err error) {
	if err := g.acting.take(ctx); err != nil {
		return nil, err
	}
	if err := g.flush(); err != nil {
		g.acting.give()
		return nil, err
	}
	return g.acting.give, nil
}

// Flush records all changes so far, those of background commands too.
func (g *Gate) Flush() error {
	release, err := g.beginChange(context.Background())
	if err == nil {
		release()
	}
	return err
}

func (g *Gate) flush() error {
	for _, job := range g.jobs.unsaved() {
		g.saveLater(job.capture)
	}
	return g.saving.wait()
}

// Recover records what calls had changed when a crash cut them off, and returns
// those changes in words, by call.
func (g *Gate) Recover() (map[int]string, error) {
	log, err := g.cfg.Log.Log()
	if err != nil {
		return nil, err
	}
	logged := sync.OnceValue(func() map[string]bool { return loggedRecords(log) }) // only a crash leaves any to ask about
	calls, drop, err := g.runner.Recover(func(name string) bool { return logged()[name] })
	if err != nil {
		return nil, err
	}
	told := map[int]string{}
	for _, cut := range calls {
		if err := g.recordChanges(capture{}, cut); err != nil {
			return nil, err
		}
		if words := describeChanges(cut.Files); words != "" {
			told[cut.Call] = words
		}
	}
	return told, drop()
}

// loggedRecords returns the names of the pending records whose changes are in the log.
func loggedRecords(log *session.Log) map[string]bool {
	names := map[string]bool{}
	for entry, err := range log.Entries(session.Only(log.Refs, session.TypeChanges)) {
		if err == nil {
			for _, name := range entry.Changed.Pending {
				names[name] = true
			}
		}
	}
	return names
}

func touches(changes []session.Change) []runner.Touch {
	var touched []runner.Touch
	for _, change := range changes {
		if cmp.Or(change.After.Type, change.Before.Type) != session.TypeDir {
			touched = append(touched, runner.Touch{Path: change.Path, Kind: change.Kind})
		}
	}
	return touched
}

func describeChanges(changes []session.Change) string { return describe(touches(changes)) }

// describe lists changed paths briefly.
func describe(touched []runner.Touch) string {
	const most = 10
	var words []string
	for _, touch := range touched[:min(len(touched), most)] {
		words = append(words, touch.Path+" ("+touch.Kind+")")
	}
	if len(touched) > most {
		words = append(words, fmt.Sprintf("and %d more", len(touched)-most))
	}
	return strings.Join(words, ", ")
}

var errMarker = errors.New("this would write the redaction marker into a file, in place of the secret that it stands for; change only the lines around it")

// Saved returns when the changes of the calls that have ended are on the record.
func (g *Gate) Saved() error { return g.saving.wait() }
