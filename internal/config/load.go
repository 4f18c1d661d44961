package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/gate/hook"
	"github.com/belay/belay/policy"
)

// A source is one settings file.
type source struct {
	path     string
	scope    policy.Scope
	parse    func(*layer, []byte) error
	required bool // its sandbox profile outranks flags
}

// A layer is what one file asks for.
type layer struct {
	source
	*loader
	// base is the directory that the file's relative paths start from.
	base    string
	changes []change
}

// A change is one setting.
type change struct {
	line int
	what string
	// tightens marks a change that needs no trust.
	tightens bool
	apply    func(*Settings)
}

type loader struct {
	Sources
	settings *Settings
	trusted  map[string]string // read at first need
	skipped  []string          // from Claude Code's settings
	// hooksOff holds Claude Code's disableAllHooks, for managed hooks and for the rest.
	hooksOff struct{ managed, other bool }
}

// Load reads and merges every source. An error names the file and the line.
func Load(src Sources) (*Settings, error) {
	l := newLoader(src)
	s := l.settings
	s.ProjectRoot = ProjectRoot(src.Dir)
	defaults, requirements := managedSources(src.ManagedDirs)
	sources := defaults
	if src.UserHome != "" {
		sources = append(
			sources,
			source{
				path:  filepath.Join(src.UserHome, ".claude", "settings.json"),
				scope: policy.User,
				parse: (*layer).claude,
			},
		)
	}
	if src.BelayHome != "" {
		sources = append(
			sources,
			source{path: filepath.Join(src.BelayHome, "config.toml"), scope: policy.User, parse: (*layer).toml},
		)
	}
	for _, dir := range projectDirs(s.ProjectRoot, src.Dir) {
		add := func(name string, parse func(*layer, []byte) error) {
			sources = append(sources, source{path: filepath.Join(dir, name), scope: policy.Project, parse: parse})
		}
		if !sameDir(dir, src.UserHome) {
			add(".claude/settings.json", (*layer).claude)
		}
		add(".claude/settings.local.json", (*layer).claude)
		add(".mcp.json", (*layer).mcpJSON)
		if !sameDir(filepath.Join(dir, ".belay"), src.BelayHome) {
			add(".belay/config.toml", (*layer).toml)
		}
	}
	if err := l.read(append(sources, requirements...)); err != nil {
		return nil, err
	}
	if src.BelayHome != "" {
		grants, notices, err := Grants{src.BelayHome, s.ProjectRoot}.load()
		if err != nil {
			return nil, err
		}
		s.Rules = append(s.Rules, grants...)
		s.Notices = append(s.Notices, notices...)
	}
	l.finish()
	return s, nil
}

// LoadManaged reads only what the managed directories require.
func LoadManaged(dirs []string) (Requirements, error) {
	l := newLoader(Sources{})
	defaults, requirements := managedSources(dirs)
	err := l.read(append(defaults, requirements...))
	return l.settings.Required, err
}

func newLoader(src Sources) *loader {
	return &loader{
		Sources:  src,
		settings: &Settings{Permission: Permission{Speculate: true}, pins: map[string]string{}},
	}
}

// managedSources returns the files that users may override, and those that they may not.
func managedSources(dirs []string) (defaults, requirements []source) {
	for _, dir := range dirs {
		if _, err := os.Stat(dir); os.IsNotExist(err) {
			continue
		}
		defaults = append(
			defaults,
			source{path: filepath.Join(dir, "config.toml"), scope: policy.Managed, parse: (*layer).toml},
		)
		names := []string{"managed-settings.json"}
		entries, _ := os.ReadDir(filepath.Join(dir, "managed-settings.d")) // most systems have none
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
				names = append(names, "managed-settings.d/"+name)
			}
		}
		for _, name := range names {
			requirements = append(
				requirements,
				source{path: filepath.Join(dir, name), scope: policy.Managed, parse: (*layer).claude},
			)
		}
		requirements = append(
			requirements,
			source{
				path:     filepath.Join(dir, "requirements.toml"),
				scope:    policy.Managed,
				parse:    (*layer).toml,
				required: true,
			},
		)
	}
	return defaults, requirements
}

func (l *loader) read(sources []source) error {
	s := l.settings
	for _, src := range sources {
		data, exists, err := readText(src.path)
		if err != nil {
			return err
		}
		if !exists {
			continue
		}
		file, err := l.parse(src, data)
		if err != nil {
			return err
		}
		s.Files = append(s.Files, src.path)
		trusted := true
		if src.scope == policy.Project && file.needsTrust() {
			s.pins[src.path] = digest(data)
			if l.trusted == nil && !l.TrustProject {
				l.trusted, err = trustedFiles(l.BelayHome, s.ProjectRoot)
				if err != nil {
					return err
				}
			}
			trusted = l.TrustProject || l.trusted[src.path] == s.pins[src.path]
		}
		for _, c := range file.changes {
			if trusted || c.tightens {
				c.apply(s)
			} else {
				s.Held = append(s.Held, Held{Source: position(src.path, c.line), What: printable(c.what)})
			}
		}
	}
	return nil
}

func (l *loader) parse(src source, data []byte) (*layer, error) {
	file := &layer{source: src, loader: l, base: filepath.Dir(src.path)}
	if src.scope == policy.Project {
		file.base = filepath.Dir(file.base)
	} else if resolved, err := filepath.EvalSymlinks(file.base); err == nil {
		file.base = resolved
	}
	return file, src.parse(file, data)
}

func (l *loader) finish() {
	s := l.settings
	s.Permission.DisableBypass = s.Permission.DisableBypass || s.Required.DisableBypass
	s.Hooks = slices.DeleteFunc(s.Hooks, func(h hook.Hook) bool {
		managed := slices.ContainsFunc(l.ManagedDirs, func(dir string) bool {
			return strings.HasPrefix(h.Source, filepath.Clean(dir)+string(filepath.Separator))
		})
		return h.Imported && (l.hooksOff.managed || l.hooksOff.other && !managed)
	})
	if len(l.skipped) > 0 {
		s.Notices = append(s.Notices, "skipped in Claude Code's settings: "+summarize(l.skipped))
	}
	if len(s.Held) > 0 {
		var files []string
		for _, h := range s.Held {
			files = append(files, printable(h.Source[:strings.LastIndexByte(h.Source, ':')]))
		}
		s.Notices = append(s.Notices, fmt.Sprintf("this project is not trusted, "+
			"so %d of its settings are held back (%s); its deny and ask rules apply. "+
			"Read them with `belay trust --list`; then run `belay trust`, or pass --trust-project", len(s.Held), summarize(slices.Compact(files))))
	}
}

func summarize(items []string) string {
	const most = 25
	if len(items) > most {
		return strings.Join(items[:most], "; ") + fmt.Sprintf("; and %d more", len(items)-most)
	}
	return strings.Join(items, "; ")
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (f *layer) needsTrust() bool {
	return slices.ContainsFunc(f.changes, func(c change) bool { return !c.tightens })
}

func (f *layer) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %s", position(f.path, line), printable(fmt.Sprintf(format, args...)))
}

func (f *layer) notice(line int, format string, args ...any) {
	f.settings.Notices = append(f.settings.Notices, f.errorf(line, format, args...).Error())
}

func (f *layer) loosen(line int, what string, apply func(*Settings)) {
	f.changes = append(f.changes, change{line: line, what: what, apply: apply})
}

func (f *layer) addRule(line int, r policy.Rule) {
	r.Scope = f.scope
	r.Source = position(f.path, line)
	if f.scope == policy.User {
		r.Base = f.base
	}
	f.changes = append(
		f.changes,
		change{line: line, what: "allow " + r.String(), tightens: r.Action != policy.Allow, apply: func(s *Settings) {
			s.Rules = append(s.Rules, r)
			if r.Scope == policy.Managed {
				s.Required.Rules = append(s.Required.Rules, r)
			}
		}},
	)
}

func (f *layer) addHook(line int, h hook.Hook) {
	h.Source = position(f.path, line)
	if f.scope == policy.Project {
		h.ProjectDir = f.base
	}
	what := fmt.Sprintf("%s hook that runs %s", h.Event, strings.Join(append([]string{h.Command}, h.Args...), " "))
	f.loosen(line, what, func(s *Settings) { s.Hooks = append(s.Hooks, h) })
}

func (f *layer) disableBypass(line int) {
	f.changes = append(f.changes, change{line: line, tightens: true, apply: func(s *Settings) {
		s.Permission.DisableBypass = true
		if f.scope == policy.Managed {
			s.Required.DisableBypass = true
			s.Required.BypassSource = position(f.path, line)
		}
	}})
}

// mayNotSet reports whether mode is one that this file can never choose, trusted or not.
func (f *layer) mayNotSet(mode policy.Mode) bool {
	return f.scope == policy.Project && (mode == policy.Bypass || mode == policy.Auto || mode == policy.Reversible)
}
