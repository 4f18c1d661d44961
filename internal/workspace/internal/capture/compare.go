package capture

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/git/ignore"
	"github.com/belay/belay/session"
)

// inBulk is State.Skipped for a new file in a bulky tree.
const inBulk = "it is in a tree of dependencies or build output"

// comparison sets a batch's earlier states against what is on disk.
type comparison struct {
	*Recording
	batch   *batch
	isDir   map[string]bool
	ignores map[string]*ignore.Tree
	after   map[string]session.State // filled by changes
}

func (r *Recording) compare(b *batch) *comparison {
	return &comparison{
		Recording: r, batch: b,
		isDir: map[string]bool{}, ignores: map[string]*ignore.Tree{}, after: map[string]session.State{},
	}
}

func (c *comparison) sorted() []*entry {
	return slices.SortedFunc(maps.Values(c.batch.entries), func(a, b *entry) int { return strings.Compare(a.path, b.path) })
}

// now describes path. Below what has become a symlink there is nothing.
func (c *comparison) now(path string) (session.State, error) {
	if !c.realDir(filepath.Dir(path)) {
		return session.State{}, nil
	}
	m, err := c.lstat(path)
	return c.describe(path, m), err
}

func (c *comparison) realDir(dir string) bool {
	is, known := c.isDir[dir]
	if known {
		return is
	}
	if is = c.rootOf(dir) == "" || dir == filepath.Dir(dir); !is {
		now, err := c.now(dir)
		is = err != nil || now.Type == session.TypeDir
	}
	c.isDir[dir] = is
	return is
}

// differs makes a quick judgement: large files go by size and time.
func (c *comparison) differs(e *entry, now session.State) bool {
	before := e.before
	if before.Type != now.Type || before.Mode != now.Mode || before.Size != now.Size || before.Target != now.Target {
		return true
	}
	if now.Type != session.TypeFile {
		return false
	}
	if now.Size > 1<<20 || before.Skipped != "" {
		return before.ModTime != now.ModTime
	}
	old, _ := c.earlier(e)
	data, _ := os.ReadFile(c.View.Real(e.path))
	return !bytes.Equal(old, data)
}

func kind(before, after session.State) string {
	switch {
	case before.Type == "":
		return session.Created
	case after.Type == "":
		return session.Deleted
	}
	return session.Modified
}

func (c *comparison) preview() []session.Change {
	leaf := func(s session.State) bool { return s.Type != "" && s.Type != session.TypeDir }
	entries := slices.DeleteFunc(c.sorted(), func(e *entry) bool { return c.outerGitDir(e.path) != "" })
	for _, e := range entries {
		c.realDir(filepath.Dir(e.path)) // so that the goroutines below only read its cache
	}
	listed := c.listNewDirs(entries)
	touched := make([]session.Change, len(entries))
	inParallel(len(entries), func(i int) {
		e := entries[i]
		if e.before.Type == "" && listed[e.path] {
			touched[i] = session.Change{Path: c.name(e.path), Kind: session.Created}
		} else if now, err := c.now(e.path); err == nil && (leaf(e.before) || leaf(now)) && c.differs(e, now) {
			touched[i] = session.Change{Path: c.name(e.path), Kind: kind(e.before, now)}
		}
	})
	return slices.DeleteFunc(touched, func(change session.Change) bool { return change.Kind == "" })
}

// listNewDirs returns the regular files in the directories that the call made: a listing is quicker than an lstat of each.
func (c *comparison) listNewDirs(entries []*entry) map[string]bool {
	files := make(map[string]bool, len(entries))
	for _, e := range entries {
		if e.before.Type == "" && c.isDir[e.path] {
			inside, _ := c.View.ReadDir(e.path) // then each gets its lstat
			for _, file := range inside {
				files[e.path+separator+file.Name()] = file.Type().IsRegular()
			}
		}
	}
	return files
}

func (c *comparison) changes() session.Changes {
	out := session.Changes{Mechanism: c.mechanism}
	var entries []*entry
	var files []session.Change
	repos := repositories{comparison: c}
	for _, e := range c.sorted() {
		if repos.take(e) {
			continue
		}
		now, err := c.now(e.path)
		if err != nil {
			c.batch.skip(fmt.Sprintf("%q: its directory can no longer be read", c.name(e.path)))
			continue
		}
		file := session.Change{Path: c.name(e.path), After: now, Ignored: c.ignored(e.path, e.before, now)}
		if file.Ignored && e.before.Type == "" && now.Type == session.TypeFile && c.View == nil && c.inBulkyTree(e.path) {
			file.After.Skipped = inBulk
		}
		entries, files = append(entries, e), append(files, file)
	}
	inParallel(len(files), func(i int) {
		file := &files[i]
		file.Before = c.contents(entries[i])
		if file.After.Skipped == "" {
			file.After = c.keep(file.After, c.View.Real(entries[i].path))
		}
	})
	var missing missingCopies
	for i, file := range files {
		c.after[entries[i].path] = file.After
		if !same(file.Before, file.After) {
			file.Kind = kind(file.Before, file.After)
			out.Files = append(out.Files, file)
			missing.add(file)
		}
	}
	out.Git = repos.changes()
	if failure := c.batch.pending.err; failure != nil {
		c.batch.skip("a crash would have lost this record: " + failure.Error())
	}
	out.Skipped = append(slices.Clone(c.batch.skipped), missing.lines()...)
	return out
}

// same goes by size and time where one side has no copy.
func same(a, b session.State) bool {
	a.Skipped, b.Skipped = "", ""
	return a == b
}

func (c *comparison) ignored(path string, before, after session.State) bool {
	root := c.rootOf(path)
	if root == "" || c.outerGitDir(path) != "" {
		return false
	}
	if c.ignores[root] == nil {
		c.ignores[root] = ignore.NewTree(root, c.View.ReadFile)
	}
	return c.ignores[root].Ignored(path, after.Type == session.TypeDir || after.Type == "" && before.Type == session.TypeDir)
}

func (c *comparison) inBulkyTree(path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.Dir(path[len(c.rootOf(path)):]), separator), bulky)
}

// inParallel calls fn(0) to fn(n-1).
func inParallel(n int, fn func(int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
			fn(i - 1)
		}
	}
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, n/8) {
		wg.Go(work)
	}
	work()
	wg.Wait()
}

// missingCopies groups the files that have no copy by the reason.
type missingCopies map[string][]string

func (m *missingCopies) add(file session.Change) {
	why := file.Before.Skipped
	if why != "" {
		why = "cannot be put back: " + why
	} else if why = file.After.Skipped; why != "" && why != inBulk {
		why = "can be undone but not redone: " + why
	} else {
		return
	}
	if *m == nil {
		*m = missingCopies{}
	}
	(*m)[why] = append((*m)[why], file.Path)
}

func (m *missingCopies) lines() []string {
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(*m)) {
		paths := (*m)[why]
		subject := paths[0]
		if len(paths) > 1 {
			subject += fmt.Sprintf(" (and %d more)", len(paths)-1)
		}
		lines = append(lines, strings.ToValidUTF8(subject, "?")+" "+why)
	}
	return lines
}
