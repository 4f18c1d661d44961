package tui

import (
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"github.com/belay/belay"
	"github.com/belay/belay/policy"
)

// typist works an interface that has no terminal, by a clock of its own.
type typist struct {
	*ui
	now     time.Duration
	timers  []timer
	answers chan belay.Answer
}

type timer struct {
	due  time.Duration
	step step
}

func newTypist() *typist {
	p := &typist{ui: &ui{started: true}, answers: make(chan belay.Answer, 1)}
	p.screen = screen{width: 100, height: 40}
	p.transcript = newTranscript(&p.screen, nil)
	p.after = func(wait time.Duration, s step) { p.timers = append(p.timers, timer{p.now + wait, s}) }
	return p
}

func (p *typist) ask(kind belay.RequestKind) {
	request := belay.Request{Kind: kind, Call: 1, Tool: "bash", Subject: "rm keep.txt"}
	request.Suggest = []policy.Rule{{Tool: "Bash", Specifier: "rm keep.txt", Action: policy.Allow}}
	p.showMenu(question{p.ui, request, p.answers}.menu())
}

func (p *typist) wait(d time.Duration) {
	p.now += d
	for {
		i := slices.IndexFunc(p.timers, func(t timer) bool { return t.due <= p.now })
		if i < 0 {
			return
		}
		due := p.timers[i]
		p.timers = slices.Delete(p.timers, i, i+1)
		due.step()
	}
}

var namedKeys = map[rune]rune{
	'⏎': tea.KeyEnter, '⇥': tea.KeyTab, '⌫': tea.KeyBackspace, '↑': tea.KeyUp, '↓': tea.KeyDown, '⎋': tea.KeyEscape,
}

// press types keys with a gap after each. An ellipsis is a long pause.
func (p *typist) press(keys string, gap time.Duration) {
	for _, key := range keys {
		if code, named := namedKeys[key]; named {
			p.key(tea.KeyPressMsg{Code: code})
		} else if key == '…' {
			p.wait(time.Minute)
		} else {
			p.key(tea.KeyPressMsg{Code: key, Text: string(key)})
		}
		p.wait(gap)
	}
}

// outcome is "allowed", "refused: FEEDBACK" or "open".
func (p *typist) outcome() string {
	select {
	case answer := <-p.answers:
		if answer.Allow {
			return "allowed"
		}
		return "refused: " + answer.Feedback
	default:
		return "open"
	}
}

func TestWhatKeysAtAQuestionAnswer(t *testing.T) {
	for _, c := range []struct{ before, keys, want, draft string }{
		{keys: "…⏎", want: "allowed"},
		{keys: "…y⏎", want: "allowed"},
		{keys: "…YES ⏎", want: "allowed"},
		{keys: "…1⏎", want: "allowed"},
		{keys: "…1…", want: "allowed"},
		{keys: "…no, keep that file…⏎", want: "refused: no, keep that file"},
		{keys: "no, keep that file…⏎", want: "refused: no, keep that file"},
		{keys: "…n⏎use git mv⏎", want: "refused: use git mv"},
		{keys: "n⏎use git mv…⏎", want: "refused: use git mv"},
		{keys: "…yes, but not that one⏎", want: "refused: yes, but not that one"},
		{keys: "…y…ou must not⏎", want: "refused: you must not"},
		{keys: "…2 of them are mine⏎", want: "refused: 2 of them are mine"},
		{keys: "…keep …1…⏎", want: "refused: keep 1"},
		{keys: "…stop↑↑↑↑⏎", want: "refused: stop"},
		{keys: "…no⌫⌫⏎⏎", want: "refused: "},
		{keys: "…1⌫…⏎⏎", want: "refused: "},
		{keys: "…/diff⏎…", want: "open", draft: "/diff"},
		{keys: "…see @pla⇥⏎⏎", want: "refused: ", draft: "see @pla"},
		{keys: "…and then⇥y⏎", want: "allowed", draft: "and then"},
		{keys: "…n⏎half a thought⎋⎋", want: "open", draft: "half a thought"},
		{before: "do not delete it", keys: "…⏎", want: "refused: do not delete it"},
		{before: "do not del", keys: "ete it⏎", want: "open", draft: "do not delete it"},
		{before: "keep ", keys: "…1…", want: "open", draft: "keep 1"},
	} {
		for _, gap := range []time.Duration{0, 150 * time.Millisecond, time.Second} {
			p := newTypist()
			p.editor.Set(c.before)
			p.ask(belay.RequestCall)
			p.press(c.keys, gap)
			if got := p.outcome(); got != c.want || p.editor.Text() != c.draft {
				t.Errorf("%q, then %q %v apart: %q with the draft %q, want %q with %q",
					c.before, c.keys, gap, got, p.editor.Text(), c.want, c.draft)
			}
		}
	}
}

func TestKeysTypedAheadApproveNothing(t *testing.T) {
	for _, keys := range []string{"⏎⏎⏎…", "1…", "y⏎…", "1⏎…", "↓⏎…"} {
		p := newTypist()
		p.ask(belay.RequestCall)
		p.press(keys, 100*time.Millisecond)
		if got := p.outcome(); got != "open" {
			t.Errorf("%q: %s", keys, got)
		}
	}
}

func TestNoSentenceApprovesAnyQuestion(t *testing.T) {
	kinds := []belay.RequestKind{belay.RequestCall, belay.RequestPlan, belay.RequestEscalate}
	rapid.Check(t, func(t *rapid.T) {
		p := newTypist()
		sentence := rapid.StringMatching(`[yna12 ]{1,3}[kx,][yesno12 ↑↓]{0,6}`).Draw(t, "sentence")
		p.ask(rapid.SampledFrom(kinds).Draw(t, "kind"))
		p.wait(time.Duration(rapid.IntRange(0, 2000).Draw(t, "before")) * time.Millisecond)
		p.press(sentence, time.Duration(rapid.IntRange(0, 1100).Draw(t, "gap"))*time.Millisecond)
		p.press("…⏎", 0)
		if got := p.outcome(); !strings.HasPrefix(got, "refused") {
			t.Fatalf("the question is %s", got)
		}
	})
}

func TestAPasteIsNeverAYes(t *testing.T) {
	for _, text := range []string{"y", "yes\n", "1", strings.Repeat("a line\n", 20)} {
		p := newTypist()
		p.ask(belay.RequestCall)
		p.press("…", 0)
		p.paste(text)
		p.press("…⏎", 0)
		if got := p.outcome(); got != "refused: "+strings.TrimSpace(text) {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestADraftThatWasSetAsideDoesNotRefuseTheNextQuestion(t *testing.T) {
	p := newTypist()
	p.ask(belay.RequestCall)
	p.press("…and then⇥1⏎", 0)
	first := p.outcome()
	p.ask(belay.RequestCall)
	p.press("…⏎", 0)
	if second := p.outcome(); first != "allowed" || second != "allowed" || p.editor.Text() != "and then" {
		t.Fatalf("%s, then %s, with the draft %q", first, second, p.editor.Text())
	}
}

func TestWordsAtAMenuThatTakesNoFeedbackChooseNothingAndStayTheDraft(t *testing.T) {
	for kind, keys := range map[menuKind]string{questionMenu: "…not 1…⏎", pickerMenu: "not 1"} {
		p := newTypist()
		p.showMenu(&menu{kind: kind, no: 1, choices: []choice{
			{label: "Rewind", do: func() { t.Errorf("%q chose it", keys) }},
			{label: "Cancel", do: func() {}},
		}})
		p.press(keys, 0)
		if p.menu != nil || p.editor.Text() != "not 1" {
			t.Errorf("%q left the menu open, or the draft %q", keys, p.editor.Text())
		}
	}
}
