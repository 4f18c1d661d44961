package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ParseEvent reads an event by Belay's name or Claude Code's, in any letter case.
func ParseEvent(name string) (Event, bool) {
	for _, e := range []Event{PreToolUse, PostToolUse, SessionStart, RunEnd} {
		if strings.EqualFold(name, string(e)) || strings.EqualFold(name, e.claudeName()) {
			return e, true
		}
	}
	return "", false
}

func (e Event) claudeName() string {
	if e == RunEnd || e == "" {
		return "Stop"
	}
	return strings.ToUpper(string(e[:1])) + string(e[1:])
}

// toolNames gives Belay's name for each tool, then Claude Code's, then its older ones.
var toolNames = [][]string{
	{"read", "Read"}, {"write", "Write"}, {"edit", "Edit", "MultiEdit"}, {"bash", "Bash"}, {"grep", "Grep"}, {"glob", "Glob"}, {"ls", "LS"},
	{"fetch", "WebFetch"}, {"websearch", "WebSearch"}, {"agent", "Agent", "Task"}, {"todo", "TodoWrite"}, {"plan", "ExitPlanMode"}, {"skill", "Skill"},
	{"job", "TaskOutput", "BashOutput"},
}

// BelayTool returns Belay's name for one of Claude Code's tools, or else name itself.
func BelayTool(name string) string {
	for _, names := range toolNames {
		if slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) }) {
			return names[0]
		}
	}
	return name
}

func claudeNames(tool string) []string {
	for _, names := range toolNames {
		if names[0] == tool {
			return names[1:]
		}
	}
	return []string{tool}
}

// Check reports what keeps a hook from ever running.
func (h Hook) Check() error {
	if strings.TrimSpace(h.Command) == "" {
		return errors.New("a hook needs a command")
	}
	if h.Timeout < 0 {
		return errors.New("a hook's timeout cannot be negative")
	}
	_, err := h.matches("")
	return err
}

// matches tries the matcher on a tool, or on how a session started. Plain names
// separated by | or a comma match exactly; anything else is a regular expression.
func (h Hook) matches(name string) (bool, error) {
	if h.Matcher == "" || h.Matcher == "*" || h.Event == RunEnd {
		return true, nil
	}
	if strings.Trim(strings.ToLower(h.Matcher), "abcdefghijklmnopqrstuvwxyz0123456789_-|, ") == "" {
		listed := strings.FieldsFunc(h.Matcher, func(c rune) bool { return c == '|' || c == ',' || c == ' ' })
		return slices.ContainsFunc(listed, func(n string) bool { return strings.EqualFold(BelayTool(n), name) }), nil
	}
	re, err := regexp.Compile(h.Matcher)
	if err != nil {
		return false, fmt.Errorf("matcher %q is neither a list of names nor a regular expression: %w", h.Matcher, err)
	}
	return slices.ContainsFunc(claudeNames(name), re.MatchString) || !h.Imported && re.MatchString(name), nil
}

// fields holds a call's arguments, whose shape only its tool knows.
type fields map[string]json.RawMessage

// renamed returns the one argument that Claude Code calls by another name.
func renamed(tool string) (belay, claude string) {
	switch tool {
	case "read", "write", "edit":
		return "path", "file_path"
	case "agent":
		return "name", "subagent_type"
	case "skill":
		return "name", "skill"
	}
	return "", ""
}

// encode leaves <, > and & as they are, for hooks that grep their input.
func encode(v any) json.RawMessage {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // only strings, numbers and valid raw JSON come here
	return bytes.TrimSpace(b.Bytes())
}

// decodeFields also spells each string afresh, so that escapes hide nothing from a hook.
func decodeFields(arguments json.RawMessage) fields {
	var f fields
	if json.Unmarshal(arguments, &f) != nil || f == nil {
		return fields{}
	}
	for name, raw := range f {
		if text := ""; raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
			f[name] = encode(text)
		}
	}
	return f
}

func (f fields) scale(name string, factor float64) {
	if n, err := strconv.ParseFloat(string(f[name]), 64); err == nil {
		f[name] = encode(int64(math.Ceil(min(n*factor, math.MaxInt32))))
	}
}

// toClaude adds Claude Code's names to a call's arguments, and uses its units.
func toClaude(tool string, arguments json.RawMessage, dir string) fields {
	f := decodeFields(arguments)
	if belay, claude := renamed(tool); f[belay] != nil && belay != "" {
		f[claude] = f[belay]
		if path := ""; belay == "path" && json.Unmarshal(f[belay], &path) == nil {
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			f[claude] = encode(filepath.Clean(path))
		}
	}
	if tool == "bash" {
		f.scale("timeout", 1000)
	}
	return f
}

// fromClaude turns the input that a hook returned, having been sent sent, into Belay's arguments.
func fromClaude(tool string, updated json.RawMessage, sent fields) json.RawMessage {
	f := decodeFields(updated)
	if belay, claude := renamed(tool); f[claude] != nil && belay != "" {
		if f[belay] == nil || !bytes.Equal(f[claude], sent[claude]) {
			f[belay] = f[claude]
		}
		delete(f, claude)
	}
	if tool == "bash" {
		f.scale("timeout", 0.001)
	}
	if tool == "bash" || tool == "agent" {
		delete(f, "description") // Claude Code's label for a call, which Belay's tools do not take
	}
	return encode(f)
}
