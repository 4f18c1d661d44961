package tui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/policy"
)

func modeName(mode string) string {
	if mode == string(policy.Bypass) {
		return "always-approve"
	}
	return plain.Line(mode, 20)
}

var modes = [...]struct {
	mode  policy.Mode
	about string
}{
	{policy.Default, "Asks before edits and commands"},
	{policy.AcceptEdits, "Edits freely, asks before commands"},
	{policy.Plan, "Reads, then puts a plan to you"},
	{policy.ReadOnly, "Reads and searches only"},
	{policy.Auto, "Edits freely; a classifier judges the rest"},
	{policy.DontAsk, "Denies whatever it would ask about"},
	{policy.Bypass, "Allows all that no deny or ask rule stops"},
}

func (u *ui) changeMode(mode policy.Mode) error {
	before := u.status.Mode
	if err := u.agent.SetMode(mode); err != nil {
		return err
	}
	if before != policy.Bypass && before != mode {
		u.leftMode = before
	}
	u.status = u.agent.Status()
	return nil
}

func (u *ui) announceMode(mode policy.Mode) {
	if err := u.changeMode(mode); err != nil {
		u.transcript.fail(err)
		return
	}
	for _, m := range modes {
		if m.mode == mode {
			u.transcript.note("%s mode. %s.", modeName(string(mode)), m.about)
		}
	}
}

// cycleMode never reaches a mode that runs commands unasked.
func (u *ui) cycleMode() {
	cycle := []policy.Mode{policy.Default, policy.AcceptEdits, policy.Plan}
	u.report(u.changeMode(cycle[(slices.Index(cycle, u.status.Mode)+1)%len(cycle)]))
}

func (u *ui) toggleBypass(string) { u.toggle(policy.Bypass) }
func (u *ui) toggleAuto(string)   { u.toggle(policy.Auto) }

func (u *ui) toggle(mode policy.Mode) {
	if u.status.Mode == mode {
		if mode = cmp.Or(u.leftMode, policy.Default); mode == u.status.Mode {
			mode = policy.Default
		}
	}
	u.announceMode(mode)
}

func (u *ui) mode(name string) {
	if name != "" {
		if mode, err := policy.ParseMode(name); err != nil {
			u.transcript.fail(err)
		} else {
			u.announceMode(mode)
		}
		return
	}
	picker := &menu{title: "Permission mode"}
	for i, m := range modes {
		if m.mode == u.status.Mode {
			picker.selected = i
		}
		if m.mode == policy.Bypass && u.status.BypassLocked {
			m.about = "Locked off by the settings"
		}
		picker.choices = append(picker.choices, choice{label: modeName(string(m.mode)), hint: m.about, do: func() { u.announceMode(m.mode) }})
	}
	u.show(picker)
}

func (u *ui) permissions(args string) {
	verb, which, _ := strings.Cut(args, " ")
	grants := config.Grants{BelayHome: u.Home.Dir, ProjectRoot: config.ProjectRoot(u.Dir)}
	switch verb {
	case "":
		u.mode("")
	case "list":
		u.listRules()
	case "revoke":
		u.revoke(grants, strings.TrimSpace(which))
	case "clear":
		err := errors.Join(grants.Clear(), u.agent.RemoveRules(func(rule policy.Rule) bool { return rule.Grant }))
		if u.report(err); err == nil {
			u.transcript.note("There are no grants now. Rules in settings files are as they were.")
		}
	default:
		u.mode(args)
	}
	u.status = u.agent.Status()
}

// grants are the rules that answers have put in force, in the order of their numbers.
func (u *ui) grants() []policy.Rule {
	return slices.DeleteFunc(slices.Clone(u.status.Rules), func(rule policy.Rule) bool { return !rule.Grant })
}

func (u *ui) listRules() {
	var rows [][2]string
	for _, action := range []policy.Action{policy.Deny, policy.Ask, policy.Allow} {
		for _, rule := range u.status.Rules {
			if rule.Action == action && !rule.Grant {
				rows = append(rows, [2]string{string(action), fmt.Sprintf("%s  (%s)", rule, u.short(rule.Source))})
			}
		}
	}
	for i, rule := range u.grants() {
		rows = append(rows, [2]string{fmt.Sprint("grant ", i+1), fmt.Sprintf("%s  (this %s)", rule, cmp.Or(rule.Scope, policy.Session))})
	}
	if len(rows) == 0 {
		u.transcript.note("No rule or grant is in force.")
		return
	}
	u.table(rows)
}

func (u *ui) revoke(stored config.Grants, which string) {
	picker := &menu{title: "Revoke which grant?"}
	for i, rule := range u.grants() {
		revoke := func() {
			same := func(other policy.Rule) bool { return other.Grant && other.String() == rule.String() }
			kept, err := stored.List()
			if slices.ContainsFunc(kept, same) {
				_, err = stored.Revoke(rule.String())
			}
			err = errors.Join(err, u.agent.RemoveRules(same))
			if u.report(err); err == nil {
				u.transcript.note("Revoked %s.", rule)
			}
			u.status = u.agent.Status()
		}
		if which == fmt.Sprint(i+1) || which == rule.String() {
			revoke()
			return
		}
		picker.choices = append(picker.choices, choice{label: u.exactLine(rule.String()), do: revoke})
	}
	if which != "" || len(picker.choices) == 0 {
		u.transcript.fail(errors.New("there is no such grant; /permissions list shows them"))
		return
	}
	u.show(picker)
}

func sandboxName(s belay.Status) string {
	if s.Backend == "" && s.Sandbox != "wasm" {
		return "no sandbox"
	}
	return "sandbox " + plain.Line(s.Sandbox, 20)
}

func (u *ui) setup(args string) {
	if rest, ok := strings.CutPrefix(args, "sandbox"); ok {
		u.sandbox(strings.TrimSpace(rest))
		return
	}
	u.settings("")
}

func (u *ui) sandbox(name string) {
	switch name {
	case "":
		picker := &menu{title: "Sandbox"}
		for i, option := range [][2]string{
			{"workspace-write", "Commands write only in the workspace"}, {"read-only", "Commands cannot change the workspace"},
			{"strict", "Commands also read little outside it"}, {"wasm", "Confines searches and parsing, not commands"}, {"off", "Commands can reach all that you can"},
		} {
			if option[0] == u.status.Sandbox {
				picker.selected = i
			}
			picker.choices = append(picker.choices, choice{label: option[0], hint: option[1], do: func() { u.sandbox(option[0]) }})
		}
		u.show(picker)
		return
	case "status":
	case "default", "os":
		settings, err := u.Settings()
		if err != nil {
			u.transcript.fail(err)
			return
		}
		if name = cmp.Or(settings.Required.SandboxProfile, os.Getenv("BELAY_SANDBOX"), settings.Sandbox.Profile); name == "" || name == "off" {
			name = "workspace-write"
		}
		fallthrough
	default:
		if err := u.agent.SetSandbox(name); err != nil {
			u.transcript.fail(err)
			return
		}
		u.status, u.Options.Sandbox = u.agent.Status(), name
	}
	rows := [][2]string{{"Sandbox", u.status.Sandbox}, {"Enforced by", cmp.Or(u.status.Backend, "nothing: commands are not confined")}}
	for _, gap := range u.status.SandboxGaps {
		rows = append(rows, [2]string{"Gap", gap})
	}
	u.table(rows)
}

func (u *ui) settings(string) {
	s, asks := u.status, "asked about"
	if s.AutoAllow {
		asks = "allowed (auto_allow)"
	}
	m := &menu{title: "Settings of this session", choices: []choice{
		{label: "Model", hint: u.transcript.line(s.Model.Name), do: func() { u.model("") }},
		{label: "Mode", hint: modeName(string(s.Mode)), do: func() { u.mode("") }},
		{label: "Sandbox", hint: strings.TrimSpace(s.Sandbox + " " + s.Backend), do: func() { u.sandbox("") }},
		{label: "Sandboxed commands", hint: asks, do: func() {
			u.report(u.agent.SetAutoAllow(!s.AutoAllow))
			u.status = u.agent.Status()
			u.settings("")
			u.menu.selected = 3
		}},
		{label: "Rules", hint: plain.Count(len(s.Rules), "rule"), do: u.listRules},
	}}
	m.facts = []fact{{"Session  ", s.SessionID}}
	if settings, err := u.Settings(); err == nil {
		for _, file := range settings.Files {
			m.facts = append(m.facts, fact{"Read     ", u.transcript.line(u.short(file))})
		}
	}
	u.show(m)
}
