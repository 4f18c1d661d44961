package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

// loop stands in for Bubble Tea's, around a real agent. The test's goroutine is the loop.
type loop struct {
	*ui
	t        *testing.T
	messages chan tea.Msg
	printed  string
	model    *modeltest.Provider
}

func newLoop(t *testing.T, steps ...modeltest.Step) *loop {
	l := &loop{t: t, messages: make(chan tea.Msg), model: modeltest.NewProvider(modeltest.Script(steps...))}
	options := belay.Options{
		Dir: t.TempDir(), Home: t.TempDir(), Env: []string{"HOME=" + t.TempDir()}, Provider: l.model, Sandbox: "off",
	}
	l.ui = newUI(Config{
		Options: options, Dir: options.Dir, Home: store.At(options.Home),
		Settings: func() (*config.Settings, error) { return &config.Settings{}, nil },
	})
	l.send = func(msg tea.Msg) {
		select {
		case l.messages <- msg:
		case <-t.Context().Done():
		}
	}
	t.Cleanup(func() { l.session.Agent.Close() })
	l.handle(tea.WindowSizeMsg{Width: 100, Height: 40})
	l.untilIdle()
	return l
}

func (l *loop) handle(msg tea.Msg) {
	var commands tea.BatchMsg
	switch msg := msg.(type) {
	case tea.BatchMsg:
		commands = msg
	case flushMsg:
		l.flushing = false
		l.printed += ansi.Strip(l.takeFromOutbox(1<<20)) + "\n"
	default:
		_, command := l.Update(msg)
		commands = append(commands, command)
	}
	for _, command := range commands {
		if command != nil {
			go func() { l.send(command()) }()
		}
	}
}

func (l *loop) text() string { return l.printed + ansi.Strip(l.View().Content) }

func (l *loop) until(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.After(30 * time.Second); !holds(); {
		select {
		case msg := <-l.messages:
			l.handle(msg)
		case <-deadline:
			l.t.Fatalf("waited in vain for %s:\n%s", what, l.text())
		}
	}
}

func (l *loop) untilIdle() {
	l.t.Helper()
	l.until("the work to end", func() bool { return l.session != nil && !l.busy() && !l.flushing })
}

func (l *loop) see(text string) {
	l.t.Helper()
	l.until(text, func() bool { return strings.Contains(l.text(), text) })
}

// press types keys with no time between them.
func (l *loop) press(keys string) {
	for _, key := range keys {
		if code, named := namedKeys[key]; named {
			l.handle(tea.KeyPressMsg{Code: code})
		} else {
			l.handle(tea.KeyPressMsg{Code: key, Text: string(key)})
		}
	}
}

func (l *loop) modelHeard(text string) bool {
	return strings.Contains(fmt.Sprint(l.model.Requests()), text)
}

var (
	slowAnswer = modeltest.Step{Delay: time.Hour}
	writeFile  = modeltest.Step{Calls: []modeltest.Call{{Name: "write", Args: `{"path":"made","content":"x"}`}}}
)

func TestInterruptingPutsUnheardWordsBackInTheDraft(t *testing.T) {
	l := newLoop(t, slowAnswer)
	l.press("go⏎")
	l.until("the request", func() bool { return l.modelHeard("go") })
	l.press("and hurry⏎/compact now⏎")
	l.see("for the next step: and hurry")
	l.press("⎋")
	l.untilIdle()
	if draft := l.editor.Text(); draft != "and hurry\n/compact now" || strings.Contains(l.text(), "↳") {
		t.Fatalf("the draft is %q:\n%s", draft, l.text())
	}
}

func TestATurnThatFailsPutsUnheardWordsBackInTheDraft(t *testing.T) {
	l := newLoop(t, slowAnswer)
	l.press("go⏎")
	l.until("the request", func() bool { return l.modelHeard("go") })
	l.press("and hurry⏎")
	l.session.Agent.Cancel()
	l.untilIdle()
	if draft := l.editor.Text(); draft != "and hurry" {
		t.Fatalf("the draft is %q:\n%s", draft, l.text())
	}
}

func TestMessagesTakeEffectInTheOrderInWhichTheyWereSent(t *testing.T) {
	l := newLoop(t, writeFile, modeltest.Step{Text: "Over."})
	l.press("/mode plan⏎/clear⏎/auto⏎/auto⏎/mode acceptEdits⏎go⏎")
	l.see("Over.")
	if _, err := os.Stat(filepath.Join(l.Dir, "made")); err != nil || l.status.Mode != policy.AcceptEdits {
		t.Fatalf("%v, in %s mode:\n%s", err, l.status.Mode, l.text())
	}
}

func TestCommandsRunDuringATurnUnlessTheyNeedItToEnd(t *testing.T) {
	l := newLoop(t, slowAnswer)
	l.press("go⏎")
	l.until("the request", func() bool { return l.modelHeard("go") })
	l.press("/clear⏎/mode plan⏎/cost⏎and hurry⏎")
	l.see("for the next step: and hurry")
	l.see("when this ends: /clear")
	if l.status.Mode != policy.Plan {
		t.Fatalf("the mode is %s:\n%s", l.status.Mode, l.text())
	}
}

func TestAPickedChoiceRunsItsCommand(t *testing.T) {
	l := newLoop(t)
	l.press("/settings⏎")
	l.see("Settings of this session")
	l.press("2")
	l.see("Permission mode")
	l.press("↓↓↓⏎")
	l.untilIdle()
	if l.status.Mode != policy.Plan || len(l.history.Entries) != 1 {
		t.Fatalf("%s mode, with the history %q", l.status.Mode, l.history.Entries)
	}
}

func TestAnUnknownCommandStaysInTheDraft(t *testing.T) {
	l := newLoop(t)
	l.press("/rewnd 2⏎")
	l.see("There is no command /rewnd")
	if l.editor.Text() != "/rewnd 2" || l.busy() {
		t.Fatalf("the draft is %q", l.editor.Text())
	}
}
