package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/restore"
	"github.com/belay/belay/internal/shell"
)

func (a *app) blameCommand() *cobra.Command {
	command := &cobra.Command{Use: "blame FILE", Short: "Show which call wrote each line, and from what evidence", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		home, dir, err := place()
		if err != nil {
			return err
		}
		path := shell.Resolve(restore.Tree{Dir: dir}.Abs(args[0]))
		blamed, unread, err := history.Blame(home, dir, path)
		if errors.Is(err, history.ErrNoFile) {
			return usage(err)
		} else if err != nil {
			return err
		}
		for _, err := range unread {
			a.notice(err.Error())
		}
		printer := a.printer()
		if !*asJSON {
			return printer.Blame(blamed)
		}
		return a.buffered(func(a *app) (err error) {
			for i, text := range history.RedactLines(blamed, printer.Redact) {
				line := blamed[i]
				line.Text, line.Evidence = text, slices.Clone(line.Evidence)
				for j, evidence := range line.Evidence {
					line.Evidence[j].Subject = printer.Redact(evidence.Subject)
				}
				err = cmp.Or(err, a.printJSON(line))
			}
			return err
		})
	}
	return command
}
