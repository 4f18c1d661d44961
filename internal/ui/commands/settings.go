package commands

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/launch"
)

func settings(in Invocation) error {
	switch name, value := cutWord(in.Args); {
	case name == "":
		showSettings(in)
		return nil
	case name == "sandbox":
		in.Args = value
		return changeSandbox(in)
	case name == "auto-allow" && (value == "on" || value == "off"):
		return setAutoAllow(in, value == "on")
	}
	return errUsage
}

func setAutoAllow(in Invocation, on bool) error {
	if err := in.Limits.CheckSandboxChange(); err != nil && on {
		return err
	}
	if err := in.Agent.SetAutoAllow(on); err != nil {
		return err
	}
	in.Say("Sandboxed commands are now " + describeAutoAllow(on) + ".")
	return nil
}

func describeAutoAllow(on bool) string {
	if on {
		return "allowed (auto_allow)"
	}
	return "asked about"
}

func showSettings(in Invocation) {
	status := in.Agent.Status()
	ceiling := "none"
	if status.MaxCost > 0 {
		ceiling = fmt.Sprintf("$%g", status.MaxCost)
	}
	facts := []Row{{"Session", status.SessionID}, {"Directory", status.Dir}, {"Cost ceiling", ceiling}}
	if current, err := launch.Resolve(in.Launch); err != nil {
		in.Warn("The settings no longer load, so a new session would not start: " + err.Error())
	} else {
		for _, file := range current.Settings.Files {
			facts = append(facts, Row{"Read", ShortPath(status.Dir, file)})
		}
	}
	flipAutoAllow := "/settings auto-allow on"
	if status.AutoAllow {
		flipAutoAllow = "/settings auto-allow off"
	}
	choices := []Choice{
		{Label: "Model", Hint: status.Model.Name, Line: "/model"},
		{Label: "Mode", Hint: ModeName(status.Mode), Line: "/mode"},
		{Label: "Sandbox", Hint: strings.TrimSpace(status.Sandbox + " " + status.Backend), Line: "/sandbox"},
		{Label: "Sandboxed commands", Hint: describeAutoAllow(status.AutoAllow), Line: flipAutoAllow},
		{Label: "Rules", Hint: plain.Count(len(status.Rules), "rule"), Line: "/permissions list"},
	}
	menu := Menu{Title: "Settings of this session", Facts: facts, Choices: choices}
	rows := facts
	for _, choice := range choices {
		rows = append(rows, Row{choice.Label, choice.Hint})
	}
	offerOrShow(in, menu, rows)
}

func listServers(in Invocation) error {
	var rows []Row
	for _, server := range in.Agent.Servers() {
		about := server.State + ", " + plain.Count(server.Tools, "tool")
		if server.Err != nil {
			about = server.State + ": " + server.Err.Error()
		}
		rows = append(rows, Row{server.Name, about})
	}
	if len(rows) == 0 {
		in.Say("There is no MCP server. Add one to .mcp.json, or as [mcp.NAME] in config.toml.")
		return nil
	}
	in.Table(rows)
	return nil
}
