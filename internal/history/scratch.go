package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/git/gitstate"
	"github.com/belay/belay/internal/history/restore"
	"github.com/belay/belay/internal/store"
)

// Scratch rebuilds a session's workspace as it was, away from the real one.
type Scratch struct {
	// Dir stands for the launch directory, and Temp is for temporary files.
	Dir, Temp string
	// Own are the session's changes, oldest first.
	Own []*Changes

	home    *store.Home
	root    string
	top     string      // what is copied: the repository's work tree, or the launch directory
	moved   [][2]string // from the real place to the copy
	made    []landed    // by this session and later ones
	waiting bool        // Own is a dry run's, and not in the workspace
	began   time.Time
}

// NewScratch prepares to rebuild the session h, whose launch directory is dir.
func NewScratch(home *store.Home, h *History, dir string) (*Scratch, error) {
	made, _, err := around(home, dir, dir)
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "belay-scratch-")
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	s := &Scratch{home: home, root: root, top: dir, Temp: filepath.Join(root, "tmp"), began: h.Log.Header.Time}
	s.made = slices.DeleteFunc(made, func(m landed) bool { return m.At.Before(s.began) })
	repo, found := gitstate.Find(dir)
	if found && repo.Top != store.UserHome(os.Getenv) {
		s.top = repo.Top
	}
	s.moved = [][2]string{{s.top, filepath.Join(root, "tree", filepath.Base(s.top))}}
	if found && s.top == repo.Top && !nested(repo.Common, s.top) {
		s.moved = append(s.moved, [2]string{repo.Common, filepath.Join(root, "tree", ".git-common")})
	}
	s.Dir, _ = restore.Relocate(s.moved, dir)
	if real, shadow := h.InEffect(); len(shadow) > 0 {
		s.Own, s.waiting = shadow, true
	} else if !store.Imported(h.Log.Path) {
		s.Own = real
	}
	return s, os.Mkdir(s.Temp, 0o700)
}

// Close removes the copy.
func (s *Scratch) Close() error { return removeAll(s.root) }

func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // a failure shows below
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Build makes the tree as it was after the first n of Own. It returns the files
// that have changed since the session began in ways that no log holds.
func (s *Scratch) Build(n int, session string) (others []string, err error) {
	if err := removeAll(filepath.Join(s.root, "tree")); err != nil {
		return nil, err
	}
	var fresh []string
	for _, pair := range s.moved {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(pair[1]), 0o700), s.copy(pair[0], pair[1], &fresh)); err != nil {
			return nil, fmt.Errorf("copying the workspace: %w", err)
		}
	}
	kept := map[int]bool{}
	for _, changes := range s.Own[:n] {
		kept[changes.Entry] = !s.waiting
	}
	tree := restore.Tree{Dir: s.Dir, Blobs: s.home.Blobs, Moved: s.moved}
	planner, recorded := tree.Plan(true), map[string]bool{}
	for _, m := range slices.Backward(s.made) {
		for _, file := range m.Files {
			recorded[m.Tree.Abs(file.Path)] = true
		}
		if m.Session == session && kept[m.Entry] || s.waiting && m.Session == session {
			continue
		}
		if dir, ok := restore.Relocate(s.moved, m.Tree.Dir); ok {
			planner.Dir = dir
			planner.Undo(m.Changes.Changes)
		}
	}
	planner.Dir = s.Dir
	for _, changes := range s.Own[:n] {
		if files := changes.Changes; s.waiting {
			files.Git = nil // a dry run's commits are not in the copy
			planner.Do(files)
		}
	}
	plan, err := planner.Finish()
	if err != nil {
		return nil, err
	}
	for _, path := range fresh {
		if !recorded[path] {
			others = append(others, restore.Tree{Dir: s.top}.Name(path))
		}
	}
	_, err = tree.Carry(plan)
	return slices.Concat(others, plan.Merged, plan.Conflicts, plan.Lost), err
}

// copy copies a tree so that no link and no git directory in the copy leads back to it.
func (s *Scratch) copy(from, to string, fresh *[]string) error {
	info, err := os.Lstat(from)
	if err != nil || from == s.root || from == s.home.Dir {
		return nil //nolint:nilerr // it has just gone
	}
	if !info.IsDir() && info.ModTime().After(s.began) && nested(from, s.top) && !inGit(filepath.ToSlash(from)) {
		*fresh = append(*fresh, from)
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		entries, err := os.ReadDir(from)
		if errors.Is(err, fs.ErrPermission) {
			err = nil
		}
		err = cmp.Or(err, os.Mkdir(to, 0o700))
		for _, entry := range entries {
			if err == nil {
				err = s.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), fresh)
			}
		}
		return cmp.Or(err, os.Chmod(to, info.Mode()))
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if inside, ok := restore.Relocate(s.moved, target); ok {
			target = inside
		}
		return cmp.Or(err, os.Symlink(target, to))
	case 0:
		return s.copyFile(from, to, info)
	}
	return nil
}

func (s *Scratch) copyFile(from, to string, info fs.FileInfo) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	var contents io.Reader = source
	if name := info.Name(); name == ".git" || (name == "gitdir" || name == "commondir" || name == "config") && strings.Contains(to, ".git") {
		data, err := io.ReadAll(source)
		if err != nil {
			return err
		}
		contents = strings.NewReader(s.repoint(from, string(data)))
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return cmp.Or(err, file.Chmod(info.Mode()), file.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// repoint makes the paths in one of git's pointer files lead into the copy, or nowhere.
func (s *Scratch) repoint(file, text string) (pointed string) {
	prefix := map[string]string{".git": "gitdir: ", "config": "\tworktree = "}[filepath.Base(file)]
	for line := range strings.Lines(text) {
		if path, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), prefix); ok {
			inside, ok := restore.Relocate(s.moved, restore.Tree{Dir: filepath.Dir(file)}.Abs(path))
			if !ok {
				inside = filepath.Join(s.root, "elsewhere", ".git")
			}
			line = prefix + filepath.ToSlash(inside) + "\n"
		}
		pointed += line
	}
	return pointed
}
