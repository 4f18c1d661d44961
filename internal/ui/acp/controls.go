package acp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/controls"
	"github.com/belay/belay/policy"
)

func (in invocation) mode() error {
	if in.args != "" {
		if err := in.setMode(in.args); err != nil {
			return err
		}
	}
	rows := [][2]string{{"Mode", string(in.agent.Status().Mode)}}
	if in.args == "" {
		for _, m := range in.modes() {
			rows = append(rows, [2]string{"/mode " + string(m.Id), *m.Description})
		}
	}
	return in.table(rows)
}

func (in invocation) toggle(mode policy.Mode) error {
	if in.args = string(mode); in.agent.Status().Mode == mode {
		in.args = string(policy.Default)
	}
	return in.mode()
}

func (in invocation) settings() error {
	status, ceiling := in.agent.Status(), "none"
	if status.MaxCost > 0 {
		ceiling = fmt.Sprintf("$%g", status.MaxCost)
	}
	return in.table([][2]string{
		{"Session", status.SessionID}, {"Directory", status.Dir}, {"Model", status.Model.Name}, {"Mode", string(status.Mode)},
		{"Sandbox", status.Sandbox}, {"Cost ceiling", ceiling}, {"Rules", plain.Count(len(status.Rules), "rule") + "; see /permissions"},
	})
}

func (in invocation) model() error {
	if in.args != "" {
		if err := in.agent.SetModel(in.args); err != nil {
			return err
		}
	}
	return in.table([][2]string{{"Model", in.agent.Status().Model.Name}})
}

func (in invocation) sandbox() error {
	if in.args != "" && in.args != "status" {
		if !in.host.AllowBypass {
			return errors.New("this server does not let a client change the sandbox; it would have to be started with --allow-client-bypass")
		}
		if in.args == "default" || in.args == "os" {
			if in.args = in.firstSandbox; in.args == "off" {
				in.args = "workspace-write"
			}
		}
		if err := in.agent.SetSandbox(in.args); err != nil {
			return err
		}
	}
	return in.table(controls.Sandbox(in.agent.Status()))
}

func (in invocation) servers() error {
	rows := controls.Servers(in.agent)
	if len(rows) == 0 {
		return errors.New("there is no MCP server; add one in the editor, in .mcp.json or in config.toml")
	}
	return in.table(rows)
}

func (in invocation) permissions() (err error) {
	switch verb, which, _ := strings.Cut(in.args, " "); verb {
	case "revoke":
		_, err = controls.Revoke(in.agent, in.host.Home, strings.TrimSpace(which))
	case "clear":
		err = controls.ClearGrants(in.agent, in.host.Home)
	case "", "list":
	default:
		err = errUsage
	}
	if err != nil {
		return err
	}
	status := in.agent.Status()
	return in.table(append([][2]string{{"mode", string(status.Mode)}}, controls.Rules(status)...))
}
