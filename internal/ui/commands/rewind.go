package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// rewind, without a turn or a call, offers them in the terminal and takes the last turn in an editor.
func rewind(in Invocation) error {
	target, options, err := parseRewind(in.Args)
	if err != nil {
		return err
	}
	if target.Turn == 0 && target.Call == 0 && in.Terminal != nil {
		return withHistory(in, func(h *history.History) error {
			offerRewindPoints(in, h.Turns)
			return nil
		})
	}
	question := fmt.Sprintf("Rewind to before turn %d?", target.Turn)
	if target.Call > 0 {
		question = fmt.Sprintf("Rewind to before call %d?", target.Call)
	}
	return restore(in, question, options, rewindActions(in.Agent, target))
}

func parseRewind(args string) (target belay.RewindOptions, options belay.RestoreOptions, err error) {
	flags := restoreFlags(&options)
	flags.IntVar(&target.Call, "call", 0, "")
	flags.BoolVar(&target.FilesOnly, "files-only", false, "")
	flags.BoolVar(&target.ConversationOnly, "conversation-only", false, "")
	if flags.Parse(strings.Fields(args)) != nil || flags.NArg() > 1 {
		return target, options, errUsage
	}
	if flags.NArg() == 1 {
		target.Turn, err = parseNumber(flags.Arg(0))
	}
	badCall := flags.Changed("call") && (target.Call < 1 || target.Turn != 0)
	bothHalves := target.FilesOnly && target.ConversationOnly
	if badCall || bothHalves {
		err = errUsage
	}
	return target, options, err
}

// rewindActions returns the ways to rewind that the flags leave open.
func rewindActions(agent *belay.Agent, target belay.RewindOptions) []restoreAction {
	action := func(label string, half belay.RewindOptions) restoreAction {
		run := func(ctx context.Context, options belay.RestoreOptions) (belay.Restored, error) {
			return agent.Rewind(ctx, belay.RewindOptions{
				Turn: target.Turn, Call: target.Call, Preview: options.Preview, Force: options.Force,
				FilesOnly: half.FilesOnly, ConversationOnly: half.ConversationOnly,
			})
		}
		return restoreAction{label: label, run: run, keepsFiles: half.ConversationOnly}
	}
	both := action("Rewind the files and the conversation", belay.RewindOptions{})
	files := action("Rewind the files only", belay.RewindOptions{FilesOnly: true})
	conversation := action("Rewind the conversation only", belay.RewindOptions{ConversationOnly: true})
	switch {
	case target.FilesOnly:
		return []restoreAction{files}
	case target.ConversationOnly:
		return []restoreAction{conversation}
	}
	return []restoreAction{both, files, conversation}
}

// offerRewindPoints offers the turns, and the person's own commands that changed something, the latest first.
func offerRewindPoints(in Invocation, turns []*history.Turn) {
	menu := Menu{Title: "Rewind to before what?", Searchable: true}
	var since []*history.Changes // from the point at hand to the end
	offer := func(label, target string, at time.Time, own []*history.Changes) {
		takenBack := since
		menu.Choices = append(menu.Choices, Choice{
			Label:     label,
			Hint:      at.Local().Format("15:04") + " · " + plain.Count(len(history.Touched(own)), "file"),
			Line:      "/rewind " + target + " " + in.Args,
			TakesBack: func() []session.Touch { return history.Touched(takenBack) },
		})
	}
	for _, turn := range slices.Backward(turns) {
		if !turn.Current {
			continue
		}
		ofLaterTurns := len(since)
		for _, call := range slices.Backward(turn.Calls) {
			if !call.Current || len(call.Changes) == 0 {
				continue
			}
			since = slices.Concat(call.Changes, since)
			if byThePerson := call.ID == ""; byThePerson {
				offer("!  "+call.Subject, fmt.Sprint("--call ", call.Number), call.Time, call.Changes)
			}
		}
		if turn.Number > 0 {
			number := fmt.Sprint(turn.Number)
			offer(number+"  "+turn.Prompt, number, turn.Time, since[:len(since)-ofLaterTurns])
		}
	}
	if len(menu.Choices) == 0 {
		in.Say("There is nothing to rewind.")
		return
	}
	in.Terminal.Offer(menu)
}
