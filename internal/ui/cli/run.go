package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay"
)

const (
	maxPiped     = 8 << 20
	pipePatience = time.Second
)

func (a *app) rootCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "belay [PROMPT]",
		Short: "A coding agent whose every act is checked, recorded and reversible",
		Example: `  belay                                     work interactively
  belay -p "fix the failing test" --allow Edit --allow 'Bash(go test *)'
  belay rewind                              undo the last turn
  belay demo                                see it work, with no key`,
		Args: cobra.ArbitraryArgs,
	}
	headless := command.Flags().BoolP("print", "p", false, "run one turn without the interface; piped input is appended, and - waits for it")
	format := command.Flags().String("output-format", "text", "with -p, the `FORMAT`: text, json or stream-json")
	flags := addRunFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		options, err := flags.options()
		if err != nil {
			return err
		}
		options.Connect = a.connect
		switch {
		case !slices.Contains([]string{"text", "json", "stream-json"}, *format):
			return usage(fmt.Errorf("--output-format is text, json or stream-json, not %q", *format))
		case *headless:
			return a.headless(options, args, *format)
		case *format != "text":
			return usage(errors.New("--output-format needs -p"))
		case !isTerminal(a.stdin) || !isTerminal(a.stdout):
			return usage(errors.New(`the interface needs a terminal; to run one turn from a script, use belay -p "PROMPT"`))
		}
		return a.interactive(options, strings.Join(args, " "))
	}
	return command
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) headless(options belay.Options, args []string, format string) error {
	ctx, stop := interruptible()
	defer stop()
	prompt, err := a.readPrompt(ctx, args)
	if err != nil {
		return err
	}
	agent, err := a.open(options)
	if err != nil {
		return err
	}
	agent.Subscribe(newProgress(a.stderr, format == "text").show)
	if format == "stream-json" {
		agent.Subscribe(a.streamer(agent.Redact))
	}
	result, err := agent.Prompt(ctx, prompt)
	err = cmp.Or(err, agent.Close())
	status := agent.Status()
	if format == "text" {
		return cmp.Or(err, a.printAnswer(result, status, err))
	}
	return cmp.Or(err, a.printJSON(newResultJSON(result, status, err)))
}

// readPrompt joins the arguments with what is piped in.
func (a *app) readPrompt(ctx context.Context, args []string) (string, error) {
	wait := slices.Contains(args, "-")
	prompt := strings.Join(slices.DeleteFunc(args, func(arg string) bool { return arg == "-" }), " ")
	if !isTerminal(a.stdin) || wait {
		piped, err := a.readPipe(ctx, wait)
		if err != nil {
			return "", err
		}
		prompt = strings.TrimSpace(prompt + "\n\n" + piped)
	}
	if strings.TrimSpace(prompt) == "" {
		return "", usage(errors.New(`there is no prompt; use belay -p "PROMPT", or pipe one to belay -p -`))
	}
	return prompt, nil
}

// readPipe reads stdin to its end. Unless told to wait, it leaves a pipe that falls silent.
func (a *app) readPipe(ctx context.Context, wait bool) (string, error) {
	type piece struct {
		data []byte
		err  error
	}
	pieces, left := make(chan piece), make(chan struct{})
	defer close(left)
	go func() {
		for more := true; more; {
			data := make([]byte, 32<<10)
			n, err := a.stdin.Read(data)
			select {
			case pieces <- piece{data[:n], err}:
				more = err == nil
			case <-left:
				return
			}
		}
	}()
	var all []byte
	for ended := false; !ended; {
		var silence <-chan time.Time
		if !wait {
			silence = time.After(pipePatience)
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-silence:
			a.notice("stdin was silent for 1 s, so the run goes on without the rest of it; add - to wait for it")
			ended = true
		case next := <-pieces:
			if all, ended = append(all, next.data...), next.err != nil; len(all) > maxPiped {
				return "", usage(fmt.Errorf("the piped input is over %d MiB; put it in a file and name the file in the prompt", maxPiped>>20))
			}
			if ended && !errors.Is(next.err, io.EOF) && len(all) > 0 {
				return "", fmt.Errorf("reading stdin: %w", next.err)
			}
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), all)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
