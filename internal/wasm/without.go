//go:build nowasm

package wasm

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/wasm/job"
)

// Sandbox cannot be had in this build.
type Sandbox struct{}

// New returns nil: this build has no guest.
func New(string) *Sandbox { return nil }

// Close does nothing.
func (*Sandbox) Close() {}

func (*Sandbox) run(context.Context, job.Name, limits, job.Frames, job.Send) error {
	return errors.New("this build has no Wasm sandbox")
}
