package capture

import "github.com/belay/belay/internal/workspace/internal/intercept"

// Mechanism is a way to learn which paths a call changes, and what was there before.
type Mechanism interface {
	// Name is what the log and the settings call it.
	Name() string
	// Intercepts reports whether it sees each change before it happens. The
	// command's system calls must then be given to Recording.Observe.
	Intercepts() bool

	// newCollector returns the mechanism's part of one recording.
	newCollector(r *Recording) collector
	// recoverUnwritten adds, after a crash, the changes that it had not yet
	// written to a pending file. It is given its last recording.
	recoverUnwritten(r *Recording, crash crash)
}

// The mechanisms for commands.
var (
	// Journal saves each path as a system call is about to change it.
	Journal Mechanism = journalMechanism{}
	// Scan compares the workspace with a cache before and after the command.
	Scan Mechanism = scanMechanism{}
)

// mechanismNamed returns the Mechanism with that Name, or nil.
func mechanismNamed(name string) Mechanism {
	for _, m := range []Mechanism{Journal, Scan, directMechanism{}} {
		if m.Name() == name {
			return m
		}
	}
	return nil
}

// collector fills one recording's batches. It must add an entry for every path
// that the call changes, with the state before the first change. It may add
// others: a path that turns out the same is not reported.
type collector interface {
	// start is called before the call runs. If it fails, the call must not run.
	start() error
	// observe is called, under the recording's lock, for a system call that is
	// being held. If it fails, that call must not go ahead.
	observe(intercept.Event) error
	// catchUp makes the batch hold all changes so far.
	catchUp()
	// stop is called once the call can change nothing more.
	stop()

	// pause is called, under the lock, before a batch is reported while the call still runs.
	pause()
	// resume is called after that report, still under the lock. It adds to the new
	// batch whatever could otherwise change unnoticed.
	resume(*report)
	// learn is called, under the lock, with another recording's report.
	learn(*report)

	// doubt returns why the change that ends in after may be the user's, or "".
	doubt(e *entry, after version) string
	// review may add doubts that only a whole report shows.
	review(*report)
}

// idleCollector has the methods of a collector that has nothing to do.
type idleCollector struct{}

func (idleCollector) start() error                  { return nil }
func (idleCollector) observe(intercept.Event) error { return nil }
func (idleCollector) catchUp()                      {}
func (idleCollector) stop()                         {}
func (idleCollector) pause()                        {}
func (idleCollector) resume(*report)                {}
func (idleCollector) learn(*report)                 {}
func (idleCollector) review(*report)                {}
func (idleCollector) doubt(*entry, version) string  { return "" }
