package scratch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/history/planning"
)

// copier copies a tree so that no link and no git directory in the copy leads back to it.
type copier struct {
	*Copy
	recent []string // files that were modified after the session began
}

func (c *copier) copyTree(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return c.copy(from, to)
}

func (c *copier) copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil || from == c.root || from == c.home.Dir {
		return nil //nolint:nilerr // it has just gone
	}
	inWorkTree := fspath.Within(from, c.top) && !strings.Contains(filepath.ToSlash(from)+"/", "/.git/")
	if inWorkTree && !info.IsDir() && info.ModTime().After(c.began) {
		c.recent = append(c.recent, from)
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return c.copyDir(from, to, info)
	case fs.ModeSymlink:
		return c.copyLink(from, to)
	case 0:
		return c.copyFile(from, to, info)
	}
	return nil
}

func (c *copier) copyDir(from, to string, info fs.FileInfo) error {
	entries, err := os.ReadDir(from)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return os.Chmod(to, info.Mode())
}

func (c *copier) copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	target, _ = planning.Relocate(c.moved, target)
	return os.Symlink(target, to)
}

func (c *copier) copyFile(from, to string, info fs.FileInfo) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	var contents io.Reader = source
	if isGitPointer(to) {
		data, err := io.ReadAll(source)
		if err != nil {
			return err
		}
		contents = strings.NewReader(c.repoint(from, string(data)))
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Chmod(info.Mode()), file.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// isGitPointer reports whether a file is one in which git names another directory.
func isGitPointer(path string) bool {
	switch filepath.Base(path) {
	case ".git":
		return true
	case "gitdir", "commondir", "config":
		return strings.Contains(path, ".git")
	}
	return false
}

// repoint makes the paths in one of git's pointer files lead into the copy, or nowhere.
func (c *copier) repoint(file, text string) string {
	prefix := map[string]string{".git": "gitdir: ", "config": "\tworktree = "}[filepath.Base(file)]
	var pointed strings.Builder
	for line := range strings.Lines(text) {
		if path, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), prefix); ok {
			inside, ok := planning.Relocate(c.moved, planning.Tree{Dir: filepath.Dir(file)}.Abs(path))
			if !ok {
				inside = filepath.Join(c.root, "elsewhere", ".git")
			}
			line = prefix + filepath.ToSlash(inside) + "\n"
		}
		pointed.WriteString(line)
	}
	return pointed.String()
}
