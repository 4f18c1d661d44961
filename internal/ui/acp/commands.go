package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/policy"
)

// listPatience is how long the list of commands waits for the prompts of MCP servers.
const listPatience = 2 * time.Second

// command is a slash command that Belay answers itself. One without an about is not listed.
type command struct {
	name, args, about string
	run               func(invocation) error
}

// invocation is one use of a command. What it writes to out is shown as it stands.
type invocation struct {
	*thread
	ctx  context.Context
	args string
	out  io.Writer
}

func commands() []command {
	return []command{
		{"rewind", "[TURN] " + restoreFlags + " [--files-only|--conversation-only]", "Go back to before a turn, by default the last", invocation.rewind},
		{"redo", restoreFlags, "Take the last rewind back", invocation.redo},
		{"diff", "[TURN]", "Show what the agent changed", invocation.diff},
		{"apply", restoreFlags, "Land a dry run's changes", invocation.apply},
		{"discard", "", "Drop a dry run's changes", invocation.discard},
		{"log", "", "List the calls, and who allowed each", invocation.log},
		{"blame", "FILE", "Show which call wrote each line", invocation.blame},
		{"cost", "", "Show the cost by turn, agent and model", invocation.cost},
		{"permissions", "[list|revoke N|clear]", "List the rules in force, or take grants back", invocation.permissions},
		{"mode", "[MODE]", "Show or change the permission mode", invocation.mode},
		{"auto", "", "Toggle auto mode", func(in invocation) error { return in.toggle(policy.Auto) }},
		{"always-approve", "", "Toggle always-approve mode", func(in invocation) error { return in.toggle(policy.Bypass) }},
		{"settings", "", "Show what is in force", invocation.settings},
		{"sandbox", "[status|default|PROFILE]", "Show or change the sandbox", invocation.sandbox},
		{"model", "[PROVIDER/MODEL]", "Show or change the model", invocation.model},
		{"compact", "[FOCUS]", "Summarise the conversation so far", func(in invocation) error { return in.agent.Compact(in.ctx, in.args) }},
		{"mcp", "", "List the MCP servers", invocation.servers},
		{"help", "", "List the commands", invocation.help},
		{"clear", "", "", invocation.clientsOwn},
		{"resume", "[SESSION]", "", invocation.clientsOwn},
	}
}

// available lists Belay's commands, then the skills and MCP prompts that they do not hide.
func (t *thread) available() (all []wire.AvailableCommand) {
	add := func(name, hint, about string) {
		c := wire.AvailableCommand{Name: name, Description: plain.Line(about, 200)}
		if hint != "" {
			c.Input = &wire.AvailableCommandInput{Unstructured: &wire.UnstructuredCommandInput{Hint: hint}}
		}
		all = append(all, c)
	}
	own := commands()
	for _, c := range own {
		if c.about != "" {
			add(c.name, c.args, c.about)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), listPatience)
	defer cancel()
	for _, skill := range t.agent.Commands(ctx) {
		if !slices.ContainsFunc(own, func(c command) bool { return c.name == skill.Name }) {
			add(skill.Name, "[ARGUMENTS]", skill.Description)
		}
	}
	return all
}

// offerCommands sends the list of commands if it has changed, as it does when an MCP server joins.
func (t *thread) offerCommands() {
	all := t.available()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.EqualFunc(all, t.offered, func(a, b wire.AvailableCommand) bool { return a.Name == b.Name }) {
		t.offered = all
		t.send(wire.SessionUpdate{AvailableCommandsUpdate: &wire.SessionAvailableCommandsUpdate{AvailableCommands: all}})
	}
}

// slash runs a prompt as a command, and reports false if it is for the model.
func (t *thread) slash(ctx context.Context, text string) bool {
	text = strings.TrimSpace(text)
	word := text[:strings.IndexAny(text+" ", " \t\r\n")]
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return "/"+c.name == word })
	if i < 0 {
		return false
	}
	var out strings.Builder
	in, err := invocation{t, ctx, strings.TrimSpace(text[len(word):]), &out}, errUsage
	if all[i].args != "" || in.args == "" {
		err = all[i].run(in)
	}
	if language := ""; out.Len() > 0 {
		if word == "/diff" {
			language = "diff"
		}
		t.view.say(fence(language, plain.Ends(visible(t.agent.Redact(out.String())), maxDiffBytes)))
	}
	if refused, ok := errors.AsType[*wire.RequestError](err); ok {
		t.view.notice(refused.Message)
	} else if errors.Is(err, errUsage) {
		t.view.notice("Usage: " + word + " " + all[i].args)
	} else if err != nil && ctx.Err() == nil {
		t.view.notice(err.Error())
	}
	return true
}

var errUsage = errors.New("wrong usage")

func (in invocation) table(rows [][2]string) error {
	table := tabwriter.NewWriter(in.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%s\n", plain.Line(row[0], 300), plain.Line(row[1], 300))
	}
	return table.Flush()
}

func (in invocation) help() error {
	var rows [][2]string
	for _, c := range in.available() {
		rows = append(rows, [2]string{"/" + c.Name, c.Description})
	}
	return in.table(rows)
}

func (in invocation) clientsOwn() error {
	return errors.New("the editor chooses the session: start a new thread, or open one from its history")
}
