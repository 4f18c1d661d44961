//go:build unix

package main

import "testing"

func TestARefusalTypedInWordsRefusesTheCall(t *testing.T) {
	term := newTerminal(t, 100, 40,
		running("rm first.txt"), running("rm second.txt"), running("rm third.txt"), saying("Over."))
	names := []string{"first.txt", "second.txt", "third.txt"}
	for _, name := range names {
		term.write(name, "kept\n")
	}
	term.start("")
	term.say("go")

	term.see("rm first.txt", "enter confirms")
	term.keys("-l", "no, keep that file")
	term.see("enter refuses with these words")
	term.keys("Enter")

	term.see("rm second.txt", "enter confirms")
	term.heard("no, keep that file")
	term.say("n\rthat one too")

	term.see("rm third.txt", "enter confirms")
	term.heard("that one too")
	term.say("1 more to keep")

	term.see("Over.")
	term.heard("1 more to keep")
	for _, name := range names {
		term.holds(name, "kept\n")
	}
}

func TestWordsAtAConfirmationChangeNothing(t *testing.T) {
	term := newTerminal(t, 100, 40, calling("write", "path", "new.txt", "content", "fresh\n"), saying("Over."))
	term.start("--allow Edit")
	term.say("go")
	term.see("Over.")
	term.say("/rewind 1")
	term.see("Rewind to before turn 1?", "enter confirms")
	term.say("wait, not turn 1")
	term.see("\n› wait, not turn 1")
	term.holds("new.txt", "fresh\n")
}

func TestApplyTakesOnlyAYesThatFollowsItsQuestion(t *testing.T) {
	term := newTerminal(t, 100, 40, calling("write", "path", "new.txt", "content", "fresh\n"), saying("Over."))
	term.launch("--dry-run --allow Edit -p go")
	term.see("Over.", "shell>")
	term.say("clear; belay apply --ask Edit; echo first $?\ry")
	term.see("Go ahead?")
	term.say("yes, but not yet")
	term.see("first 1")
	term.lacks("new.txt")
	term.say("clear; echo again $?; belay apply --ask Edit; echo second $?")
	term.see("again 0", "Go ahead?")
	term.say("y")
	term.see("second 0")
	term.holds("new.txt", "fresh\n")
}
