package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store/blob"
)

func (a *app) verifyCommand() (command *cobra.Command) {
	var head string
	var asJSON *bool
	command = a.sessionCommand("verify", "Check a session's hash chain and saved contents", func(p past) error {
		if command.Flags().Changed("head") && len(head) != len(blob.Sum(nil)) {
			return usage(errors.New("--head takes the 64 hex digits that a run's result or `belay verify` gave"))
		}
		verification, err := history.Verify(p.home, p.Log, head)
		if err != nil {
			return err
		}
		if err = a.printVerification(verification, *asJSON); !verification.OK {
			return exitError{exitFailed, err}
		}
		return err
	})
	command.Flags().StringVar(&head, "head", "", "the `HASH` that its last line once had; finds a cut tail or a rewritten chain")
	asJSON = jsonFlag(command)
	return command
}

func (a *app) printVerification(verification history.Verification, asJSON bool) error {
	if asJSON {
		return a.printJSON(verification)
	}
	_, err := fmt.Fprintln(a.stdout, plain.Text(verification.String()))
	return err
}
