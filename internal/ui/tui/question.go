package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/tui/markdown"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/policy"
)

// approve puts a request on the screen. It runs on the agent's goroutine.
func (u *ui) approve(ctx context.Context, request belay.Request) (belay.Answer, error) {
	answers := make(chan belay.Answer, 1)
	u.send(step(func() {
		u.transcript.settle()
		u.showMenu(question{u, request, answers}.menu())
		u.ring()
	}))
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		u.send(step(func() {
			if u.menu != nil && u.menu.call == request.Call {
				u.closeMenu()
			}
		}))
		return belay.Answer{}, ctx.Err()
	}
}

type question struct {
	ui *ui
	belay.Request
	answers chan<- belay.Answer
}

func (q question) edits() bool { return q.Tool == "edit" || q.Tool == "write" }

// exact is clean that also shows what clean lets through unseen, since in a command or a rule every character counts.
func (u *ui) exact(text string) string {
	return u.transcript.clean(strings.NewReplacer("\r", `\x0d`, "\u200c", `\u200c`, "\u200d", `\u200d`, "\u00a0", `\u00a0`).Replace(text))
}

func (u *ui) exactLine(text string) string { return strings.ReplaceAll(u.exact(text), "\n", `\n`) }

func (q question) menu() *menu {
	m := &menu{kind: questionMenu, call: q.Call, cancel: q.ui.interrupt, body: q.body, facts: q.facts()}
	no := choice{label: "No, and say what to do instead", withFeedback: func(feedback string) { q.answers <- belay.Answer{Feedback: feedback} }}
	switch q.Kind {
	case belay.RequestPlan:
		no.label = "No, keep planning, and say what to change"
		m.title, m.facts = "Carry out this plan?", nil
		m.choices = []choice{q.yes("Yes", nil), q.yesInMode("Yes, and allow all edits this session", policy.AcceptEdits)}
		m.choices = append(append(m.choices, q.bypass()...), no)
	case belay.RequestEscalate:
		m.title, m.selected = "Run outside sandbox?", 1
		m.choices = []choice{q.yes("Yes, this once", nil), no}
	default:
		m.title, m.choices = q.title(), append(q.allowances(), no)
	}
	m.no = len(m.choices) - 1
	if agent, _, _ := strings.Cut(q.Agent, "#"); agent != "" {
		m.title += " (asked by the sub-agent " + q.ui.transcript.line(agent) + ")"
	}
	return m
}

func (q question) title() string {
	switch {
	case q.Tool == "bash":
		return "Run this command?"
	case q.edits() && strings.HasPrefix(q.Detail, "--- /dev/null"):
		return "Create this file?"
	case q.edits():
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
	case q.Tool == "bash": // not highlighted: a lexer that took code for a comment would play it down
		return gutter(style.Break(style.Cyan.Of(q.ui.exact(q.Subject)), width-4))
	case q.Subject != "":
		lines = style.Hang("  ", "  ", style.Break(style.Cyan.Of(q.ui.exactLine(q.Subject)), width-2))
	}
	if q.edits() && strings.HasPrefix(q.Detail, "--- ") {
		return append(lines, style.Diff(t.clean(q.Detail), width)...)
	} else if q.Detail != "" {
		return append(lines, gutter(style.Break(t.clean(q.Detail), width-4))...)
	}
	return lines
}

func (q question) facts() (facts []fact) {
	add := func(label string, colour style.Style, text string) {
		facts = append(facts, fact{style.Pad(label, 10), colour.Of(strings.ReplaceAll(plain.Ends(q.ui.exactLine(text), 400), "\n", " "))})
	}
	add("Why", style.Style{}, q.Description)
	if uncovered := strings.Join(q.Uncovered, "; "); !strings.Contains(q.Description, uncovered) && q.Kind == belay.RequestCall {
		add("Uncovered", style.Style{}, uncovered)
	}
	if q.Taint != "" {
		add("Tainted", style.Red, q.Taint)
	}
	if q.Sandbox == "off" {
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

// yes allows the call, once first has worked.
func (q question) yes(label string, first func() error, remember ...policy.Rule) choice {
	return choice{label: label, do: func() {
		if first != nil {
			if err := first(); err != nil {
				q.ui.transcript.fail(err)
				q.ui.showMenu(q.menu())
				return
			}
		}
		q.answers <- belay.Answer{Allow: true, Remember: remember}
	}}
}

func (q question) yesInMode(label string, mode policy.Mode) choice {
	return q.yes(label, func() error { return q.ui.changeMode(mode) })
}

func (q question) bypass() []choice {
	if status := q.ui.status; status.BypassLocked || status.Mode == policy.Bypass {
		return nil
	}
	return []choice{q.yesInMode("Yes, and switch to always-approve mode", policy.Bypass)}
}

func (q question) allowances() []choice {
	u, choices := q.ui, []choice{q.yes("Yes", nil)}
	var names []string
	for _, rule := range q.Suggest {
		names = append(names, u.exactLine(rule.String()))
	}
	rules := strings.Join(names, ", ")
	if q.edits() && u.status.Mode == policy.Default {
		choices = append(choices, q.yesInMode("Yes, and allow all edits this session", policy.AcceptEdits))
	} else if rules != "" && len(rules) <= maxRulesShown {
		choices = append(choices, q.yes("Yes, and allow "+rules+" this session", nil, q.scoped(policy.Session)...))
	}
	if rules != "" && len(rules) <= maxRulesShown {
		choices = append(choices,
			q.yes("Yes, and always allow "+rules, nil, q.scoped(policy.Project)...),
			q.yes("Yes, and write the same to .belay/config.toml", q.writeRules, q.scoped(policy.Session)...))
	}
	if q.Tool == "bash" && q.Sandbox != "off" && !u.status.AutoAllow {
		choices = append(choices, q.yes("Yes, and stop asking about sandboxed commands", func() error { return u.agent.SetAutoAllow(true) }))
	}
	return append(choices, q.bypass()...)
}

// maxRulesShown keeps rules that are too long to show whole from being offered.
const maxRulesShown = 300

func (q question) scoped(scope policy.Scope) []policy.Rule {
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
