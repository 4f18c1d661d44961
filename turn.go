package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

const (
	maxPrompt = 8 << 20
	// maxContinuations is how often runEnd hooks may send the model back to work in one turn.
	maxContinuations = 3
)

// Result is how a turn ended. [Agent.Status] has what the session has cost.
type Result struct {
	// Text is the model's last answer.
	Text string
	// Stop says why that answer ended; it is empty if the turn failed first.
	Stop model.Stop
	// Denials are the turn's denied calls.
	Denials []session.Call
}

// Prompt runs one turn: the model works on text until it has an answer. A text
// that starts with /NAME runs the skill or MCP prompt of that name.
//
// A denied call is no error. A cancelled turn returns the context's error, and
// one that met a limit an error that wraps [ErrLimit]. After any error the
// session is whole and can go on.
func (a *Agent) Prompt(ctx context.Context, text string, images ...model.Picture) (Result, error) {
	switch {
	case strings.TrimSpace(text) == "" && len(images) == 0:
		return Result{}, errors.New("the prompt is empty")
	case len(text) > maxPrompt:
		return Result{}, fmt.Errorf("the prompt is over %d MiB; put it in a file and name the file", maxPrompt>>20)
	}
	ctx, leave, err := a.enter(ctx, true)
	if err != nil {
		return Result{}, err
	}
	defer leave()
	denials := a.watchDenials()
	reply, err := a.turn(ctx, strings.ToValidUTF8(text, "\uFFFD"), images)
	if errors.Is(err, gate.ErrHookStop) {
		err = nil
	}
	if unrecorded := cmp.Or(a.gate.Flush(), a.log.Sync(), a.recordCassette()); err == nil {
		err = unrecorded
	}
	return Result{Text: a.Redact(reply.Message.Text()), Stop: reply.Stop, Denials: denials()}, err
}

func (a *Agent) watchDenials() (stop func() []session.Call) {
	var denials []session.Call
	denied := map[int]session.Call{}
	unsubscribe := a.Subscribe(func(event Event) {
		switch entry, _ := event.(EntryEvent); {
		case entry.Type == session.TypeCall && entry.Call.Decision == "deny":
			denied[entry.Call.Number] = *entry.Call
		case entry.Type == session.TypeResult && entry.Result.Status == session.StatusDenied:
			denials = append(denials, denied[entry.Result.Call])
		}
	})
	return func() []session.Call {
		a.events.flush()
		unsubscribe()
		a.events.flush()
		return denials
	}
}

func (a *Agent) turn(ctx context.Context, text string, images []model.Picture) (model.Reply, error) {
	if err := a.followModel(); err != nil {
		return model.Reply{}, err
	}
	if a.player != nil {
		if err := a.player.Begin(text, a.Redact); err != nil {
			return model.Reply{}, err
		}
	}
	a.ledger.NewTurn()
	if err := a.open(ctx, text, images); err != nil {
		return model.Reply{}, err
	}
	steps := a.settings.MaxSteps
	for continued := 0; ; {
		reply, err := a.work(ctx, &steps)
		if err != nil {
			return reply, err
		}
		if err := a.remark(reply); err != nil {
			return reply, err
		}
		outcome, err := a.gate.RunHooks(ctx, hook.Input{Event: hook.RunEnd, Continued: continued > 0, LastMessage: reply.Message.Text()})
		if err != nil || outcome.Stop {
			return reply, err
		}
		if outcome.Feedback != "" && continued == maxContinuations {
			return reply, a.gate.Notice(fmt.Sprintf("A hook still objects after %d more rounds, and the turn ends here: %s", continued, outcome.Feedback))
		}
		if outcome.Feedback != "" {
			continued++
			a.tell(loop.Note("A hook says that the work is not finished: " + outcome.Feedback))
		} else if a.closeSteering() {
			return reply, nil
		}
	}
}

// open puts the prompt, and all that must come before it, into the conversation.
func (a *Agent) open(ctx context.Context, text string, images []model.Picture) error {
	a.mu.Lock()
	a.steerable = true
	a.mu.Unlock()
	if err := a.instruct(); err != nil {
		return err
	}
	if !a.started {
		a.started = true
		outcome, err := a.gate.RunHooks(ctx, hook.Input{Event: hook.SessionStart, Resumed: a.resumed})
		if err != nil {
			return err
		}
		if said := strings.TrimSpace(outcome.Context + "\n" + outcome.Feedback); said != "" {
			a.tell(loop.Note("A hook adds: " + said))
		}
		a.awaitServers(ctx)
	}
	if err := a.deliver(false); err != nil {
		return err
	}
	prompt := model.Message{Role: model.User}
	if strings.TrimSpace(text) != "" {
		prompt = loop.UserText(text)
	}
	if len(images) > 0 {
		prompt.Blocks = append(prompt.Blocks, model.Block{Type: model.Image, Images: images})
	}
	if err := a.main.Add(session.Entry{Type: session.TypePrompt, Body: session.Body{Message: &prompt}}); err != nil {
		return err
	}
	a.heard(text)
	return a.runCommand(ctx, text)
}

// work runs the loop, again from the fork each time that a speculative edit is refused.
func (a *Agent) work(ctx context.Context, steps *int) (reply model.Reply, err error) {
	for {
		abandoned, err := a.caller.Speculate(ctx, func(ctx context.Context) (err error) {
			reply, err = a.main.Run(ctx, steps)
			return err
		})
		if abandoned == nil {
			return reply, err
		}
		if err := errors.Join(err, a.afterFork(abandoned)); err != nil {
			return model.Reply{}, err
		}
	}
}

// remark tells the person when an answer is not all that it seems.
func (a *Agent) remark(reply model.Reply) error {
	switch {
	case reply.Stop == model.StopLength:
		return a.gate.Notice("The answer was cut at the model's output limit. Ask it to go on, or raise max_output_tokens.")
	case reply.Stop == model.StopRefusal:
		return a.gate.Notice("The model refused to answer.")
	case strings.TrimSpace(reply.Message.Text()) == "":
		return a.gate.Notice("The model ended the turn without an answer.")
	}
	return nil
}

// Steer gives the model more words of the user's at its next step. It reports
// false if no turn is running to take them.
func (a *Agent) Steer(text string) bool {
	if strings.TrimSpace(text) == "" || len(text) > maxPrompt {
		return false
	}
	message := loop.UserText(strings.ToValidUTF8(text, "\uFFFD"))
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.steerable {
		a.inbox = append(a.inbox, session.Entry{Type: session.TypeContext, Body: session.Body{Message: &message, Steering: true}})
	}
	return a.steerable
}

// closeSteering ends the turn's steering, unless words are waiting.
func (a *Agent) closeSteering() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, entry := range a.inbox {
		if entry.Steering {
			return false
		}
	}
	a.steerable = false
	return true
}

// tell leaves a message for the model's next step.
func (a *Agent) tell(message model.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox = append(a.inbox, session.Entry{Type: session.TypeContext, Body: session.Body{Message: &message}})
}

// deliver moves the inbox into the conversation. Before the prompt is in, words that steer it wait.
func (a *Agent) deliver(prompted bool) error {
	a.mu.Lock()
	inbox, mode := a.inbox, a.mode
	a.inbox = nil
	a.mu.Unlock()
	if note := modeNote(a.toldMode, mode); note != "" {
		message := loop.Note(note)
		inbox = append(inbox, session.Entry{Type: session.TypeContext, Body: session.Body{Message: &message}})
	}
	a.toldMode = mode
	for _, entry := range inbox {
		if entry.Steering && !prompted {
			a.Steer(entry.Message.Text())
			continue
		}
		if err := a.main.Add(entry); err != nil {
			return err
		}
		if entry.Steering {
			a.heard(entry.Message.Text())
		}
	}
	return nil
}

func modeNote(told, mode policy.Mode) string {
	switch {
	case told == mode:
		return ""
	case mode == policy.Plan:
		return "Plan mode is on. Read and search, change nothing, then put your plan to the user with the plan tool."
	case mode == policy.ReadOnly:
		return "Read-only mode is on. You can read and search, but not write, run commands or reach the network."
	case told == policy.Plan, told == policy.ReadOnly:
		return "You may make changes again."
	}
	return ""
}

func (a *Agent) beforeStep(context.Context) error {
	if err := cmp.Or(a.followModel(), a.reportServers(), a.deliver(true)); err != nil {
		return err
	}
	return a.log.SyncSoon()
}
