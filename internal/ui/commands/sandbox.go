package commands

import (
	"cmp"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ui/launch"
)

// profile is a sandbox profile as a menu shows it.
type profile struct {
	name, about string
	// confinement orders the profiles: a higher one holds commands more tightly, and zero not at all.
	confinement int
}

func profiles() []profile {
	return []profile{
		{belay.SandboxWorkspaceWrite, "Commands write only in the workspace", 1},
		{belay.SandboxFenced, "Commands also lack your credentials, and reach only allowed hosts", 2},
		{belay.SandboxReadOnly, "Commands cannot change the workspace", 3},
		{belay.SandboxStrict, "Commands also read little outside it", 3},
		{belay.SandboxWasm, "Confines searches and parsing, not commands", 0},
		{belay.SandboxOff, "Commands can reach all that you can", 0},
	}
}

// ProfileNames lists the sandbox profiles.
func ProfileNames() (names []string) {
	for _, p := range profiles() {
		names = append(names, p.name)
	}
	return names
}

func confinementOf(name string) int {
	for _, p := range profiles() {
		if p.name == name {
			return p.confinement
		}
	}
	return 0
}

// ConfinesMore reports whether one sandbox profile holds commands more tightly than another.
func ConfinesMore(name, other string) bool { return confinementOf(name) > confinementOf(other) }

func changeSandbox(in Invocation) error {
	switch in.Args {
	case "":
		offerProfiles(in)
		return nil
	case "status":
	default:
		if err := in.setSandbox(in.Args); err != nil {
			return err
		}
	}
	in.Table(sandboxRows(in.Agent.Status()))
	return nil
}

func (s *Session) setSandbox(name string) error {
	if err := s.Limits.CheckSandboxChange(); err != nil {
		return err
	}
	if name != "default" && name != "os" {
		return s.Agent.SetSandbox(name)
	}
	usual, err := launch.Resolve(s.Launch)
	if err != nil {
		return err
	}
	if confinementOf(usual.Controls.Profile) == 0 { // these two words ask for a sandbox
		return s.Agent.SetSandbox(belay.SandboxWorkspaceWrite)
	}
	return s.Agent.SetSandbox(usual.Controls.Profile)
}

func offerProfiles(in Invocation) {
	status := in.Agent.Status()
	menu := Menu{Title: "Sandbox"}
	for i, p := range profiles() {
		if p.name == status.Sandbox {
			menu.Selected = i
		}
		menu.Choices = append(menu.Choices, Choice{Label: p.name, Hint: p.about, Line: "/sandbox " + p.name})
	}
	offerOrShow(in, menu, sandboxRows(status))
}

// sandboxRows describe the sandbox, and what it cannot enforce.
func sandboxRows(status belay.Status) []Row {
	rows := []Row{
		{"Sandbox", status.Sandbox},
		{"Enforced by", cmp.Or(status.Backend, "nothing: commands are not confined")},
	}
	for _, gap := range status.SandboxGaps {
		rows = append(rows, Row{"Not enforced", gap})
	}
	return rows
}
