// Package launch says what a command line's options amount to, without opening a session.
package launch

import (
	"github.com/belay/belay"
	"github.com/belay/belay/internal/inspect"
	"github.com/belay/belay/internal/setup"
)

// Inspect returns an inspector of the set-up that a new session would get. It must be closed.
func Inspect(options belay.Options) (*inspect.Inspector, error) {
	s, err := Resolve(options)
	if err != nil {
		return nil, err
	}
	return inspect.Open(s)
}

// Resolve returns the settings and controls that a new session would get.
func Resolve(options belay.Options) (*setup.Setup, error) {
	return setup.Resolve(setup.Request{
		Dir: options.Dir, AddDirs: options.AddDirs, Home: options.Home, Env: options.Env,
		LoadSettings: options.LoadSettings, TrustProject: options.TrustProject,
		Mode: options.Mode, Rules: options.Rules, Precedence: options.Precedence,
		Sandbox: options.Sandbox, NoWasm: options.NoWasm, MaxCost: options.MaxCost, Canaries: options.Canaries,
	})
}
