package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/frontmatter"
	"github.com/belay/belay/internal/gate/hook"
)

// A Skill is one SKILL.md, or one command file.
type Skill struct {
	Name, Description string
	// Dir is the skill's folder, with links resolved.
	Dir, Path, Body string
	// Manual keeps it from the model until the person names it.
	Manual bool
}

// An Agent is one sub-agent file.
type Agent struct {
	Name, Description, Model, Prompt, Path string
	// Tools holds Belay's names for them. Nil means every tool.
	Tools []string
}

// A Finder discovers skills and sub-agents. Of two with one name, the project's
// beats the user's, and Belay's folder beats Claude Code's.
type Finder struct {
	Sources
	// Parse reads a file. Nil means [frontmatter.Parse].
	Parse func(data []byte) (frontmatter.Document, error)
}

// Skills returns the skills by name, and a notice for each file passed over.
func (f Finder) Skills() ([]Skill, []string) {
	skills, notices := discover(f, "skills", func(entry string) string { return filepath.Join(entry, "SKILL.md") },
		func(path string, matter frontmatter.Document) (string, Skill) {
			return newSkill(cmp.Or(matter.Name, filepath.Base(filepath.Dir(path))), path, matter)
		})
	commands, more := discover(f, "commands", markdown, func(path string, matter frontmatter.Document) (string, Skill) {
		matter.Manual = true
		return newSkill(stem(path), path, matter)
	})
	for _, command := range commands {
		if !slices.ContainsFunc(skills, func(s Skill) bool { return s.Name == command.Name }) {
			skills = append(skills, command)
		}
	}
	return skills, append(notices, more...)
}

func newSkill(name, path string, matter frontmatter.Document) (string, Skill) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		dir = filepath.Dir(path)
	}
	firstLine, _, _ := strings.Cut(matter.Body, "\n")
	description := cmp.Or(matter.Description, strings.TrimLeft(firstLine, "# "))
	return name, Skill{
		Name:        name,
		Description: description,
		Dir:         dir,
		Path:        path,
		Body:        matter.Body,
		Manual:      matter.Manual,
	}
}

func markdown(entry string) string {
	if strings.EqualFold(filepath.Ext(entry), ".md") && !strings.EqualFold(filepath.Base(entry), "README.md") {
		return entry
	}
	return ""
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// Agents returns the sub-agents by name, and a notice for each file passed over.
func (f Finder) Agents() ([]Agent, []string) {
	return discover(f, "agents", markdown, func(path string, matter frontmatter.Document) (string, Agent) {
		name := cmp.Or(matter.Name, stem(path))
		for i, tool := range matter.Tools {
			matter.Tools[i] = hook.BelayTool(
				tool,
			) // a specifier is not widened into the whole tool: the name then matches none
		}
		if matter.Model == "inherit" {
			matter.Model = ""
		}
		return name, Agent{
			Name:        name,
			Description: matter.Description,
			Model:       matter.Model,
			Prompt:      matter.Body,
			Path:        path,
			Tools:       matter.Tools,
		}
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
			folders = append(
				folders,
				folder{filepath.Join(dir, ".claude", kind), root},
				folder{filepath.Join(dir, ".belay", kind), root},
			)
		}
	}
	return folders
}

func discover[T any](
	f Finder,
	kind string,
	fileOf func(entry string) string,
	build func(path string, matter frontmatter.Document) (string, T),
) ([]T, []string) {
	if f.Parse == nil {
		f.Parse = frontmatter.Parse
	}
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
			var matter frontmatter.Document
			if err == nil {
				matter, err = f.Parse(data)
			}
			if folder.within != "" && (leaves(folder.within, path) || leaves(folder.within, filepath.Dir(path))) {
				err = errors.New("it is a link that leads out of the project")
			}
			if err != nil {
				notices = append(notices, printable(fmt.Sprintf("%s is skipped: %v", path, err)))
				continue
			}
			name, item := build(path, matter)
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
