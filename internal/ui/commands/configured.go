package commands

import (
	"os"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/store"
)

// ProfileOfNewSession is the sandbox profile that a new session gets from the options and the settings.
func ProfileOfNewSession(options belay.Options) (string, error) {
	resolved, err := controlsOfNewSession(options)
	return resolved.sandbox, err
}

type controls struct {
	sandbox string
	maxCost float64
}

func controlsOfNewSession(options belay.Options) (controls, error) {
	fresh, err := belay.New(belay.Options{
		Dir: options.Dir, Home: options.Home, Env: options.Env, Sandbox: options.Sandbox, NoWasm: options.NoWasm,
		LoadSettings: options.LoadSettings, TrustProject: options.TrustProject, MaxCost: options.MaxCost,
	})
	if err != nil {
		return controls{}, err
	}
	return controls{fresh.Status().Sandbox, fresh.Status().MaxCost}, fresh.Close()
}

func (s *Session) settingsFiles() ([]string, error) {
	settings, err := config.Load(config.Sources{
		Dir: s.Agent.Status().Dir, BelayHome: s.Home.Dir, ManagedDirs: config.ManagedDirs(),
		TrustProject: s.Launch.TrustProject, UserHome: shell.Resolve(store.UserHome(os.Getenv)),
	})
	if err != nil {
		return nil, err
	}
	return settings.Files, nil
}
