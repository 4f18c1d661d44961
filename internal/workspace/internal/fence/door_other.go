//go:build !linux

package fence

import (
	"errors"

	"github.com/belay/belay/internal/workspace/internal/intercept"
)

// DoorWorks returns why a Door cannot be used here.
func DoorWorks() error { return errors.New("it needs Linux") }

// Socket is never called on this system.
func (*Door) Socket(*intercept.Held, int, int, int) {}

// Connect is never called on this system.
func (*Door) Connect(*intercept.Held, int, []byte) {}

type listeners struct{}

func newListeners(func() []int) *listeners { return nil }
