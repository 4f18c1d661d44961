package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/ui/acp"
)

const defaultMaxSessions = 128

// hostFlags are the run flags of a command whose sessions a client opens.
type hostFlags struct {
	*runFlags
	maxSessions int
}

func addHostFlags(command *cobra.Command) *hostFlags {
	f := &hostFlags{runFlags: addRunFlags(command)}
	command.Flags().IntVar(&f.maxSessions, "max-sessions", defaultMaxSessions, "keep at most `N` sessions open at once")
	for _, name := range []string{"continue", "resume"} {
		command.Flags().Lookup(name).Hidden = true
	}
	return f
}

func (a *app) host(flags *hostFlags) (*acp.Host, error) {
	options, err := flags.options()
	switch {
	case err != nil:
		return nil, err
	case options.Continue || options.Resume != "":
		return nil, usage(errors.New("-c and -r do not apply here: the client chooses a session, with session/load"))
	case flags.maxSessions < 1:
		return nil, usage(errors.New("--max-sessions must be 1 or more"))
	}
	home, _, err := place()
	if err != nil {
		return nil, err
	}
	options.Connect = a.connect
	// A reader that goes away must not end the process before the sessions are closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	log := slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return &acp.Host{Options: options, Home: home, MaxSessions: flags.maxSessions, Log: log}, nil
}

func (a *app) acpCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "acp", Short: "Speak the Agent Client Protocol on stdio, for an editor", Args: cobra.NoArgs,
		Example: `  In Zed's settings.json:
  "agent_servers": {"Belay": {"type": "custom", "command": "belay", "args": ["acp"]}}`,
	}
	flags := addHostFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		host, err := a.host(flags)
		if err != nil {
			return err
		}
		// Whoever starts the process could have given any flag.
		host.AllowMCP = true
		host.AllowBypass = true
		if isTerminal(a.stdin) {
			a.notice("waiting for an editor's messages on stdin; Ctrl-D ends this, " +
				"and `belay acp --help` shows the set-up")
		}
		ctx, stop := interruptible()
		defer stop()
		return host.Speak(ctx, a.stdin, a.stdout)
	}
	return command
}
