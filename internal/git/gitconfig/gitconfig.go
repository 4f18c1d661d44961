// Package gitconfig reads git's config files, and knows the settings that run a program.
package gitconfig

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// setting is one variable in a config file.
type setting struct {
	key, value string // the key's section and name are in lower case
	header     string // the text of its section's header
	start, end int
}

// parseConfig follows the syntax in git-config(1), leniently.
func parseConfig(data []byte) []setting {
	var settings []setting
	var section, header string
	text := string(data)
	for i := len(data) - len(bytes.TrimPrefix(data, []byte("\ufeff"))); i < len(text); {
		switch c := text[i]; {
		case c <= ' ':
			i++
		case c == '#' || c == ';':
			i = lineEnd(text, i)
		case c == '[':
			inside, end := unquote(text, i+1, "]")
			name, subsection, named := strings.Cut(strings.Replace(inside, "\t", " ", 1), " ")
			section = strings.ToLower(name)
			if named {
				section += "." + strings.TrimSpace(subsection)
			}
			end = min(end+1, len(text))
			header = text[i:end]
			i = end
		default:
			line, end := unquote(text, i, "#;")
			name, value, _ := strings.Cut(line, "=")
			key := section + "." + strings.ToLower(strings.TrimSpace(name))
			settings = append(settings, setting{key, strings.TrimSpace(value), header, i, end})
			i = end
		}
	}
	return settings
}

// Settings yields each key and value of a config file. A key's section and name are in lower case.
func Settings(data []byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, s := range parseConfig(data) {
			if !yield(s.key, s.value) {
				return
			}
		}
	}
}

func lineEnd(text string, i int) int {
	if n := strings.IndexByte(text[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(text)
}

// unquote reads to the end of the logical line, or to an unquoted byte in stop.
func unquote(text string, i int, stop string) (string, int) {
	var out []byte
	for quoted := false; i < len(text) && text[i] != '\n'; i++ {
		switch c := text[i]; {
		case c == '\\' && strings.HasPrefix(text[i+1:], "\r\n"):
			i += 2
		case c == '\\' && i+1 < len(text):
			i++
			if text[i] != '\n' {
				out = append(out, text[i])
			}
		case c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(stop, c) >= 0:
			return string(out), i
		default:
			out = append(out, c)
		}
	}
	return string(out), i
}

// runsProgram reports whether git would start a program that s names, or read
// further settings or hooks from a place that it names.
func (s setting) runsProgram() bool {
	section, _, _ := strings.Cut(s.key, ".")
	name := s.key[strings.LastIndexByte(s.key, '.')+1:]
	switch section {
	case "alias", "pager", "include", "includeif", "protocol", "hook", "sendemail", "instaweb", "browser", "man":
		return true
	case "filter":
		return name != "required"
	}
	switch name {
	case "fsmonitor":
		return s.value != "true" && s.value != "false"
	case "update":
		return strings.HasPrefix(s.value, "!")
	case "path":
		return section == "difftool" || section == "mergetool"
	case "editor", "pager", "askpass", "gitproxy", "hookspath", "external", "textconv", "driver", "helper", "program",
		"uploadpack", "receivepack", "vcs", "packobjectshook", "difffilter", "templatedir", "tunnel":
		return true
	}
	return strings.HasSuffix(name, "command") || strings.HasSuffix(name, "cmd") || strings.HasPrefix(s.value, "ext::")
}

// WithoutNewPrograms returns the config file after, less the settings that it
// adds to before and that run a program, and their keys. A value that such a
// setting replaced is put back.
func WithoutNewPrograms(before, after []byte) (cleaned []byte, keys []string) {
	return OnlyAdding(before, after, func(string, string) bool { return true })
}

// OnlyAdding is WithoutNewPrograms that also drops the new settings which allowed rejects.
func OnlyAdding(before, after []byte, allowed func(key, value string) bool) (cleaned []byte, keys []string) {
	old, now := parseConfig(before), parseConfig(after)
	holds := func(settings []setting, s setting) bool {
		return slices.ContainsFunc(settings, func(o setting) bool { return o.key == s.key && o.value == s.value })
	}
	from := 0
	for _, s := range now {
		unwanted := s.runsProgram() || !allowed(s.key, s.value)
		if unwanted && !holds(old, s) {
			cleaned = append(cleaned, after[from:s.start]...)
			from = s.end
			keys = append(keys, s.key)
		}
	}
	cleaned = append(cleaned, after[from:]...)
	for _, s := range old {
		if slices.Contains(keys, s.key) && !holds(now, s) {
			cleaned = append(cleaned, "\n"+s.header+"\n\t"+string(before[s.start:s.end])+"\n"...)
		}
	}
	return cleaned, keys
}
