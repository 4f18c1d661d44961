package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belay/belay/internal/hook"
)

// A Skill is one SKILL.md.
type Skill struct {
	Name, Description string
	// Dir is the skill's folder, with links resolved.
	Dir, Path, Body string
}

// An Agent is one sub-agent file.
type Agent struct {
	Name, Description, Model, Prompt, Path string
	// Tools holds Belay's names for them. Nil means every tool.
	Tools []string
}

// FrontMatter is the YAML at the head of a skill or sub-agent file.
type FrontMatter struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	Model       string   `yaml:"model"`
	Tools       toolList `yaml:"tools"`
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
		// A specifier is not widened into the whole tool: the name then matches none.
		tools = append(tools, hook.BelayTool(name))
	}
	*l = tools
	return nil
}

// SplitFrontMatter separates the lines between two "---" from the rest. A file without them is all body.
func SplitFrontMatter(data []byte) (front, body []byte, err error) {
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

// ParseFrontMatter reads front matter. Keys that Belay does not use are passed over.
func ParseFrontMatter(front []byte) (FrontMatter, error) {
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
	var matter FrontMatter
	err := yaml.Unmarshal([]byte(text.String()), &matter)
	matter.Description = strings.TrimSpace(matter.Description)
	return matter, err
}

// A Finder discovers skills and sub-agents. Of two with one name, the project's
// beats the user's, and Belay's folder beats Claude Code's.
type Finder struct {
	Sources
	// Split separates front matter from body. Nil means [SplitFrontMatter].
	Split func(data []byte) (front, body []byte, err error)
}

// Skills returns the skills by name, and a notice for each file passed over.
func (f Finder) Skills() ([]Skill, []string) {
	return discover(f, "skills", func(entry string) string { return filepath.Join(entry, "SKILL.md") },
		func(path string, matter FrontMatter, body string) (string, Skill) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				dir = filepath.Dir(path)
			}
			name := cmp.Or(matter.Name, filepath.Base(filepath.Dir(path)))
			firstLine, _, _ := strings.Cut(body, "\n")
			return name, Skill{Name: name, Description: cmp.Or(matter.Description, strings.TrimLeft(firstLine, "# ")), Dir: dir, Path: path, Body: body}
		})
}

// Agents returns the sub-agents by name, and a notice for each file passed over.
func (f Finder) Agents() ([]Agent, []string) {
	markdown := func(entry string) string {
		if strings.EqualFold(filepath.Ext(entry), ".md") && !strings.EqualFold(filepath.Base(entry), "README.md") {
			return entry
		}
		return ""
	}
	return discover(f, "agents", markdown, func(path string, matter FrontMatter, body string) (string, Agent) {
		name := cmp.Or(matter.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
		if matter.Model == "inherit" {
			matter.Model = ""
		}
		return name, Agent{Name: name, Description: matter.Description, Model: matter.Model, Prompt: body, Path: path, Tools: matter.Tools}
	})
}

// A folder is a place to look. One that a repository ships must stay within it.
type folder struct{ path, within string }

func (f Finder) folders(kind string) []folder {
	var folders []folder
	if f.UserHome != "" {
		folders = append(folders, folder{path: filepath.Join(f.UserHome, ".claude", kind)})
	}
	if f.BelayHome != "" {
		folders = append(folders, folder{path: filepath.Join(f.BelayHome, kind)})
	}
	root := ProjectRoot(f.Dir)
	for _, dir := range projectDirs(root, f.Dir) {
		if !sameDir(dir, f.UserHome) {
			folders = append(folders, folder{filepath.Join(dir, ".claude", kind), root}, folder{filepath.Join(dir, ".belay", kind), root})
		}
	}
	return folders
}

func discover[T any](f Finder, kind string, fileOf func(entry string) string, build func(path string, matter FrontMatter, body string) (string, T)) ([]T, []string) {
	found := map[string]T{}
	var notices []string
	for _, folder := range f.folders(kind) {
		entries, _ := os.ReadDir(folder.path) // most of them do not exist
		for _, entry := range entries {
			path := fileOf(filepath.Join(folder.path, entry.Name()))
			data, exists, err := readText(path)
			if !exists && err == nil {
				continue
			}
			var matter FrontMatter
			var body string
			if err == nil {
				matter, body, err = f.parse(data)
			}
			if folder.within != "" && (leaves(folder.within, path) || leaves(folder.within, filepath.Dir(path))) {
				err = errors.New("it is a link that leads out of the project")
			}
			if err != nil {
				notices = append(notices, printable(fmt.Sprintf("%s is skipped: %v", path, err)))
				continue
			}
			name, item := build(path, matter, body)
			found[name] = item
		}
	}
	var items []T
	for _, name := range slices.Sorted(maps.Keys(found)) {
		items = append(items, found[name])
	}
	return items, notices
}

func leaves(root, path string) bool {
	root, rootErr := filepath.EvalSymlinks(root)
	path, pathErr := filepath.EvalSymlinks(path)
	rel, relErr := filepath.Rel(root, path)
	return errors.Join(rootErr, pathErr, relErr) != nil || !filepath.IsLocal(rel)
}

func (f Finder) parse(data []byte) (FrontMatter, string, error) {
	split := f.Split
	if split == nil {
		split = SplitFrontMatter
	}
	front, body, err := split(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return FrontMatter{}, "", err
	}
	matter, err := ParseFrontMatter(front)
	return matter, strings.TrimSpace(string(body)), err
}
