package lock

import (
	"context"
	"errors"
	"testing"
)

func held(t *testing.T) *Lock {
	l := New()
	if err := l.Acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	return l
}

func acquireElsewhere(ctx context.Context, l *Lock) <-chan error {
	result := make(chan error, 1)
	go func() { result <- l.Acquire(ctx) }()
	return result
}

func TestCallbackCannotWaitForItsOwnCaller(t *testing.T) {
	l := held(t)
	ctx := l.ForCallback(t.Context())
	if err := l.Acquire(t.Context()); !errors.Is(err, ErrReentered) {
		t.Errorf("on the same goroutine: %v", err)
	}
	if err := <-acquireElsewhere(ctx, l); !errors.Is(err, ErrReentered) {
		t.Errorf("with the callback's context: %v", err)
	}
	l.Release()
	if err := l.Acquire(ctx); err != nil {
		t.Errorf("after the callback: %v", err)
	}
}

func TestOtherCallersWaitTheirTurn(t *testing.T) {
	l := held(t)
	l.ForCallback(t.Context())
	waiting := acquireElsewhere(t.Context(), l)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := <-acquireElsewhere(cancelled, l); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled caller: %v", err)
	}
	l.Release()
	if err := <-waiting; err != nil {
		t.Error(err)
	}
}
