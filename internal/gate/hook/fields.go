package hook

import (
	"bytes"
	"encoding/json"
	"math"
	"path/filepath"
	"strconv"
	"strings"
)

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

func (f fields) text(name string) (text string) {
	_ = json.Unmarshal(f[name], &text) // anything else counts as empty
	return text
}

func (f fields) scale(name string, factor float64) {
	if n, err := strconv.ParseFloat(string(f[name]), 64); err == nil {
		f[name] = encode(int64(math.Ceil(min(n*factor, math.MaxInt32))))
	}
}

// toClaude adds Claude Code's names to a call's arguments, and uses its units.
func (r *Runner) toClaude(tool string, arguments json.RawMessage) fields {
	f := decodeFields(arguments)
	if belay, claude := renamed(tool); f[belay] != nil && belay != "" {
		f[claude] = f[belay]
		if belay == "path" {
			f[claude] = encode(r.absolute(f.text(belay)))
		}
	}
	if tool == "bash" {
		f.scale("timeout", 1000)
	}
	return f
}

// absolute spells a path as the tool will take it, so that no other spelling gets past a hook.
func (r *Runner) absolute(path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(r.UserHome, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(r.Dir, path)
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
