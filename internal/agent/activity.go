package agent

import (
	"context"
	"errors"
	"sync"
)

var (
	// ErrBusy reports that the agent is in the middle of a turn.
	ErrBusy = errors.New("the agent is working; wait for the turn to end, or cancel it")
	// ErrClosed reports that the agent has been closed.
	ErrClosed = errors.New("the agent is closed")
)

// workKind says what a piece of work may run beside.
type workKind int

const (
	// directCall runs beside a turn and other direct calls, but never beside a restore.
	directCall workKind = iota
	// turnWork holds the turn, of which there is one at a time.
	turnWork
	// restoreWork holds the turn and runs alone, because it forks the log and rewrites files.
	restoreWork
)

// activity keeps track of the work that an agent is doing.
type activity struct {
	life    context.Context
	endLife context.CancelFunc
	working sync.WaitGroup

	mu          sync.Mutex
	stopTurn    context.CancelFunc // nil between turns
	directCalls int
	restoring   bool          // a restore is running, or waiting for direct calls to end
	changed     chan struct{} // closed and replaced when a piece of work ends
}

// directCallKey marks the context of an agent's direct call.
type directCallKey struct{ *activity }

func newActivity() *activity {
	a := &activity{changed: make(chan struct{})}
	a.life, a.endLife = context.WithCancel(context.Background())
	return a
}

// enter begins a piece of work. nested says that other work is waiting for the caller.
// leave ends it, and runs last before a Close can go on.
func (a *activity) enter(
	ctx context.Context,
	kind workKind,
	nested bool,
) (_ context.Context, leave func(last func()), _ error) {
	nested = nested || ctx.Value(directCallKey{a}) != nil
	ctx, cancel := context.WithCancel(ctx)
	untie := context.AfterFunc(a.life, cancel)
	if err := a.claim(ctx, kind, nested, cancel); err != nil {
		untie()
		cancel()
		return nil, nil, err
	}
	if kind == directCall {
		ctx = context.WithValue(ctx, directCallKey{a}, true)
	}
	return ctx, func(last func()) {
		untie()
		cancel()
		a.giveUp(kind)
		last()
		a.working.Done()
	}, nil
}

func (a *activity) claim(ctx context.Context, kind workKind, nested bool, cancel context.CancelFunc) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life.Err() != nil {
		return ErrClosed
	}
	var err error
	if kind == directCall {
		err = a.claimDirectCall(ctx, nested)
	} else {
		err = a.claimTurn(ctx, kind, nested, cancel)
	}
	// The lock was let go during any wait, so the agent may have been closed meanwhile.
	if a.life.Err() != nil {
		return ErrClosed
	}
	if err == nil {
		a.working.Add(1)
	}
	return err
}

func (a *activity) claimDirectCall(ctx context.Context, nested bool) error {
	switch {
	case !nested:
		if err := a.waitUntil(ctx, func() bool { return !a.restoring }); err != nil {
			return err
		}
	case a.restoring && a.directCalls == 0:
		return ErrBusy // it is the restore itself that is waiting for the caller
	}
	a.directCalls++
	return nil
}

func (a *activity) claimTurn(ctx context.Context, kind workKind, nested bool, cancel context.CancelFunc) error {
	waitsForItself := nested && a.directCalls > 0
	if a.stopTurn != nil || waitsForItself {
		return ErrBusy
	}
	a.stopTurn = cancel
	if kind != restoreWork {
		return nil
	}
	a.restoring = true
	err := a.waitUntil(ctx, func() bool { return a.directCalls == 0 })
	if err != nil {
		a.release(kind)
	}
	return err
}

// waitUntil lets go of the lock until a condition holds.
func (a *activity) waitUntil(ctx context.Context, holds func() bool) error {
	for !holds() {
		changed := a.changed
		a.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		a.mu.Lock()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (a *activity) giveUp(kind workKind) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release(kind)
}

func (a *activity) release(kind workKind) {
	if kind == directCall {
		a.directCalls--
	} else {
		a.stopTurn = nil
		a.restoring = false
	}
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *activity) cancelTurn() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopTurn != nil {
		a.stopTurn()
	}
}

// close cancels all work and waits for it to end. It reports false if that was done before.
func (a *activity) close() bool {
	a.mu.Lock()
	wasOpen := a.life.Err() == nil
	a.endLife()
	a.mu.Unlock()
	if wasOpen {
		a.working.Wait()
	}
	return wasOpen
}
