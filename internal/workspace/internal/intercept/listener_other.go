//go:build !linux

package intercept

import (
	"errors"
	"time"
)

var errUnsupported = errors.New("it needs Linux")

// Listener serves one command's calls.
type Listener struct{}

// Available returns why calls cannot be intercepted here, or nil.
func Available() error { return errUnsupported }

// Install fails on this system.
func Install(Options, Handler) (*Listener, error) { return nil, errUnsupported }

// Gone is closed when no process is left under the filter.
func (*Listener) Gone() <-chan struct{} { return nil }

// Close stops serving.
func (*Listener) Close() {}

// Progress reports that the call has returned: none is held here.
func (Call) Progress() (returned bool, userTime time.Duration) { return true, 0 }

// OnSpareThread runs fn.
func OnSpareThread(fn func() error) error { return fn() }
