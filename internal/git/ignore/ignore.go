// Package ignore answers which paths git ignores. All paths are absolute.
package ignore

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/belay/belay/internal/git/gitstate"
)

// FileName is the name of a directory's ignore file.
const FileName = ".gitignore"

// MaxFileSize is the size past which an ignore file is passed over.
const MaxFileSize = 1 << 20

// Matcher holds the rules in force in one directory. It never changes, so a
// parallel walk can share it.
type Matcher struct {
	top     string // ends in a separator
	sources []source
	rules   *gitignore.Matcher
}

type source struct {
	dir  string
	data []byte
}

// Above returns the rules that reach dir from outside: the repository's
// info/exclude and the ignore files of dir's parents, which read supplies
// (os.ReadFile will do). Enter dir next. A walk that starts inside an ignored
// directory was asked for, so it inherits nothing.
func Above(dir string, read func(path string) ([]byte, error)) *Matcher {
	repo, ok := gitstate.Find(dir)
	if !ok {
		return empty(dir)
	}
	exclude, _ := read(filepath.Join(repo.Common, "info", "exclude"))
	m := empty(repo.Top).Enter(repo.Top, exclude)
	var parents []string
	for d := dir; len(d) > len(repo.Top); {
		d = filepath.Dir(d)
		parents = append(parents, d)
	}
	for _, parent := range slices.Backward(parents) {
		data, _ := read(filepath.Join(parent, FileName))
		m = m.Enter(parent, data)
	}
	if m.Ignored(dir, true) {
		return empty(dir)
	}
	return m
}

func empty(top string) *Matcher {
	const separator = string(filepath.Separator)
	return &Matcher{top: strings.TrimSuffix(top, separator) + separator}
}

// Enter returns the rules for the entries of dir, given the bytes of its ignore
// file. Without one it returns m, at no cost.
func (m *Matcher) Enter(dir string, ignoreFile []byte) *Matcher {
	if len(ignoreFile) == 0 || len(ignoreFile) > MaxFileSize {
		return m
	}
	data := bytes.ReplaceAll(bytes.TrimPrefix(ignoreFile, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	next := &Matcher{top: m.top, rules: gitignore.New("")}
	next.sources = append(slices.Clip(m.sources), source{m.relative(dir), data})
	for _, s := range next.sources {
		next.rules.AddPatterns(s.data, s.dir)
	}
	return next
}

// Ignored reports whether path, an entry of the directory last entered, is ignored.
func (m *Matcher) Ignored(path string, isDir bool) bool {
	if m.rules == nil {
		return false
	}
	rel := m.relative(path)
	return rel != "" && m.rules.MatchPath(rel, isDir)
}

func (m *Matcher) relative(path string) string {
	if rel, ok := strings.CutPrefix(path, m.top); ok {
		return filepath.ToSlash(rel)
	}
	return ""
}

// Tree answers for any path below a root, reading each ignore file once. It is
// for one goroutine.
type Tree struct {
	root string
	read func(string) ([]byte, error)
	dirs map[string]*Matcher
}

// NewTree returns a Tree that gets ignore files from read.
func NewTree(root string, read func(path string) ([]byte, error)) *Tree {
	return &Tree{root: root, read: read, dirs: map[string]*Matcher{}}
}

// Ignored reports whether path or a directory above it is ignored.
func (t *Tree) Ignored(path string, isDir bool) bool {
	return len(path) > len(t.root) && t.matcher(filepath.Dir(path)).Ignored(path, isDir)
}

func (t *Tree) matcher(dir string) *Matcher {
	m, ok := t.dirs[dir]
	if ok {
		return m
	}
	if len(dir) > len(t.root) {
		m = t.matcher(filepath.Dir(dir))
	} else {
		m = Above(t.root, t.read)
	}
	if !m.Ignored(dir, true) {
		data, _ := t.read(filepath.Join(dir, FileName))
		m = m.Enter(dir, data)
	}
	t.dirs[dir] = m
	return m
}
