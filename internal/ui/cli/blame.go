package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/shell"
)

func (a *app) blameCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "blame FILE", Short: "Show which call wrote each line, and from what evidence", Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return a.blame(args[0], *asJSON) }
	return command
}

func (a *app) blame(file string, asJSON bool) error {
	home, dir, err := place()
	if err != nil {
		return err
	}
	path := shell.Resolve(planning.Tree{Dir: dir}.Abs(file))
	if err := a.hideSecretsOf(filepath.Dir(path)); err != nil {
		return err
	}
	lines, unread, err := history.Blame(home, dir, path)
	if errors.Is(err, history.ErrNoFile) {
		return usage(err)
	}
	if err != nil {
		return err
	}
	for _, err := range unread {
		a.notice(err.Error())
	}
	if !asJSON {
		return a.printer().Blame(lines)
	}
	for i, text := range history.RedactLines(lines, a.redact) { // a secret may span lines
		lines[i].Text = text
	}
	return printLines(a, lines)
}
