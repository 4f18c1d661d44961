package commands

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/policy"
)

// Session is an open agent, and what the commands know and remember about it.
type Session struct {
	Agent *belay.Agent
	Home  *store.Home
	// Launch holds the options of the command line, and in an editor what the client added to them.
	Launch belay.Options
	// BaseURLProvider is the provider that Launch.BaseURL was given for.
	BaseURLProvider string
	Limits          Limits

	mu sync.Mutex
	// modeBeforeToggle is what switching a toggled mode off goes back to.
	modeBeforeToggle policy.Mode
}

// Limits are what a server withholds from its clients. Each method returns the reason, or nil.
type Limits interface {
	CheckMode(mode policy.Mode) error
	CheckSandboxChange() error
	CheckSettingsChange() error
	// CheckPath is given a path with its links resolved.
	CheckPath(path string) error
}

// NoLimits are the limits of the person who started Belay.
type NoLimits struct{}

// CheckMode implements [Limits].
func (NoLimits) CheckMode(policy.Mode) error { return nil }

// CheckSandboxChange implements [Limits].
func (NoLimits) CheckSandboxChange() error { return nil }

// CheckSettingsChange implements [Limits].
func (NoLimits) CheckSettingsChange() error { return nil }

// CheckPath implements [Limits].
func (NoLimits) CheckPath(string) error { return nil }

// AbsolutePath resolves a path as a person writes it: from the launch directory, or from ~/.
func AbsolutePath(dir, path string) string {
	if rest, fromHome := strings.CutPrefix(path, "~/"); fromHome {
		return filepath.Join(store.UserHome(os.Getenv), rest)
	}
	if path = filepath.FromSlash(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ShortPath writes a path from the launch directory or from ~, where it lies below one.
func ShortPath(dir, path string) string {
	const separator = string(filepath.Separator)
	if relative, below := strings.CutPrefix(path, dir+separator); below {
		return relative
	}
	home := store.UserHome(os.Getenv)
	if home != "" && strings.HasPrefix(path+separator, home+separator) {
		return "~" + path[len(home):]
	}
	return path
}
