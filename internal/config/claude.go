package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/policy"
)

// claude reads one of Claude Code's settings files.
func (f *layer) claude(data []byte) error {
	root, err := f.decodeJSON(data)
	if err != nil {
		return err
	}
	// A repeated key is read each time, so that no deny is lost.
	for _, n := range root.all() {
		switch n.key {
		case "permissions":
			if !n.isObject() && n.token != nil {
				f.skip(n, "permissions that are not an object")
			}
			for _, setting := range n.all() {
				if err := f.claudePermission(setting); err != nil {
					return err
				}
			}
		case "hooks":
			for _, event := range n.all() {
				f.claudeEvent(event)
			}
		case "disableAllHooks":
			f.changes = append(
				f.changes,
				change{line: n.line, what: fmt.Sprint("disableAllHooks = ", n.isTrue()), apply: func(*Settings) {
					if f.scope == policy.Managed {
						f.hooksOff.managed = n.isTrue()
					} else {
						f.hooksOff.other = n.isTrue()
					}
				}},
			)
		}
	}
	return nil
}

func (f *layer) skip(n *node, format string, args ...any) {
	f.skipped = append(f.skipped, printable(fmt.Sprintf(format, args...)+" at "+position(f.path, n.line)))
}

func (f *layer) claudePermission(n *node) error {
	switch n.key {
	case "allow", "ask", "deny":
		if !n.isArray() && n.token != nil {
			if n.key != "allow" {
				return f.errorf(n.line, "permissions.%s must be a list of rules, such as [\"Read(.env)\"]", n.key)
			}
			f.skip(n, "an allow that is not a list")
			return nil
		}
		for _, item := range n.all() {
			if err := f.claudeRule(item, policy.Action(n.key)); err != nil {
				return err
			}
		}
	case "defaultMode":
		if mode, err := policy.ParseMode(n.text()); err != nil {
			f.skip(n, "the unknown mode %q", n.text())
		} else if f.mayNotSet(mode) {
			f.skip(n, "mode %s, which a project cannot set,", mode)
		} else {
			f.loosen(n.line, "mode "+string(mode), func(s *Settings) { s.Permission.Mode = mode })
		}
	case "disableBypassPermissionsMode":
		if n.text() == "disable" || n.isTrue() {
			f.disableBypass(n.line)
		}
	case "additionalDirectories":
		for _, item := range n.all() {
			base := f.base
			if f.scope != policy.Project {
				base = f.Dir
			}
			dir := absolute(item.text(), base, f.UserHome)
			if info, err := os.Stat(dir); err != nil || !info.IsDir() || item.text() == "" {
				f.skip(item, "the missing directory %s", item.text())
				continue
			}
			f.loosen(
				item.line,
				"add "+dir+" to the workspace",
				func(s *Settings) { s.Permission.AdditionalDirs = append(s.Permission.AdditionalDirs, dir) },
			)
		}
	}
	return nil
}

func (f *layer) claudeRule(n *node, action policy.Action) error {
	text, _ := n.token.(string)
	text = strings.TrimSpace(text)
	name, _, hasSpecifier := strings.Cut(text, "(")
	tool, toolErr := policy.ParseRule(name, action)
	rule, err := policy.ParseRule(text, action)
	server, _, _ := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__")
	switch {
	case toolErr != nil && strings.HasPrefix(name, "mcp__"),
		toolErr == nil && !tool.Builtin() && (!hasSpecifier || strings.HasSuffix(text, ")")):
		f.skip(n, "%s (no such tool)", text)
	case action == policy.Allow && (err != nil || strings.Contains(server, "*")):
		f.skip(n, "the allow %q (unreadable or too wide)", text)
	case toolErr != nil || hasSpecifier && !strings.HasSuffix(text, ")"):
		return f.errorf(n.line, "%s rule %q must be written Tool or Tool(specifier)", action, text)
	case err != nil:
		f.skip(n, "the specifier of %s, so that the %s holds for all of %s,", text, action, tool)
		f.addRule(n.line, tool)
	default:
		f.addRule(n.line, rule)
	}
	return nil
}

func (f *layer) claudeEvent(n *node) {
	event, ok := hook.ParseEvent(n.key)
	if !ok || !n.isArray() {
		f.skip(n, "%s hooks", n.key)
		return
	}
	for _, group := range n.all() {
		matcher := group.get("matcher")
		if !group.get("hooks").isArray() || matcher.isObject() || matcher.isArray() {
			f.skip(group, "a %s hook of another shape", n.key)
			continue
		}
		for _, handler := range group.get("hooks").all() {
			h := hook.Hook{
				Event:   event,
				Matcher: matcher.text(),
				Command: handler.get("command").text(),
				Args:    handler.get("args").texts(),
				Timeout: seconds(
					handler.get("timeout").number(),
				),
				Async:    handler.get("async").isTrue() || handler.get("asyncRewake").isTrue(),
				Imported: true,
				Strict:   handler.get("onFailure").text() == "block",
			}
			var unreadable error
			if condition := handler.get("if").text(); condition != "" {
				h.If, unreadable = policy.ParseRule(condition, policy.Ask)
			}
			switch shell, err := handler.get("shell").text(), cmp.Or(unreadable, h.Check()); {
			case handler.get("type").text() != "command":
				f.skip(handler, "a %s hook of type %q", n.key, handler.get("type").text())
			case shell != "" && shell != "bash" && h.Args == nil:
				f.skip(handler, "a %s hook for %s", n.key, shell)
			case err != nil:
				f.skip(handler, "a %s hook (%v)", n.key, err)
			default:
				f.addHook(handler.line, h)
			}
		}
	}
}
