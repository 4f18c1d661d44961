package history

import (
	"slices"
	"strings"

	"github.com/belay/belay/session"
)

// rename is a file that only changed its name.
type rename struct{ from, to string }

// journey is one file's moves that were recorded by name alone.
type journey struct {
	rename
	states []*session.State // those in the records that stand for the file
	blob   string           // its contents, if another change has them
}

// resolveMoves prepares records for a patch. A moved file whose contents some
// change has gets them in its moves too. Any other is taken out, and returned as a rename.
func resolveMoves(all []*Changes) (records [][]session.Change, renames []rename) {
	var journeys []*journey
	arrived := map[string]*journey{} // by the path where the file is
	lastState := map[string]session.State{}
	for _, changes := range all {
		files := slices.Clone(changes.Files)
		records = append(records, files)
		leaving := map[string]*journey{}
		for _, file := range files {
			if file.From == "" {
				continue
			}
			j := arrived[file.From]
			if j == nil {
				j = &journey{rename: rename{from: file.From}}
				if last := lastState[file.From]; last.Size == file.After.Size {
					j.blob = last.Blob
				}
				journeys = append(journeys, j)
			}
			leaving[file.From] = j
		}
		for i := range files {
			file := &files[i]
			if j := leaving[file.Path]; j != nil && file.Before.Type == session.TypeFile && file.Before.Blob == "" {
				j.states = append(j.states, &file.Before)
			} else if j := arrived[file.Path]; j != nil && j.blob == "" {
				j.blob = file.Before.Blob
			}
			delete(arrived, file.Path)
			if j := leaving[file.From]; j != nil {
				j.states = append(j.states, &file.After)
				j.to = file.Path
				arrived[file.Path] = j
			}
			lastState[file.Path] = file.After
		}
	}
	for _, j := range journeys {
		for _, state := range j.states {
			state.Blob = j.blob
			if j.blob == "" {
				*state = session.State{}
			}
		}
		if j.blob == "" && j.from != j.to {
			renames = append(renames, j.rename)
		}
	}
	slices.SortFunc(renames, func(a, b rename) int { return strings.Compare(a.from, b.from) })
	return records, renames
}
