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
	const short = "Check a session's hash chain and saved contents"
	command = a.sessionCommand("verify", short, func(s storedSession) error {
		if command.Flags().Changed("head") && len(head) != len(blob.Sum(nil)) {
			return usage(errors.New("--head takes the 64 hex digits that a run's result or `belay verify` gave"))
		}
		verification, err := history.Verify(s.home, s.Log, head)
		if err != nil {
			return err
		}
		redact, _ := a.redactorOrWithhold(s.dir)
		verification.Fault = redact(verification.Fault)
		for id, why := range verification.Withheld {
			verification.Withheld[id] = redact(why)
		}
		err = a.printVerification(verification, *asJSON)
		if !verification.OK {
			return exitError{exitFailed, err}
		}
		return err
	})
	command.Flags().StringVar(&head, "head", "",
		"the `HASH` that its last line once had; finds a cut tail or a rewritten chain")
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
