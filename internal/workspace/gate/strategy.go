package gate

import (
	"errors"

	"github.com/belay/belay/internal/wasm"
	"github.com/belay/belay/internal/workspace/internal/runner"
)

// Wasm stands in place of a profile where only searches and parsing are sandboxed.
const Wasm = "wasm"

// Sandbox is the confinement that commands get.
type Sandbox = runner.Status

// Sandbox reports the confinement that commands get.
func (g *Gate) Sandbox() Sandbox {
	status := g.runner.Status()
	if g.wasmChosen.Load() {
		status.Profile = Wasm
		if status.Backend == "" && g.guest == nil {
			status.Notices = append(status.Notices, "with Wasm switched off there is no sandbox: commands run unconfined")
		} else if status.Backend == "" {
			status.Notices = append(status.Notices, "the Wasm sandbox covers searches and parsing only: commands run unconfined")
		}
	}
	return status
}

// Guest returns the Wasm sandbox if it was chosen or stands in for a missing OS sandbox, and otherwise nil.
func (g *Gate) Guest() *wasm.Sandbox {
	if sandbox := g.Sandbox(); sandbox.Profile == Wasm || sandbox.Profile != "off" && sandbox.Backend == "" {
		return g.guest
	}
	return nil
}

// commandProfile is the profile that commands get under a choice.
func commandProfile(choice string) string {
	if choice == Wasm {
		return "off"
	}
	return choice
}

var errNoWasm = errors.New("the Wasm sandbox was asked for, and this run is without it (--no-wasm-sandbox, or a build with -tags nowasm); choose another with --sandbox")

// SetProfile changes the sandbox for later calls.
func (g *Gate) SetProfile(profile string) error {
	if profile == Wasm && g.guest == nil {
		return errNoWasm
	}
	if err := g.runner.SetProfile(commandProfile(profile), true); err != nil {
		return err
	}
	g.wasmChosen.Store(profile == Wasm)
	return nil
}
