package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/git/ignore"
	"github.com/belay/belay/internal/search"
)

// walk calls visit, from several goroutines, with the files of each directory
// below start that git would not ignore. It follows no link.
func (t Tree) walk(ctx context.Context, start string, visit func(dir string, files []Entry)) error {
	if !t.IsDir(start) {
		file, _, err := t.Open(start)
		if err != nil {
			return err
		}
		_ = file.Close()
		visit(filepath.Dir(start), []Entry{{Name: filepath.Base(start)}})
		return nil
	}
	var wg sync.WaitGroup
	busy := make(chan struct{}, runtime.GOMAXPROCS(0))
	var enter func(dir string, rules *ignore.Matcher)
	enter = func(dir string, rules *ignore.Matcher) {
		busy <- struct{}{}
		defer func() { <-busy }()
		if ctx.Err() != nil {
			return
		}
		entries, _ := t.list(dir) // one unreadable directory does not spoil a search
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == ignore.FileName }) {
			text, _ := t.ReadFile(join(dir, ignore.FileName))
			rules = rules.Enter(dir, text)
		}
		files := entries[:0]
		for _, entry := range entries {
			switch path := join(dir, entry.Name); {
			case entry.Name == ".git", rules.Ignored(path, entry.Type.IsDir()):
			case entry.Type.IsDir():
				wg.Go(func() { enter(path, rules) })
			default:
				files = append(files, entry)
			}
		}
		visit(dir, files)
	}
	enter(start, ignore.Above(start, t.ReadFile))
	wg.Wait()
	return context.Cause(ctx)
}

// matches reads a glob as ripgrep does: without a slash it names files at any depth.
func matches(glob, start, dir, name string) bool {
	if glob == "" {
		return true
	}
	glob, negated := strings.CutPrefix(glob, "!")
	if strings.Contains(glob, "/") {
		name, _ = filepath.Rel(start, join(dir, name))
	}
	return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "./"), filepath.ToSlash(name)) != negated
}

// Glob returns the sorted paths below start that match glob; all of them for "".
func (t Tree) Glob(ctx context.Context, start, glob string) ([]string, error) {
	var mu sync.Mutex
	var paths []string
	err := t.walk(ctx, start, func(dir string, files []Entry) {
		mu.Lock()
		defer mu.Unlock()
		for _, file := range files {
			if matches(glob, start, dir, file.Name) {
				paths = append(paths, join(dir, file.Name))
			}
		}
	})
	slices.Sort(paths)
	return paths, err
}

// Query is a search of contents.
type Query struct {
	Start, Pattern, Glob string
	Limit                int // of lines
}

func (q Query) covers(dir string, file Entry) bool {
	return file.Type.IsRegular() && matches(q.Glob, q.Start, dir, file.Name)
}

// Hits are the matching lines of one file.
type Hits struct {
	Path  string
	Lines []search.Line
}

// Found is the first lines of a search, by path.
type Found struct {
	Files    []Hits
	More     bool
	TooLarge int // files passed over
}

// add takes in a file's lines and keeps the first limit, so that the result
// does not depend on the order in which files were searched.
func (f *Found) add(hits Hits, limit int) {
	at, _ := slices.BinarySearchFunc(f.Files, hits, func(a, b Hits) int { return strings.Compare(a.Path, b.Path) })
	f.Files = slices.Insert(f.Files, at, hits)
	for i := range f.Files {
		if lines := f.Files[i].Lines; len(lines) > limit {
			f.Files[i].Lines, f.Files, f.More = lines[:limit], f.Files[:i+min(limit, 1)], true
			return
		}
		limit -= len(f.Files[i].Lines)
	}
}

// past reports whether path sorts after a result that is already full.
func (f *Found) past(path string) bool { return f.More && path > f.Files[len(f.Files)-1].Path }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Grep searches the files below q.Start.
func (t Tree) Grep(ctx context.Context, q Query) (Found, error) {
	if t.Guest != nil {
		return t.grepInGuest(ctx, q)
	}
	pattern, err := search.Compile(q.Pattern)
	if err != nil {
		return Found{}, err
	}
	var mu sync.Mutex
	var found Found
	err = t.walk(ctx, q.Start, func(dir string, files []Entry) {
		open, done := t.opener(dir)
		defer done()
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		for _, file := range files {
			path := join(dir, file.Name)
			mu.Lock()
			past := found.past(path)
			mu.Unlock()
			if past || ctx.Err() != nil || !q.covers(dir, file) {
				continue
			}
			reader, size, err := open(file.Name)
			if err != nil {
				continue
			}
			data, err := readAll(buffer, reader, size)
			lines := pattern.Lines(data, q.Limit+1)
			mu.Lock()
			if len(lines) > 0 {
				found.add(Hits{path, lines}, q.Limit)
			} else if errors.Is(err, ErrTooLarge) {
				found.TooLarge++
			}
			mu.Unlock()
		}
	})
	return found, err
}

// opener opens the files of one directory, resolving the directory only once where it can.
func (t Tree) opener(dir string) (open func(name string) (io.ReadCloser, int64, error), done func()) {
	if t.Shadow == nil && len(t.Drafts) == 0 {
		if root, err := t.subRoot(dir); err == nil {
			return func(name string) (io.ReadCloser, int64, error) { return openRegular(root, name) }, func() { _ = root.Close() }
		}
	}
	return func(name string) (io.ReadCloser, int64, error) { return t.Open(join(dir, name)) }, func() {}
}

func (t Tree) subRoot(dir string) (*os.Root, error) {
	root, name, err := t.rooted(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenRoot(name)
}
