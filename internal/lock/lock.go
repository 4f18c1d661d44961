// Package lock has a mutex for work that calls a host's own code. A cancelled
// caller stops waiting for it, and a callback that asks for the lock which its
// caller holds gets an error in place of a deadlock.
package lock

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// ErrReentered reports that a callback asked for what its own caller is holding.
var ErrReentered = errors.New("the agent is waiting for this callback, so it cannot be done from inside it; " +
	"do it after the callback has returned")

// Lock is held by one piece of work at a time. Make one with [New].
type Lock struct {
	slot chan struct{}

	mu    sync.Mutex
	loans []*loan // until the lock is released
}

// loan identifies one callback: by its goroutine, and by the context that it was given.
type loan struct{ goroutine string }

// New returns a free lock.
func New() *Lock { return &Lock{slot: make(chan struct{}, 1)} }

// Acquire waits for the lock.
func (l *Lock) Acquire(ctx context.Context) error {
	if l.InsideCallback(ctx) {
		return ErrReentered
	}
	select {
	case l.slot <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if ctx.Err() != nil {
		l.Release()
		return context.Cause(ctx)
	}
	return nil
}

// Release frees the lock.
func (l *Lock) Release() {
	l.mu.Lock()
	l.loans = nil
	l.mu.Unlock()
	<-l.slot
}

// ForCallback is called, with the lock held, on the goroutine that is about to
// run a callback. It returns the context to give that callback.
func (l *Lock) ForCallback(ctx context.Context) context.Context {
	made := &loan{goroutine: Goroutine()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loans = append(l.loans, made)
	return context.WithValue(ctx, l, made)
}

// InsideCallback reports whether the caller is a callback for which the lock's holder is waiting.
func (l *Lock) InsideCallback(ctx context.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.loans) == 0 {
		return false
	}
	given, _ := ctx.Value(l).(*loan)
	goroutine := Goroutine()
	return slices.ContainsFunc(l.loans, func(made *loan) bool { return made == given || made.goroutine == goroutine })
}

// Goroutine names the calling goroutine. A callback need not pass its context
// on, and some get none, so nothing else can tell it from a concurrent caller.
func Goroutine() string {
	var trace [32]byte // it starts "goroutine 123 ["
	name, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(name)
}
