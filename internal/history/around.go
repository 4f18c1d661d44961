package history

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Landed is a record of changes that is in effect in a workspace.
type Landed struct {
	*Changes
	Session string
	Tree    planning.Tree
	At      time.Time
}

// Around reads the sessions that worked on path, and returns their changes that
// are in effect, oldest first.
func Around(home *store.Home, workspace, path string) (made []Landed, unread []error, err error) {
	all, err := home.List("")
	for _, stored := range all {
		header, err := session.ReadHeader(stored.Path)
		if err != nil {
			unread = append(unread, err)
			continue
		}
		tree := TreeOf(home, header, store.LaunchDir(stored.Path, header))
		if stored.Path == home.Path(workspace, stored.ID) {
			tree.Dir = workspace
		}
		if related := tree.Dir == workspace || Related(path, tree.Dir); !related || store.Imported(stored.Path) {
			continue
		}
		log, err := home.Read(stored.Path)
		if err != nil {
			unread = append(unread, err)
			continue
		}
		h := ReadChanges(log)
		_ = log.Close() // it was only read
		made = append(made, h.made(tree)...)
		unread = append(unread, h.Unread...)
	}
	slices.SortStableFunc(made, func(a, b Landed) int { return a.At.Compare(b.At) })
	return made, unread, err
}

// Related reports whether one path is the other, or lies below it.
func Related(a, b string) bool { return nested(a, b) || nested(b, a) }

func nested(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func (h *History) made(tree planning.Tree) (made []Landed) {
	restored := map[int]time.Time{}
	for _, r := range h.Restores {
		for _, entry := range r.Done {
			restored[entry] = r.Time
		}
	}
	real, _ := h.InEffect()
	for _, changes := range real {
		at, later := restored[changes.Entry]
		if !later {
			at = changes.Time
		}
		made = append(made, Landed{changes, h.Log.Header.ID, tree, at})
	}
	return made
}
