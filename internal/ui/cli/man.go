package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man", Short: "Print the manual page", Hidden: true, Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) { writeManual(a.stdout, command.Root()) },
	}
}

func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace(text)
}

func writeManual(w io.Writer, root *cobra.Command) {
	fmt.Fprintf(w, ".TH BELAY 1 \"\" \"belay %s\"\n", root.Version)
	fmt.Fprintf(w, ".SH NAME\nbelay \\- %s\n", strings.ToLower(root.Short))
	fmt.Fprintf(w, ".SH SYNOPSIS\n.nf\n%s\n.fi\n.SH OPTIONS\n", roff(root.Example))
	writeFlags(w, root, func(*pflag.Flag) bool { return true })
	fmt.Fprintln(w, ".SH COMMANDS\nCommands that make an agent take the options above too.")
	for _, command := range root.Commands() {
		writeCommand(w, command)
	}
	fmt.Fprintln(w, ".SH EXIT STATUS")
	fmt.Fprintln(w, "0 done; 1 failed; 2 wrong usage or configuration; 3 stopped by a limit; 130 interrupted.")
	fmt.Fprintln(w, ".SH FILES\nSettings, sessions and saved contents are in $BELAY_HOME, by default ~/.belay.")
}

func writeCommand(w io.Writer, command *cobra.Command) {
	if !command.IsAvailableCommand() {
		return
	}
	fmt.Fprintf(w, ".SS %s\n%s.\n", roff(command.Parent().CommandPath()+" "+command.Use), roff(command.Short))
	writeFlags(w, command, func(flag *pflag.Flag) bool { return command.Root().Flags().Lookup(flag.Name) == nil })
	for _, sub := range command.Commands() {
		writeCommand(w, sub)
	}
}

func writeFlags(w io.Writer, command *cobra.Command, wanted func(*pflag.Flag) bool) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || !wanted(flag) {
			return
		}
		value, help := pflag.UnquoteUsage(flag)
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		fmt.Fprintf(w, ".TP\n\\fB%s\\fR %s\n%s\n", roff(name), roff(value), roff(help))
	})
}
