package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
	"unicode"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Garbage is what gc removes. Logs are never among it.
type Garbage struct {
	// Sessions lose their saved contents, and with them rewind, diff and blame.
	Sessions []string `json:"sessions"`
	// Spared says what was left, and why.
	Spared  []string `json:"spared"`
	Blobs   int      `json:"blobs"`
	Bytes   int64    `json:"bytes"`
	Removed bool     `json:"removed"`

	ids   []string
	users map[string][]string // the blobs of each chosen log
}

// FindGarbage finds the blobs that no session needs, given those that are chosen to lose theirs.
func FindGarbage(home *store.Home, chosen func(store.Stored) bool) (*Garbage, error) {
	all, err := home.List("")
	if err != nil {
		return nil, err
	}
	g := &Garbage{Sessions: []string{}, Spared: []string{}, users: map[string][]string{}}
	busy := map[string]bool{} // the workspaces of running sessions, which may rely on any blob of theirs
	for _, stored := range all {
		if store.InUse(stored.Path) {
			busy[filepath.Dir(stored.Path)] = true
		}
	}
	needed, released := map[string]bool{}, map[string]bool{}
	for _, stored := range all {
		saved, waits, err := references(home, stored.Path, needed)
		if err != nil {
			return nil, fmt.Errorf("cannot tell what session %s needs, so nothing was removed: %w; move its file away", stored.ID, err)
		}
		into := needed
		switch {
		case !chosen(stored):
		case busy[filepath.Dir(stored.Path)]:
			g.Spared = append(g.Spared, stored.ID+": a session is running in its directory")
		case waits:
			g.Spared = append(g.Spared, stored.ID+": it has a dry run or a rewind that waits")
		default:
			g.Sessions, g.users[stored.Path], into = append(g.Sessions, stored.ID), saved, released
		}
		for _, id := range saved {
			into[id] = true
		}
	}
	if len(busy) > 0 {
		g.Spared = append(g.Spared, "blobs that no log names: a running session may be about to")
	}
	return g, home.Blobs.Walk(func(id string, info fs.FileInfo) error {
		if !needed[id] && (released[id] || len(busy) == 0) {
			g.ids, g.Blobs, g.Bytes = append(g.ids, id), g.Blobs+1, g.Bytes+info.Size()
		}
		return nil
	})
}

// references returns a session's saved contents. It adds to needed what the log
// cannot be read without, and what an interrupted command had saved.
func references(home *store.Home, path string, needed map[string]bool) (saved []string, waits bool, err error) {
	log, err := home.Read(path)
	if err != nil {
		return nil, false, err
	}
	defer log.Close()
	ids := regexp.MustCompile(`[0-9a-f]{64}`)
	next := 0
	for entry, err := range log.Entries(log.Refs) {
		if next++; err != nil {
			line, _ := log.Line(log.Refs[next-1])
			saved = append(saved, ids.FindAllString(string(line), -1)...)
		}
		needed[entry.Blob], saved = true, append(saved, entry.Blobs()...)
	}
	if log.Header.DryRun {
		_, shadow := ReadChanges(log).InEffect()
		waits = len(shadow) > 0
	}
	for _, file := range pendingFiles(path) {
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		}
		for _, id := range ids.FindAll(data, -1) {
			needed[string(id)] = true
		}
	}
	return saved, waits || Unfinished(log) != nil, nil
}

// pendingFiles returns the records of what the session's commands have changed and the log does not hold yet.
func pendingFiles(logPath string) (files []string) {
	pending := filepath.Join(store.SideDir(logPath), "pending")
	for _, dir := range []string{pending, filepath.Join(pending, "shadow")} {
		entries, _ := os.ReadDir(dir) // most sessions have none
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// Interrupted reports whether a crash left changes that are not in the session's log yet.
func Interrupted(log *session.Log) bool {
	ofCall := func(file string) bool {
		return filepath.Ext(file) == ".jsonl" && unicode.IsDigit(rune(filepath.Base(file)[0]))
	}
	return slices.ContainsFunc(pendingFiles(log.Path), ofCall) && Unfinished(log) == nil && !store.InUse(log.Path)
}

// Remove notes in each session what it loses, and then removes the blobs.
func (g *Garbage) Remove(home *store.Home) error {
	slices.Sort(g.ids)
	for path, ids := range g.users {
		lost := Withheld{}
		for _, id := range ids {
			if _, goes := slices.BinarySearch(g.ids, id); goes {
				lost[id] = "removed by gc on " + time.Now().Format(time.DateOnly)
			}
		}
		if err := withhold(path, lost); err != nil {
			return err
		}
	}
	for _, id := range g.ids {
		if err := home.Blobs.Remove(id); err != nil {
			return err
		}
	}
	g.Removed = true
	return home.Blobs.Sync()
}
