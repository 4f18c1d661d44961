//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/model/modeltest"
)

const pricedModel = "[models.\"openai-compatible/fake\"]\ninput_price = 1.0\noutput_price = 1.0\n"

func needSandbox(t *testing.T) {
	t.Helper()
	confined, err := condition("sandbox")
	if err != nil {
		t.Fatal(err)
	}
	if !confined {
		t.Skip("needs a sandbox")
	}
}

func TestClearKeepsTheControlsThatAResumedSessionBroughtAlong(t *testing.T) {
	needSandbox(t)
	term := newTerminal(t, 120, 40, saying("First."), running("touch escaped"), saying("Second."))
	term.write("../home/.belay/config.toml", pricedModel)
	term.start("--sandbox read-only --max-cost 5")
	term.say("go")
	term.see("First.")
	term.quit()

	term.launch("-c --allow Bash")
	term.see("Resumed ")
	term.say("/clear")
	term.see("This is a new session.")
	term.say("again")
	term.see("Second.", "sandbox read-only", "of $5.00")
	term.lacks("escaped")
}

func TestANewThreadInAnEditorIsNoLooserThanTheOneBeforeIt(t *testing.T) {
	needSandbox(t)
	t.Parallel()
	s := newScratch(t)
	s.write("../home/.belay/config.toml", pricedModel)
	flags := s.modelFlags(modeltest.NewHandler(modeltest.Script(
		saying("First."), running("touch escaped"), saying("Second."))), "--allow", "Bash")
	first, _ := s.editorOn(append(flags, "--sandbox", "read-only", "--max-cost", "5")...)
	id := first.open()
	first.say(id, "go")
	s.check(first.request("session/close", acp.CloseSessionRequest{SessionId: id},
		"CloseSessionResponse", new(acp.CloseSessionResponse)))

	e, _ := s.editorOn(flags...)
	s.check(e.load(id, s.dir))
	next := e.open()
	s.mentions(e.say(next, "again"), "cost ceiling of the one before it", "Second.")
	s.mentions(e.say(next, "/status"), "$5", "read-only")
	if s.exists("escaped") {
		t.Error("the new thread's command wrote to the workspace")
	}
}

func TestSteeringThatWasInterruptedReturnsToTheDraft(t *testing.T) {
	term := newTerminal(t, 100, 40, modeltest.Step{Delay: time.Hour}, saying("Over."))
	term.start("")
	term.say("go")
	term.until("the request", func() bool { return len(term.model.Requests()) == 1 })
	term.say("delete the tests")
	term.see("for the next step: delete the tests")
	term.keys("Escape")
	term.see("Interrupted.", "› delete the tests")
	term.keys("C-u")
	term.say("something else")
	term.see("Over.")
	if sent := fmt.Sprint(term.model.Requests()); strings.Contains(sent, "delete the tests") {
		t.Fatalf("the model heard the words that were taken back: %s", sent)
	}
}
