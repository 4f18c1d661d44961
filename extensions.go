package belay

import "context"

// Command is a skill or an MCP prompt, which a prompt runs as "/NAME ARGUMENTS".
type Command struct {
	Name        string
	Description string
}

// Commands lists the skills, and the prompts of the MCP servers that are connected.
func (a *Agent) Commands(ctx context.Context) []Command {
	var commands []Command
	for _, command := range a.inner.Toolbox.Commands(ctx) {
		commands = append(commands, Command{Name: command.Name, Description: command.Description})
	}
	return commands
}

// ServerStatus describes an MCP server.
type ServerStatus struct {
	Name  string
	State string // connecting, connected or failed
	Tools int
	Err   error // why it failed
}

// Servers describes the MCP servers, by name.
func (a *Agent) Servers() []ServerStatus {
	var all []ServerStatus
	for _, s := range a.inner.Toolbox.Servers() {
		all = append(all, ServerStatus{Name: s.Name, State: string(s.State), Tools: s.Tools, Err: s.Err})
	}
	return all
}
