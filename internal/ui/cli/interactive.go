package cli

import (
	"errors"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/ui/tui"
)

func (a *app) interactive(options belay.Options, prompt string) error {
	home, dir, err := place()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	err = tui.Run(ctx, tui.Config{
		Options: options, Prompt: prompt, Home: home, Dir: dir,
		Settings: func() (*config.Settings, error) { return loadSettings(options.TrustProject) },
	})
	if _, unstarted := errors.AsType[tui.StartError](err); unstarted && !errors.Is(err, belay.ErrLocked) {
		return usage(err)
	}
	return err
}
