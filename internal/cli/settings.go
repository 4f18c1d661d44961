package cli

import (
	"os"

	"github.com/belay/belay"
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
	sources := config.Sources{Dir: dir, BelayHome: home.Dir, ManagedDirs: config.ManagedDirs(), TrustProject: trustProject}
	if userHome := store.UserHome(os.Getenv); userHome != "" {
		sources.UserHome = shell.Resolve(userHome)
	}
	settings, err := config.Load(sources)
	return settings, usage(err)
}

// redactor hides the secrets that a run in this directory would. A view of the
// past must work under broken settings too, and then knows those of the environment.
func redactor() func(string) string {
	for _, loadSettings := range []bool{true, false} {
		if agent, err := belay.New(belay.Options{LoadSettings: loadSettings, Sandbox: "off"}); err == nil {
			_ = agent.Close() // it has opened nothing
			return agent.Redact
		}
	}
	return func(text string) string { return text }
}
