package cli

import (
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/setup"
)

// loadSettings reads the settings that a run in this directory would.
func loadSettings(trustProject bool) (*config.Settings, error) {
	located, err := setup.Locate(setup.Request{TrustProject: trustProject})
	if err != nil {
		return nil, usage(err)
	}
	settings, err := config.Load(located.Sources())
	return settings, usage(err)
}
