package tui

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/controls"
	"github.com/belay/belay/policy"
)

func modeName(mode string) string {
	if mode == string(policy.Bypass) {
		return "always-approve"
	}
	return plain.Line(mode, 20)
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
	for _, m := range controls.Modes {
		if m.ID == mode {
			if mode == policy.Bypass { // elsewhere this key shows more output, so it gets pressed by habit
				u.transcript.warn("always-approve mode. " + m.About + ". Ctrl+O turns it off.")
			} else {
				u.transcript.note("%s mode. %s.", modeName(string(mode)), m.About)
			}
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
	for i, m := range controls.Modes {
		if m.ID == u.status.Mode {
			picker.selected = i
		}
		if m.ID == policy.Bypass && u.status.BypassLocked {
			m.About = "Locked off by the settings"
		}
		picker.choices = append(picker.choices, choice{label: modeName(string(m.ID)), hint: m.About, do: func() { u.announceMode(m.ID) }})
	}
	u.showMenu(picker)
}

func (u *ui) permissions(args string) {
	verb, which, _ := strings.Cut(args, " ")
	switch verb {
	case "":
		u.mode("")
	case "list":
		u.listRules()
	case "revoke":
		u.revoke(strings.TrimSpace(which))
	case "clear":
		err := controls.ClearGrants(u.agent, u.Home)
		if u.report(err); err == nil {
			u.transcript.note("There are no grants now. Rules in settings files are as they were.")
		}
	default:
		u.mode(args)
	}
	u.status = u.agent.Status()
}

func (u *ui) listRules() {
	rows := controls.Rules(u.status)
	if len(rows) == 0 {
		u.transcript.note("No rule or grant is in force.")
		return
	}
	for i, row := range rows {
		rows[i][1] = strings.Replace(row[1], "  ("+u.Dir+string(filepath.Separator), "  (", 1)
	}
	u.table(rows)
}

func (u *ui) revoke(which string) {
	if grants := controls.Grants(u.status); which == "" && len(grants) > 0 {
		picker := &menu{title: "Revoke which grant?"}
		for _, rule := range grants {
			picker.choices = append(picker.choices, choice{label: u.exactLine(rule.String()), do: func() { u.revoke(rule.String()) }})
		}
		u.showMenu(picker)
		return
	}
	rule, err := controls.Revoke(u.agent, u.Home, which)
	if u.report(err); err == nil {
		u.transcript.note("Revoked %s.", rule)
	}
	u.status = u.agent.Status()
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
		u.showMenu(picker)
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
	u.table(controls.Sandbox(u.status))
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
	u.showMenu(m)
}
