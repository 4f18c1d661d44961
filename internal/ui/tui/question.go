package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/toolview"
	"github.com/belay/belay/internal/ui/tui/markdown"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/policy"
)

// maxRulesShown keeps rules that are too long to show whole from being offered.
const maxRulesShown = 300

// approve puts a request on the screen. It runs on the agent's goroutine.
func (u *ui) approve(ctx context.Context, request belay.Request) (belay.Answer, error) {
	answers := make(chan belay.Answer, 1)
	u.post(func() {
		u.transcript.releaseEditsWithoutChanges()
		u.showMenu(question{u, request, answers}.menu())
		u.ringIfAway()
	})
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		u.post(func() {
			if u.menu != nil && u.menu.kind == questionMenu && u.menu.call == request.Call {
				u.closeMenu()
			}
		})
		return belay.Answer{}, ctx.Err()
	}
}

// question lays out a request for approval, and its choices.
type question struct {
	ui *ui
	belay.Request
	answers chan<- belay.Answer
}

func (q question) isEdit() bool { return toolview.Of(q.Tool).Kind == toolview.Edit }

func (q question) isCommand() bool { return toolview.Of(q.Tool).Kind == toolview.Command }

func (q question) menu() *menu {
	m := &menu{kind: questionMenu, call: q.Call, cancel: q.ui.interrupt, body: q.body}
	no := choice{
		label:        "No, and say what to do instead",
		withFeedback: func(feedback string) { q.answers <- belay.Answer{Feedback: feedback} },
	}
	switch q.Kind {
	case belay.RequestPlan:
		m.title = "Carry out this plan?"
		m.choices = append([]choice{q.yes("Yes", nil), q.yesToAllEdits()}, q.yesToEverything()...)
		no.label = "No, keep planning, and say what to change"
	case belay.RequestEscalate:
		m.title = "Run outside sandbox?"
		m.facts = q.facts()
		m.choices = []choice{q.yes("Yes, this once", nil)}
		m.selected = len(m.choices)
	default:
		m.title = q.title()
		m.facts = q.facts()
		m.choices = q.waysToAllow()
	}
	m.no = len(m.choices)
	m.choices = append(m.choices, no)
	if agent, _, _ := strings.Cut(q.Agent, "#"); agent != "" {
		m.title += " (asked by the sub-agent " + q.ui.transcript.line(agent) + ")"
	}
	return m
}

func (q question) title() string {
	switch {
	case q.isCommand():
		return "Run this command?"
	case q.isEdit() && strings.HasPrefix(q.Detail, "--- /dev/null"):
		return "Create this file?"
	case q.isEdit():
		return "Make this edit?"
	}
	return "Allow " + q.ui.transcript.line(q.Tool) + "?"
}

func (q question) body(width int) (lines []string) {
	t := q.ui.transcript
	switch {
	case q.Kind == belay.RequestPlan:
		for _, line := range markdown.Render(t.clean(q.Detail), width-4) {
			lines = append(lines, style.Break(line, width-4)...)
		}
		return gutter(lines)
	case q.isCommand(): // not highlighted: a lexer that took code for a comment would play it down
		return gutter(style.Break(style.Cyan.Of(t.exact(q.Subject)), width-4))
	case q.Subject != "":
		lines = style.Hang("  ", "  ", style.Break(style.Cyan.Of(t.exactLine(q.Subject)), width-2))
	}
	switch {
	case q.isEdit() && strings.HasPrefix(q.Detail, "--- "):
		return append(lines, style.Diff(t.clean(q.Detail), width)...)
	case q.Detail != "":
		return append(lines, gutter(style.Break(t.clean(q.Detail), width-4))...)
	}
	return lines
}

func (q question) facts() (facts []fact) {
	add := func(label string, colour style.Style, text string) {
		text = strings.ReplaceAll(plain.Ends(q.ui.transcript.exactLine(text), 400), "\n", " ")
		facts = append(facts, fact{style.Pad(label, 10), colour.Of(text)})
	}
	add("Why", style.Style{}, q.Description)
	uncovered := strings.Join(q.Uncovered, "; ")
	if alreadySaid := strings.Contains(q.Description, uncovered); !alreadySaid && q.Kind == belay.RequestCall {
		add("Uncovered", style.Style{}, uncovered)
	}
	if q.Taint != "" {
		add("Tainted", style.Red, q.Taint)
	}
	if q.Sandbox == belay.SandboxOff {
		add("Sandbox", style.Red, "none: it can reach all that you can")
	} else if q.Sandbox != "" {
		add("Sandbox", style.Style{}, q.Sandbox)
	}
	if q.Undoable {
		add("Undo", style.Style{}, "/rewind takes back what it changes in the workspace")
	} else {
		add("Undo", style.Red, "it may have effects that /rewind cannot take back")
	}
	return facts
}

// yes allows the call, once prepare, if there is one, has worked. Otherwise it asks again.
func (q question) yes(label string, prepare func() error, remember ...policy.Rule) choice {
	return choice{label: label, do: func() {
		if prepare != nil {
			if err := prepare(); err != nil {
				q.ui.transcript.fail(err)
				q.ui.showMenu(q.menu())
				return
			}
		}
		q.answers <- belay.Answer{Allow: true, Remember: remember}
	}}
}

func (q question) yesInMode(label string, mode policy.Mode) choice {
	return q.yes(label, func() error { return q.ui.setMode(mode) })
}

func (q question) yesToAllEdits() choice {
	return q.yesInMode("Yes, and allow all edits this session", policy.AcceptEdits)
}

// yesToEverything offers always-approve mode, where it can be switched to.
func (q question) yesToEverything() []choice {
	if status := q.ui.status; status.BypassLocked || status.Mode == policy.Bypass {
		return nil
	}
	return []choice{q.yesInMode("Yes, and switch to always-approve mode", policy.Bypass)}
}

func (q question) waysToAllow() []choice {
	status := q.ui.status
	var names []string
	for _, rule := range q.Suggest {
		names = append(names, q.ui.transcript.exactLine(rule.String()))
	}
	rules := strings.Join(names, ", ")
	offerRules := rules != "" && len(rules) <= maxRulesShown

	choices := []choice{q.yes("Yes", nil)}
	if q.isEdit() && status.Mode == policy.Default {
		choices = append(choices, q.yesToAllEdits())
	} else if offerRules {
		choices = append(choices, q.yes("Yes, and allow "+rules+" this session", nil, q.rulesFor(policy.Session)...))
	}
	if offerRules {
		choices = append(choices,
			q.yes("Yes, and always allow "+rules, nil, q.rulesFor(policy.Project)...),
			q.yes("Yes, and write the same to .belay/config.toml", q.writeRules, q.rulesFor(policy.Session)...))
	}
	if q.isCommand() && q.Sandbox != belay.SandboxOff && !status.AutoAllow {
		autoAllow := func() error { return q.ui.session.Agent.SetAutoAllow(true) }
		choices = append(choices, q.yes("Yes, and stop asking about sandboxed commands", autoAllow))
	}
	return append(choices, q.yesToEverything()...)
}

// rulesFor returns the suggested rules with a scope.
func (q question) rulesFor(scope policy.Scope) []policy.Rule {
	rules := slices.Clone(q.Suggest)
	for i := range rules {
		rules[i].Scope = scope
	}
	return rules
}

func (q question) writeRules() error {
	for _, rule := range q.Suggest {
		if _, err := config.AppendProjectRule(q.ui.Home.Dir, config.ProjectRoot(q.ui.Dir), rule); err != nil {
			return err
		}
	}
	return nil
}
