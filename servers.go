package belay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/mcp"
	"github.com/belay/belay/internal/tools"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/internal/workspace/gate"
)

// serverPatience is how long the first request waits for MCP servers. A slower one joins when it is ready.
const serverPatience = 3 * time.Second

// startServers starts the MCP servers, unless the agent has no model to use them.
func (a *Agent) startServers() {
	servers := map[string]mcp.Server{}
	for name, s := range a.settings.MCP {
		servers[name] = mcp.Server{
			Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers, SSE: s.Type == "sse",
			OAuth: s.OAuth, ClientID: s.ClientID, Timeout: time.Duration(s.Timeout * float64(time.Second)),
		}
	}
	if a.model.Provider == nil {
		clear(servers)
	}
	for name, s := range a.options.MCPServers {
		servers[name] = mcp.Server{Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
	}
	if len(servers) == 0 {
		return
	}
	keys := a.keyVariables()
	options := mcp.Options{
		Home: a.options.Home, Dir: a.place.Dir, Version: version.String(),
		Environ: slices.DeleteFunc(slices.Clone(a.place.Environ), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return slices.Contains(keys, name)
		}),
	}
	if a.options.Approve != nil { // there is a person to sign in
		options.OpenURL = func(server, url string) error {
			return a.gate.Notice(fmt.Sprintf("To sign in to the MCP server %s, open %s", server, url))
		}
	}
	a.servers = mcp.Start(servers, options)
}

func (a *Agent) awaitServers(ctx context.Context) {
	if a.servers != nil {
		ctx, cancel := context.WithTimeout(ctx, serverPatience)
		defer cancel()
		a.servers.Wait(ctx)
	}
}

// reportServers tells the person, once each, of the servers that are not there.
func (a *Agent) reportServers() error {
	var notices []string
	for _, server := range a.Servers() {
		switch mcp.State(server.State) {
		case mcp.Failed:
			notices = append(notices, fmt.Sprintf("%v. Belay goes on without it; check its settings.", server.Err))
		case mcp.Connecting:
			notices = append(notices, fmt.Sprintf("The MCP server %s is still starting. Its tools will join when it is ready.", server.Name))
		case mcp.Connected:
		}
	}
	return a.gate.NoticeOnce(notices...)
}

func (a *Agent) closeServers() {
	if a.servers != nil {
		a.servers.Close()
	}
}

func (a *Agent) serverTools() []gate.Tool {
	if a.servers == nil {
		return nil
	}
	var offered []gate.Tool
	for _, tool := range a.servers.Tools() {
		offered = append(offered, tools.MCP(a.servers, tool))
	}
	for _, server := range a.servers.Status() {
		name := mcp.Name(server.Name, "read_resource")
		if server.Resources && !slices.ContainsFunc(offered, func(t gate.Tool) bool { return t.Name() == name }) {
			offered = append(offered, tools.MCPResources(a.servers, server.Name, name))
		}
	}
	return offered
}

func (a *Agent) serverCommands(ctx context.Context) []Command {
	if a.servers == nil {
		return nil
	}
	prompts, _ := a.servers.Prompts(ctx) // Servers says which one failed
	var commands []Command
	for _, prompt := range prompts {
		name := mcp.Name(prompt.Server, prompt.Name)
		commands = append(commands, Command{name, prompt.Description, tools.MCPPrompt(a.servers, prompt, name)})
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
	if a.servers == nil {
		return nil
	}
	var all []ServerStatus
	for _, server := range a.servers.Status() {
		all = append(all, ServerStatus{server.Name, string(server.State), server.Tools, server.Err})
	}
	return all
}
