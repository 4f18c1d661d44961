package cassette

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// ErrDiverged matches every Divergence.
var ErrDiverged = errors.New("the run has left the recording")

// Divergence is the first place at which a run leaves a recording.
type Divergence struct {
	Turn int    `json:"turn"`
	What string `json:"differs"` // prompt, model, call, decision, result or length
	Was  string `json:"recorded"`
	Is   string `json:"now"`
}

// Unwrap lets errors.Is find ErrDiverged.
func (d *Divergence) Unwrap() error { return ErrDiverged }

func (d *Divergence) Error() string {
	// Show the two from just before where they part.
	at := 0
	for at < min(len(d.Was), len(d.Is)) && d.Was[at] == d.Is[at] {
		at++
	}
	show := func(text string) string {
		if at > 120 {
			text = "…" + strings.ToValidUTF8(text[at-40:], "")
		}
		return plain.Line(text, 300)
	}
	return fmt.Sprintf(
		"turn %d leaves the recording: the %s differs\n  recorded: %s\n  now:      %s",
		d.Turn,
		d.What,
		show(d.Was),
		show(d.Is),
	)
}

// Player is a model that says what a tape says, in the workspace Dir.
type Player struct {
	Tape *Tape
	Dir  string
	// Changed repeats a change of settings that the person made during a turn.
	Changed func(was, now *session.Settings) error

	mu       sync.Mutex
	settings *session.Settings
	turns    int
	steps    []*Step // what is left of the turn
	calls    []*Call // of the last reply, and not yet taken
}

// Here puts the workspace in place of the recorded one.
func (p *Player) Here(text string) string { return p.Tape.moved(text, p.Dir) }

func (t *Tape) moved(text, dir string) string {
	if len(t.Header.Dir) < 2 {
		return text
	}
	return strings.ReplaceAll(text, t.Header.Dir, dir)
}

// Begin starts the next turn, which must have this prompt.
func (p *Player) Begin(prompt string, redact func(string) string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns == len(p.Tape.Turns) {
		return &Divergence{p.turns + 1, "length", plain.Count(p.turns, "turn"), redact(prompt)}
	}
	turn := p.Tape.Turns[p.turns]
	if was := turn.Prompt.Text(); redact(was) != redact(prompt) && redact(p.Here(was)) != redact(prompt) {
		return &Divergence{turn.Number, "prompt", redact(was), redact(prompt)}
	}
	p.turns = p.turns + 1
	p.steps = turn.Steps
	p.settings = turn.Settings
	return nil
}

// Stream implements model.Provider.
func (p *Player) Stream(ctx context.Context, _ model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A hook or the person kept the turn going after these, and neither is here.
	for len(p.steps) > 1 && len(p.steps[0].Calls) == 0 {
		p.steps = p.steps[1:]
	}
	reply := model.Reply{Stop: model.StopEnd}
	if len(p.steps) == 0 {
		return reply, ctx.Err()
	}
	for _, block := range p.steps[0].Reply.Blocks {
		block.Args = p.Here(block.Args)
		reply.Message.Blocks = append(reply.Message.Blocks, block)
	}
	p.calls = slices.Clone(p.steps[0].Calls)
	p.steps = p.steps[1:]
	if len(p.calls) > 0 {
		reply.Stop = model.StopCalls
	}
	onDelta(model.Delta{Type: model.Text, Text: reply.Message.Text()})
	return reply, ctx.Err()
}

// Take returns the recording of one of the last reply's calls, or nil.
func (p *Player) Take(id string) *Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.calls, func(call *Call) bool { return call.ID == id })
	if i < 0 {
		return nil
	}
	call := p.calls[i]
	p.calls = slices.Delete(p.calls, i, i+1)
	return call
}

// Reach brings the settings to those under which a call was decided.
func (p *Player) Reach(call *Call) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.settings
	if call.settings == nil || call.settings == was {
		return nil
	}
	p.settings = call.settings
	return p.Changed(was, call.settings)
}

// Diverged describes a difference in the turn that is being played.
func (p *Player) Diverged(what, was, is string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := &Divergence{What: what, Was: was, Is: is}
	if p.turns > 0 {
		d.Turn = p.Tape.Turns[p.turns-1].Number
	}
	return d
}
