// Package tui is Belay's terminal interface. What is finished goes into the
// terminal's own scrollback once; only the few lines below it are redrawn.
package tui

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/ui/tui/editor"
	"github.com/belay/belay/policy"
)

// Config is what the interface starts with.
type Config struct {
	Options belay.Options
	// Prompt, if any, is sent at once.
	Prompt string
	Home   *store.Home
	// Dir is the launch directory, with links resolved.
	Dir string
	// Settings reads the settings as they are now.
	Settings func() (*config.Settings, error)
}

// StartError says why no session could be opened. Nothing ran.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// Run runs the interface on the process's terminal until the person leaves or ctx ends.
func Run(ctx context.Context, cfg Config) error {
	u := &ui{Config: cfg}
	u.screen = screen{width: 80, height: 24, colourless: os.Getenv("NO_COLOR") != ""}
	u.transcript = newTranscript(&u.screen, cfg.Home.Blobs)
	program := tea.NewProgram(u, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(120), tea.WithFilter(u.screen.filter),
		tea.WithColorProfile(colorprofile.ANSI)) // it is all that is used, and detection may run a program
	u.send = program.Send
	u.after = u.startTimer
	u.Options.Speculate, u.Options.Approve = true, u.approve
	dismiss := guardTerminal()
	_, err := program.Run()
	dismiss()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if u.agent != nil {
		err = errors.Join(err, u.agent.Close())
		u.farewell()
	}
	return cmp.Or(u.failure, err)
}

// ui is the state of the interface. Only Bubble Tea's loop touches it; work
// elsewhere hands its outcome back as a step.
type ui struct {
	Config
	screen
	send func(tea.Msg)
	// after runs a step later.
	after func(time.Duration, step)

	agent      *belay.Agent
	status     belay.Status
	skills     []belay.Command
	transcript *transcript
	// firstProvider is the one that Options.BaseURL was given for.
	firstProvider string

	editor        editor.Editor
	history       *editor.History
	completion    completion
	menu          *menu
	lastKeptDraft string // the draft that Tab set aside at the last question
	hint          string // shown in the footer until the next key
	armedToLeave  bool
	lastKey       string
	lastKeyAt     time.Time

	work     work
	later    []message   // waiting for the work to end
	leftMode policy.Mode // what Ctrl+O goes back to
	started  bool
	leaving  bool
	failure  error
	commands []tea.Cmd
}

// A step is run by the loop.
type step func()

func (u *ui) Init() tea.Cmd { return nil }

func (u *ui) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if u.width, u.height = msg.Width, msg.Height; !u.started {
			u.started = true
			u.start()
		}
	case tea.KeyPressMsg:
		u.armedToLeave, u.hint = u.hint == leaveHint, ""
		u.key(msg)
		u.lastKey, u.lastKeyAt = msg.String(), time.Now()
	case tea.PasteMsg:
		u.paste(msg.Content)
	case belay.Event:
		u.observe(msg)
	case step:
		msg()
	}
	u.sendWaiting()
	u.fitMenu()
	u.do(u.flush())
	if u.leaving && len(u.outbox) == 0 {
		u.do(tea.Quit)
	}
	commands := u.commands
	u.commands = nil
	return u, tea.Batch(commands...)
}

func (u *ui) do(command tea.Cmd) { u.commands = append(u.commands, command) }

// aside runs something slow off the loop, and then the step that it returns.
func (u *ui) aside(slow func() step) { u.do(func() tea.Msg { return slow() }) }

func (u *ui) startTimer(wait time.Duration, s step) {
	u.do(tea.Tick(wait, func(time.Time) tea.Msg { return s }))
}

func (u *ui) observe(event belay.Event) {
	u.transcript.observe(event)
	if _, ok := event.(belay.EntryEvent); ok && u.agent != nil {
		u.status = u.agent.Status()
	}
}

// work is what is running: a turn, the person's commands, a rewind.
type work struct {
	count   int
	label   string
	turn    bool
	since   time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	ticking bool
}

const tickEvery = 40 * time.Millisecond

func (u *ui) busy() bool { return u.work.count > 0 }

// begin runs something that Esc can interrupt.
func (u *ui) begin(label string, run func(context.Context) step) {
	w := &u.work
	if !u.busy() {
		w.label, w.since = label, time.Now()
		w.ctx, w.cancel = context.WithCancel(context.Background())
	}
	if w.count++; !w.ticking {
		u.tick()
	}
	ctx := w.ctx
	u.aside(func() step {
		then := run(ctx)
		return func() {
			if w.count--; w.count == 0 {
				w.cancel()
			}
			if u.agent != nil {
				u.status = u.agent.Status()
			}
			then()
		}
	})
}

func (u *ui) tick() {
	if u.work.ticking = u.busy(); u.work.ticking {
		u.transcript.advance()
		u.after(tickEvery, u.tick)
	}
}

// interrupt stops the work, and gives what was waiting for it back to the editor.
func (u *ui) interrupt() {
	if !u.busy() {
		return
	}
	u.work.cancel()
	u.work.label = "Stopping"
	for _, waiting := range u.later {
		u.editor.AppendLine(waiting.text)
	}
	u.later = nil
}

func (u *ui) leave() {
	u.interrupt()
	u.transcript.endTurn()
	u.leaving = true
}

// ring calls back a person who has been away from the keys.
func (u *ui) ring() {
	const away = 20 * time.Second
	if time.Since(u.work.since) > away && time.Since(u.lastKeyAt) > away {
		u.do(tea.Raw("\a"))
	}
}
