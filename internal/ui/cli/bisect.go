package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/session"
)

func (a *app) bisectCommand() *cobra.Command {
	var flags *runFlags
	var recording, test string
	var asJSON *bool
	command := a.sessionCommand("bisect", "Find the call that broke a command, or the turn that leaves a cassette", func(p past) error {
		if (recording == "") == (test == "") {
			return usage(errors.New("give --run CMD or --cassette FILE"))
		}
		options, err := p.again(flags, recording)
		if err != nil {
			return err
		}
		ctx, stop := interruptible()
		defer stop()
		if recording != "" {
			return a.bisectCassette(ctx, p, options, *asJSON)
		}
		options, _ = flags.options() // the command is the user's own, so the session's mode and rules have no say
		return a.bisectRun(ctx, p, options, test, *asJSON)
	})
	command.Flags().StringVar(&test, "run", "", "find the first call after which `CMD` fails")
	command.Flags().StringVar(&recording, "cassette", "", "find the first turn that leaves the recording in `FILE`")
	asJSON = jsonFlag(command)
	flags = addRunFlags(command)
	hide(command, "model", "base-url", "continue", "resume", "add-dir", "dry-run", "max-cost", "max-steps", "record")
	return command
}

// bisectCassette compares the session with the cassette, and plays what they share under today's policy.
func (a *app) bisectCassette(ctx context.Context, p past, options belay.Options, asJSON bool) error {
	recorded, err := cassette.Read(options.Cassette, p.home.Blobs)
	if err != nil {
		return usage(err)
	}
	run, err := cassette.Read(p.Path, p.home.Blobs)
	if err != nil {
		return err
	}
	redact := redactor()
	if err := recorded.Belongs(run, redact); err != nil {
		return err
	}
	first := recorded.Compare(run, redact)
	err = a.replay(ctx, run, options, func(turnJSON) error { return nil })
	if played, left := errors.AsType[*cassette.Divergence](err); !left && err != nil {
		return err
	} else if left && (first == nil || played.Turn < first.Turn) {
		first = played
	}
	switch {
	case first != nil && asJSON:
		return a.printJSON(first)
	case first != nil:
		_, err = fmt.Fprintln(a.stdout, first)
	case asJSON:
		_, err = fmt.Fprintln(a.stdout, `{"turn":null}`)
	default:
		_, err = fmt.Fprintf(a.stdout, "No turn leaves the recording (%s).\n", plain.Count(len(run.Turns), "turn"))
	}
	return err
}

// culprit is the result of `belay bisect --run`.
type culprit struct {
	Turn    int             `json:"turn"`
	Call    int             `json:"call"`
	Tool    string          `json:"tool"`
	Subject string          `json:"subject"`
	Changes []session.Touch `json:"changes"`
	Runs    int             `json:"runs"`
}

func (a *app) bisectRun(ctx context.Context, p past, options belay.Options, test string, asJSON bool) error {
	scratch, err := history.NewScratch(p.home, a.story(p, history.ReadChanges), p.dir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	ends := []int{0} // how many of the changes are made after each call
	for i, changes := range scratch.Own {
		if i+1 == len(scratch.Own) || scratch.Own[i+1].Call != changes.Call {
			ends = append(ends, i+1)
		}
	}
	if len(ends) == 1 {
		return fmt.Errorf("session %s has no change in effect here; if it was rewound, `belay redo` first", p.id)
	}
	runs, printed := 0, ""
	passes := func(point int) (bool, error) {
		others, err := scratch.Build(ends[point], p.id)
		if err != nil {
			return false, err
		}
		if runs++; runs == 1 {
			a.warnOfOthers(others)
		}
		code := 0
		code, printed, err = probe(ctx, p.inScratch(options, scratch), scratch.Temp, test)
		if err = cmp.Or(ctx.Err(), err); err == nil && point > 0 {
			a.notice(fmt.Sprintf("after call %d: exit status %d", describeChange(scratch.Own[ends[point]-1]).Call, code))
		}
		return code == 0, err
	}
	good, bad := 0, len(ends)-1
	if ok, err := passes(good); err != nil || !ok {
		return cmp.Or(err, fmt.Errorf("the command fails at the start of the session already, so no call broke it. It ran in the sandbox, and printed:\n%s", printed))
	}
	if ok, err := passes(bad); err != nil || ok {
		return cmp.Or(err, errors.New("the command passes at the end of the session, so no call broke it"))
	}
	for bad-good > 1 {
		middle := (good + bad) / 2
		switch ok, err := passes(middle); {
		case err != nil:
			return err
		case ok:
			good = middle
		default:
			bad = middle
		}
	}
	named := describeChange(scratch.Own[ends[good]])
	named.Subject, named.Changes, named.Runs = redactor()(named.Subject), history.Touched(scratch.Own[ends[good]:ends[bad]]), runs
	if asJSON {
		return a.printJSON(named)
	}
	fmt.Fprintf(a.stdout, "The command began to fail after call %d, in turn %d: %s\n", named.Call, named.Turn, plain.Line(named.Tool+" "+named.Subject, 300))
	for _, touch := range named.Changes[:min(len(named.Changes), 20)] {
		fmt.Fprintf(a.stdout, "  %-8s %s\n", plain.Line(touch.Kind, 8), plain.Line(touch.Path, 300))
	}
	return nil
}

func describeChange(changes *history.Changes) culprit {
	if call := changes.Call; call != nil {
		return culprit{Turn: call.Turn.Number, Call: call.Number, Tool: call.Tool, Subject: call.Subject}
	}
	return culprit{Turn: changes.Turn.Number, Tool: "hook"}
}

// probe runs a command as `belay exec` would, since the code that it runs is the agent's.
func probe(ctx context.Context, options belay.Options, temp, line string) (code int, printed string, err error) {
	output, err := os.Create(filepath.Join(temp, "output"))
	if err != nil {
		return 0, "", err
	}
	defer output.Close()
	agent, err := belay.New(options)
	if err != nil {
		return 0, "", usage(err)
	}
	code, err = agent.Exec(ctx, []string{"sh", "-c", line}, nil, output, output)
	tail, n := make([]byte, 2000), 0
	if info, err := output.Stat(); err == nil {
		n, _ = output.ReadAt(tail, max(info.Size()-int64(len(tail)), 0)) // short at the end
	}
	return code, agent.Redact(string(tail[:n])), cmp.Or(err, forget(agent))
}
