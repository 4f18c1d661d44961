package cli

import (
	"errors"

	"github.com/belay/belay"
)

func (a *app) interactive(belay.Options, string) error {
	return usage(errors.New(`this build has no interface; use belay -p "PROMPT"`))
}
