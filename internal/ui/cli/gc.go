package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
)

func (a *app) gcCommand() *cobra.Command {
	command := &cobra.Command{Use: "gc [SESSION...]", Short: "Free the space of saved contents; logs are kept"}
	days := command.Flags().Int("older-than", 0, "also those of sessions not used for `DAYS`, which can then not be rewound")
	yes := command.Flags().BoolP("yes", "y", false, "remove; without it, gc only previews")
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, prefixes []string) error {
		home, dir, err := place()
		if err != nil {
			return err
		}
		if *days < 0 {
			return usage(errors.New("--older-than takes a number of days, 0 or more"))
		}
		named := map[string]bool{}
		for _, prefix := range prefixes {
			stored, err := home.Find(dir, prefix)
			if err != nil {
				return err
			}
			named[stored.Path] = true
		}
		garbage, err := history.FindGarbage(home, func(stored store.Stored) bool {
			return named[stored.Path] || command.Flags().Changed("older-than") && stored.Modified.Before(time.Now().AddDate(0, 0, -*days))
		})
		if err == nil && *yes {
			err = garbage.Remove(home)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(garbage)
		}
		return a.printGarbage(garbage)
	}
	return command
}

func (a *app) printGarbage(garbage *history.Garbage) error {
	verb := "Would remove"
	if garbage.Removed {
		verb = "Removed"
	}
	text := fmt.Sprintf("%s %s, %.1f MiB.\n", verb, plain.Count(garbage.Blobs, "blob"), float64(garbage.Bytes)/(1<<20))
	if len(garbage.Sessions) > 0 {
		text += "These sessions keep their logs, and lose rewind, diff and blame: " + strings.Join(garbage.Sessions, ", ") + "\n"
	}
	for _, spared := range garbage.Spared {
		text += "Spared " + spared + "\n"
	}
	if !garbage.Removed && garbage.Blobs > 0 {
		text += "Add --yes to go ahead.\n"
	}
	_, err := fmt.Fprint(a.stdout, plain.Text(text))
	return err
}
