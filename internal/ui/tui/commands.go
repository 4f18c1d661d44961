package tui

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/controls"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/model"
)

// command is a slash command. One without an about is another name, and is not listed.
type command struct {
	name, args, about string
	run               func(u *ui, args string)
	// waits marks a command that cannot run during a turn.
	waits bool
}

func commands() []command {
	leave := func(u *ui, _ string) { u.leave() }
	return []command{
		{"help", "", "List the commands and keys", (*ui).help, false},
		{"rewind", "[TURN]", "Go back to before a turn", (*ui).rewind, true},
		{"redo", "", "Take the last rewind back", (*ui).redo, true},
		{"diff", "[TURN]", "Show what the agent changed", (*ui).diff, false},
		{"log", "", "List the calls, and who allowed each", (*ui).log, false},
		{"blame", "FILE", "Show which call wrote each line", (*ui).blame, false},
		{"cost", "", "Show the cost by turn, agent and model", (*ui).cost, false},
		{"apply", "", "Land a dry run's changes", (*ui).apply, true},
		{"discard", "", "Drop a dry run's changes", (*ui).discard, true},
		{"permissions", "[list|revoke N|clear]", "Pick a mode, or manage grants", (*ui).permissions, false},
		{"mode", "[MODE]", "Change the permission mode", (*ui).mode, false},
		{"auto", "", "Toggle auto mode", (*ui).toggleAuto, false},
		{"always-approve", "", "Toggle always-approve mode", (*ui).toggleBypass, false},
		{"sandbox", "[status|default|os|wasm|off]", "Show or change the sandbox", (*ui).sandbox, false},
		{"settings", "", "Show and change what is in force", (*ui).settings, false},
		{"model", "[PROVIDER/MODEL]", "Change the model", (*ui).model, false},
		{"compact", "[FOCUS]", "Summarise the conversation so far", (*ui).compact, true},
		{"resume", "[SESSION]", "Go on with an earlier session", (*ui).resume, true},
		{"clear", "", "Start a new session", (*ui).clear, true},
		{"mcp", "", "List the MCP servers", (*ui).servers, false},
		{"exit", "", "Leave", leave, false},
		{"quit", "", "", leave, false},
		{"undo", "", "", (*ui).rewind, true},
		{"new", "", "", (*ui).clear, true},
		{"setup", "", "", (*ui).setup, false},
		{"config", "", "", (*ui).settings, false},
		{"status", "", "", (*ui).settings, false},
		{"usage", "", "", (*ui).cost, false},
	}
}

// slash runs a message as a command, and reports false if it is for the model: a skill, or a path.
func (u *ui) slash(m message) bool {
	word := strings.Fields(m.text)[0]
	name, args := strings.ToLower(word[1:]), strings.TrimSpace(m.text[len(word):])
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	skill := slices.ContainsFunc(u.skills, func(c belay.Command) bool { return c.Name == word[1:] })
	_, noPath := os.Lstat(word)
	switch {
	case u.busy() && (skill || i >= 0 && all[i].waits):
		u.later = append(u.later, m)
	case i >= 0:
		u.transcript.prompt(m.text)
		all[i].run(u, args)
	case skill || noPath == nil || strings.ContainsAny(name, "/.") || strings.HasPrefix(name, "mcp__"):
		return false
	default:
		u.editor.Set(m.text)
		u.hint = "There is no command " + u.transcript.line(word) + "; /help lists them"
	}
	return true
}

// table prints rows of a name and what there is to say about it.
func (u *ui) table(rows [][2]string) {
	names := 0
	for _, row := range rows {
		names = max(names, min(style.Width(u.transcript.line(row[0])), u.columns()/3))
	}
	u.transcript.paragraph()
	for _, row := range rows {
		name, text := style.Cyan.Of(u.transcript.line(row[0])), u.transcript.clean(row[1])
		if style.Width(name) > names {
			u.print(style.Item("  ", name, u.columns())...)
			name = ""
		}
		u.print(style.Item("  "+style.Pad(name, names+2), text, u.columns())...)
	}
}

func (u *ui) help(string) {
	var rows [][2]string
	for _, c := range commands() {
		if c.about != "" {
			rows = append(rows, [2]string{strings.TrimSpace("/" + c.name + " " + c.args), c.about})
		}
	}
	for _, skill := range u.skills {
		rows = append(rows, [2]string{"/" + skill.Name, plain.Line(skill.Description, 100)})
	}
	u.table(rows)
	u.table([][2]string{
		{"Enter", "Send; while the agent works, steer it"},
		{"Ctrl+J", `New line (also Shift+Enter, or \ then Enter)`},
		{"Esc", "Interrupt; twice, rewind"},
		{"Shift+Tab", "Next mode: default, acceptEdits, plan"},
		{"Ctrl+O", "Toggle always-approve mode"},
		{"↑ ↓ Ctrl+R", "Earlier prompts"},
		{"@path", "Show a file to the model"},
		{"!command", "Run a command, and show it to the model"},
		{"Ctrl+D", "Leave"},
	})
}

func (u *ui) model(name string) {
	if name != "" {
		if err := u.agent.SetModel(name); err != nil {
			u.transcript.fail(err)
			return
		}
		u.status = u.agent.Status()
		u.transcript.note("The model is now %s.", u.status.Model.Name)
		return
	}
	current := u.status.Model
	own, others := []model.Info{current}, []model.Info(nil)
	for _, info := range model.Catalog() {
		if providerOf(info.Name) != providerOf(current.Name) {
			others = append(others, info)
		} else if info.Name != current.Name {
			own = append(own, info)
		}
	}
	m := &menu{title: "Model", kind: searchMenu, facts: []fact{{text: style.Faint.Of("Prices are for a million tokens in and out. /model PROVIDER/MODEL takes any other.")}}}
	for _, info := range append(own, others...) {
		hint := "unpriced"
		if info.Price != nil {
			hint = fmt.Sprintf("$%.2f, $%.2f", info.Price.Input, info.Price.Output)
		}
		m.choices = append(m.choices, choice{label: u.transcript.line(info.Name), hint: hint, do: func() { u.model(info.Name) }})
	}
	u.showMenu(m)
}

func providerOf(name string) string {
	provider, _, _ := strings.Cut(name, "/")
	return provider
}

func (u *ui) compact(focus string) {
	agent := u.agent
	u.begin("Summarising", func(ctx context.Context) step {
		err := agent.Compact(ctx, focus)
		return func() { u.report(err) }
	})
}

func (u *ui) servers(string) {
	rows := controls.Servers(u.agent)
	if len(rows) == 0 {
		u.transcript.note("No MCP server is set up. Add one to .mcp.json, or as [mcp.NAME] in config.toml.")
		return
	}
	u.table(rows)
}
