package config

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
)

func (f *layer) mcpJSON(data []byte) error {
	root, err := f.decodeJSON(data)
	if err != nil {
		return err
	}
	for _, n := range root.get("mcpServers").all() {
		server := MCPServer{
			Type: n.get("type").
				text(),
			Command: n.get("command").text(),
			Args:    n.get("args").texts(),
			Env:     n.get("env").textMap(),
			URL:     n.get("url").text(),
			Headers: n.get("headers").textMap(),
			OAuth: n.get("oauth").isObject() ||
				n.get("oauth").isTrue(),
			ClientID: n.get("oauth").get("clientId").text(),
			Timeout:  n.get("timeout").number() / 1000,
		}
		if err := f.addServer(n.line, n.key, server); err != nil {
			f.notice(n.line, "skipped: %v", err)
		}
	}
	return nil
}

// addServer leaves variables unexpanded until the server is trusted, so that the trust prompt shows no secret.
func (f *layer) addServer(line int, name string, server MCPServer) error {
	if server.Type == "streamable-http" {
		server.Type = "http"
	}
	if (server.Command == "") == (server.URL == "") {
		return fmt.Errorf("MCP server %q needs either a command or a url", name)
	}
	if !slices.Contains([]string{"", "stdio", "http", "sse"}, server.Type) {
		return fmt.Errorf("MCP server %q has type %q: use stdio, http or sse", name, server.Type)
	}
	f.loosen(line, "MCP server "+name+" "+describe(reflect.ValueOf(server)), func(s *Settings) {
		var missing []string
		expand := func(text string) string { return expandVariables(text, &missing) }
		server.Command = expand(server.Command)
		server.URL = expand(server.URL)
		server.ClientID = expand(server.ClientID)
		for i, arg := range server.Args {
			server.Args[i] = expand(arg)
		}
		for _, table := range []map[string]string{server.Env, server.Headers} {
			for key, value := range table {
				table[key] = expand(value)
			}
		}
		slices.Sort(missing)
		if len(missing) > 0 {
			f.notice(
				line,
				"MCP server %q is skipped: set %s in the environment",
				name,
				strings.Join(slices.Compact(missing), ", "),
			)
			return
		}
		if s.MCP == nil {
			s.MCP = map[string]MCPServer{}
		}
		s.MCP[name] = server
	})
	return nil
}

// expandVariables fills in ${VAR} and ${VAR:-default}. A bare $VAR is left for the server.
func expandVariables(text string, missing *[]string) string {
	var b strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inner, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return b.String() + text
		}
		name, fallback, hasFallback := strings.Cut(inner, ":-")
		value, set := os.LookupEnv(name)
		if hasFallback && value == "" {
			value = fallback
		} else if !set {
			*missing = append(*missing, name)
		}
		b.WriteString(before + value)
		text = after
	}
}
