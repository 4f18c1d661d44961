// Package secrets hides secrets in views of stored sessions, for which no agent is open.
package secrets

import (
	"cmp"
	"fmt"
	"os"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/store"
)

// Withhold stands in for a redactor where the secrets are not known: it shows nothing of any text.
func Withhold(text string) string {
	if text == "" {
		return ""
	}
	return "[withheld until the settings are mended]"
}

// Redactors gives the redactors for one view, and reads each directory's settings once.
type Redactors struct {
	launch belay.Options
	byDir  map[string]func(string) string
}

// NewRedactors takes the options of the command line.
func NewRedactors(launch belay.Options) Redactors {
	return Redactors{launch: launch, byDir: map[string]func(string) string{}}
}

// For hides the secrets that a run would, both where Belay was started and in a session's directory.
// It fails if the settings of either cannot be read, since they may name canaries.
func (r Redactors) For(sessionDir string) (func(string) string, error) {
	here, err := r.in(r.launch.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(sessionDir); err != nil || !info.IsDir() { // it is gone, and its settings with it
		return here, nil
	}
	there, err := r.in(sessionDir)
	if err != nil {
		return nil, err
	}
	if r.isLaunchDir(sessionDir) {
		return there, nil
	}
	return func(text string) string { return here(there(text)) }, nil
}

func (r Redactors) isLaunchDir(dir string) bool {
	launch, launchErr := os.Stat(cmp.Or(r.launch.Dir, "."))
	other, otherErr := os.Stat(dir)
	return launchErr == nil && otherErr == nil && os.SameFile(launch, other)
}

func (r Redactors) in(dir string) (func(string) string, error) {
	if redact, known := r.byDir[dir]; known {
		return redact, nil
	}
	resolved, err := setup.Resolve(setup.Request{
		Dir: dir, Home: r.launch.Home, Env: r.launch.Env, Canaries: r.launch.Canaries, LoadSettings: true,
	})
	if err != nil {
		return nil, fmt.Errorf("%w\nThe settings may name secrets to hide, so mend them first", err)
	}
	r.byDir[dir] = resolved.Redactor().Redact
	return r.byDir[dir], nil
}

// Title returns the prompt that describes a session in a list. One broken project does not keep the others from
// being listed: its titles are withheld.
func (r Redactors) Title(summary store.Summary) string {
	redact, err := r.For(summary.Dir)
	if err != nil {
		return Withhold(summary.Prompt)
	}
	return redact(summary.Prompt)
}
