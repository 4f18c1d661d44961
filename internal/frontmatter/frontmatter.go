// Package frontmatter reads Markdown files that open with YAML. It does no I/O,
// so that it runs the same natively and in the Wasm guest.
package frontmatter

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Document is a skill or sub-agent file: the keys of its front matter that Belay uses, and the rest.
type Document struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	Model       string   `yaml:"model"`
	Tools       toolList `yaml:"tools"` // as written; nil means every tool
	Manual      bool     `yaml:"disable-model-invocation"`
	Body        string   `yaml:"-"`
}

// toolList reads both "Read, Grep" and a YAML list.
type toolList []string

func (l *toolList) UnmarshalYAML(n *yaml.Node) error {
	names := []string{n.Value}
	if n.Kind != yaml.ScalarNode {
		if err := n.Decode(&names); err != nil {
			return err
		}
	} else if n.Value == "" {
		return nil
	}
	tools := toolList{}
	for _, name := range strings.FieldsFunc(strings.Join(names, ","), func(c rune) bool { return c == ',' || c == ' ' }) {
		if name == "*" {
			return nil
		}
		tools = append(tools, name)
	}
	*l = tools
	return nil
}

// split separates the lines between two "---" from the rest. A file without them is all body.
func split(data []byte) (front, body []byte, err error) {
	isFence := func(line []byte) bool { return string(bytes.TrimRight(line, " \t\r\n")) == "---" }
	first, rest, _ := bytes.Cut(bytes.TrimLeft(data, " \t\r\n"), []byte("\n"))
	if !isFence(first) {
		return nil, data, nil
	}
	at := 0
	for line := range bytes.Lines(rest) {
		if isFence(line) {
			return rest[:at], rest[at+len(line):], nil
		}
		at += len(line)
	}
	return nil, nil, errors.New(`the front matter is not closed: end it with a line of "---"`)
}

// Parse reads a file. Keys that Belay does not use are passed over.
func Parse(data []byte) (Document, error) {
	front, body, err := split([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))))
	if err != nil {
		return Document{}, err
	}
	// Authors write prose here, colons and all, and Claude Code accepts it.
	var text strings.Builder
	for line := range strings.Lines(string(front)) {
		key, value, _ := strings.Cut(line, ": ")
		if value = strings.TrimSpace(value); key != "tools" && !strings.ContainsAny(key, " \t#") && value != "" &&
			!strings.ContainsAny(value[:1], `"'|>`) && (strings.Contains(value+" ", ": ") || key == "argument-hint") {
			line = key + ": " + strconv.Quote(value) + "\n"
		}
		text.WriteString(line)
	}
	var matter Document
	err = yaml.Unmarshal([]byte(text.String()), &matter)
	matter.Description, matter.Body = strings.TrimSpace(matter.Description), strings.TrimSpace(string(body))
	return matter, err
}
