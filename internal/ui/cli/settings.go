package cli

import (
	"os"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/store"
)

// loadSettings reads the settings that a run in this directory would.
func loadSettings(trustProject bool) (*config.Settings, error) {
	home, dir, err := place()
	if err != nil {
		return nil, err
	}
	sources := config.Sources{
		Dir: dir, BelayHome: home.Dir, ManagedDirs: config.ManagedDirs(), TrustProject: trustProject,
	}
	if userHome := store.UserHome(os.Getenv); userHome != "" {
		sources.UserHome = shell.Resolve(userHome)
	}
	settings, err := config.Load(sources)
	return settings, usage(err)
}
