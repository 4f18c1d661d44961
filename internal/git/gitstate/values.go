package gitstate

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

const (
	indexFile = "index"
	stashLog  = "logs/refs/stash"
)

// PackedRefs is the file that holds the refs which have no file of their own.
const PackedRefs = "packed-refs"

// Role says how a path inside a git directory is recorded.
type Role int

// The roles.
const (
	Ordinary  Role = iota // like any file: config, hooks, MERGE_HEAD
	Value                 // compared by what it means, in Compare
	RemoteLog             // only shows whether there was a push
	Derived               // objects, history and caches, which undo leaves alone
	Transient             // locks and temporary files
)

// RoleOf returns the role of name, a slash-separated path in a git directory.
func RoleOf(name string) Role {
	first, _, _ := strings.Cut(name, "/")
	switch {
	case strings.HasSuffix(name, ".lock"), name == "packed-refs.new", name == "gc.pid",
		first == "objects" && strings.Contains(name, "tmp"), strings.HasPrefix(name, "index.stash."):
		return Transient
	case name == "HEAD", name == indexFile, name == PackedRefs, name == stashLog, first == "refs":
		return Value
	case strings.HasPrefix(name, "logs/refs/remotes/"):
		return RemoteLog
	case strings.HasPrefix(name, "sharedindex."), name == "info/refs":
		return Derived
	}
	switch first {
	case "objects",
		"logs",
		"lfs",
		"rr-cache",
		"FETCH_HEAD",
		"ORIG_HEAD",
		"COMMIT_EDITMSG",
		"gc.log",
		"fsmonitor--daemon":
		return Derived
	}
	return Ordinary
}

// Files gives the contents of a git directory's file at one moment, or nil.
type Files func(name string) []byte

// Compare returns the values that differ between two moments, given the names
// of the files that were written in between. Packing refs or refreshing the
// index changes no value. It stores the blobs that the values refer to.
func Compare(touched []string, before, after Files, blobs *blob.Store) ([]session.GitValue, error) {
	var values []session.GitValue
	old, now := refs{files: before}, refs{files: after}
	names := map[string]bool{}
	for _, name := range touched {
		switch name {
		case PackedRefs:
			for _, packed := range []map[string]string{old.packed(), now.packed()} {
				for ref := range packed {
					if old.packed()[ref] != now.packed()[ref] {
						names[ref] = true
					}
				}
			}
		case indexFile, stashLog:
			a, b := before(name), after(name)
			if bytes.Equal(a, b) || name == indexFile && sameIndex(a, b, hashSize(after)) {
				continue
			}
			value := session.GitValue{Name: name}
			var err error
			value.Before, err = store(blobs, a)
			if err != nil {
				return nil, err
			}
			value.After, err = store(blobs, b)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		default:
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if a, b := old.value(name), now.value(name); a != b {
			values = append(values, session.GitValue{Name: name, Before: a, After: b})
		}
	}
	return values, nil
}

func store(blobs *blob.Store, data []byte) (string, error) {
	if len(data) == 0 {
		return "", nil
	}
	return blobs.Put(data)
}

// Pushed reports whether the last entry of a remote-tracking ref's log is a push.
func Pushed(log []byte) bool { return bytes.HasSuffix(log, []byte("\tupdate by push\n")) }

// refs reads refs, loose or packed.
type refs struct {
	files Files
	table map[string]string
}

func (r *refs) value(name string) string {
	if loose := bytes.TrimSpace(r.files(name)); len(loose) > 0 {
		return string(loose)
	}
	return r.packed()[name]
}

func (r *refs) packed() map[string]string {
	if r.table == nil {
		r.table = map[string]string{}
		for line := range strings.Lines(string(r.files(PackedRefs))) {
			if id, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && id != "#" {
				r.table[name] = id
			}
		}
	}
	return r.table
}
