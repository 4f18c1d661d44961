package session

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The kinds of Change.
const (
	Created  = "created"
	Modified = "modified"
	Deleted  = "deleted"
)

// The types of State. The empty type means that nothing is at the path.
const (
	TypeFile    = "file"
	TypeDir     = "dir"
	TypeSymlink = "symlink"
)

// The reasons to doubt that a change is the call's alone. A reader treats one
// that it does not know as DoubtShared.
const (
	// DoubtUnwatched marks a change that was made while the call ran, by a writer
	// that nobody saw: under the scan, or just before a crash. A rewind takes it
	// back, keeps a copy, and names it as possibly the user's.
	DoubtUnwatched = "unwatched"
	// DoubtLikelyUser marks a change that a scan found and that looks like the
	// user's: it was made while only a background command ran, after a crash, or by
	// itself in the middle of a long command. A rewind leaves and names it.
	DoubtLikelyUser = "likely-user"
	// DoubtShared marks a change to which someone else is known to have added,
	// where the two parts cannot be told apart. A rewind reports a conflict.
	DoubtShared = "shared"
)

// Changes is what one call changed.
type Changes struct {
	// Files is sorted by path, so a directory comes before what is in it. A
	// rename is a deletion and a creation. If someone else changed a path between
	// two of the call's changes to it, both are listed, the earlier first.
	Files []Change    `json:"files,omitempty"`
	Git   []GitChange `json:"git,omitempty"`
	// Skipped says what was not captured, and why.
	Skipped []string `json:"skipped,omitempty"`
	// Mechanism is "journal", "scan", or "direct" for a file tool.
	Mechanism string `json:"mechanism,omitempty"`
}

// Empty reports whether there is nothing to record.
func (c Changes) Empty() bool { return len(c.Files)+len(c.Git)+len(c.Skipped) == 0 }

// Change is one path's state before and after a call.
//
// In JSON, a byte of a name that is not valid UTF-8 is written as U+0000, which
// no name can hold, and two hex digits.
type Change struct {
	// Path is slash-separated: relative inside the launch directory, absolute elsewhere.
	Path   string `json:"path"`
	Kind   string `json:"kind"`
	Before State  `json:"before,omitzero"`
	After  State  `json:"after,omitzero"`
	// Ignored is set for a path that git ignores.
	Ignored bool `json:"ignored,omitempty"`
	// Doubt says why the change may be the user's, in whole or in part. It is one
	// of the Doubt constants, or empty if the change is known to be the call's.
	Doubt string `json:"doubt,omitempty"`
	// From is set for a file that was moved here and of which no copy was needed.
	// It is the Path of the Change in the same list whose Before is this file.
	From string `json:"from,omitempty"`
	// Built is set for build output of which no copy is kept, since a build makes it again.
	Built bool `json:"built,omitempty"`
}

// State is what is at a path. The zero State is nothing.
type State struct {
	Type string `json:"type,omitempty"`
	// Mode holds the permission, setuid, setgid and sticky bits, as in chmod.
	Mode uint32 `json:"mode,omitempty"`
	// Blob is the id of a file's contents. A file without one has Skipped set.
	Blob string `json:"blob,omitempty"`
	// Target is where a symlink points.
	Target string `json:"target,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// ModTime, in Unix nanoseconds, is kept only for a file without a Blob.
	ModTime int64 `json:"mtime,omitempty"`
	// Owner is "UID:GID". It is kept only when Belay runs as root, who alone can restore it.
	Owner string `json:"owner,omitempty"`
	// Skipped says why there is no copy of the file.
	Skipped string `json:"skipped,omitempty"`
}

// FileMode returns Mode in the form that os.Chmod takes.
func (s State) FileMode() fs.FileMode {
	mode := fs.FileMode(s.Mode).Perm()
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if s.Mode&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}

// GitChange is what a call changed in one git directory, by value. A linked
// worktree has two: its own (HEAD, index) and the common one (refs).
//
// Other files there (config, hooks, MERGE_HEAD) are ordinary Changes. Objects
// are recorded, as ordinary Changes too, only when their repository is deleted.
type GitChange struct {
	// Dir is the git directory, written like Change.Path.
	Dir string `json:"dir"`
	// Created is set if the call made Dir. Neither it nor anything in it is
	// then among the Changes.
	Created bool       `json:"created,omitempty"`
	Values  []GitValue `json:"values,omitempty"`
	// Pushed lists the remote-tracking refs that a push moved.
	Pushed []string `json:"pushed,omitempty"`
}

// GitValue is one value that changed. An empty side means that it did not exist.
type GitValue struct {
	// Name is "HEAD" or a ref's full name, whose value is an object id or
	// "ref: NAME"; or it is "index" or "logs/refs/stash", whose value is a blob id.
	Name   string `json:"name"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Doubt is as in Change.
	Doubt string `json:"doubt,omitempty"`
}

// Blobs returns the ids of all blobs that c refers to.
func (c Changes) Blobs() []string {
	var ids []string
	add := func(pair ...string) {
		for _, id := range pair {
			if id != "" {
				ids = append(ids, id)
			}
		}
	}
	for _, f := range c.Files {
		add(f.Before.Blob, f.After.Blob)
	}
	for _, g := range c.Git {
		for _, v := range g.Values {
			if v.Name == "index" || v.Name == "logs/refs/stash" {
				add(v.Before, v.After)
			}
		}
	}
	return ids
}

// MarshalJSON implements json.Marshaler.
func (c Change) MarshalJSON() ([]byte, error) {
	type plain Change
	return marshalNames((*plain)(&c), &c.Path, &c.From, &c.Before.Target, &c.After.Target)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Change) UnmarshalJSON(data []byte) error {
	type plain Change
	return unmarshalNames(data, (*plain)(c), &c.Path, &c.From, &c.Before.Target, &c.After.Target)
}

// MarshalJSON implements json.Marshaler.
func (g GitChange) MarshalJSON() ([]byte, error) {
	type plain GitChange
	return marshalNames((*plain)(&g), &g.Dir)
}

// UnmarshalJSON implements json.Unmarshaler.
func (g *GitChange) UnmarshalJSON(data []byte) error {
	type plain GitChange
	return unmarshalNames(data, (*plain)(g), &g.Dir)
}

// MarshalJSON implements json.Marshaler.
func (v GitValue) MarshalJSON() ([]byte, error) {
	type plain GitValue
	return marshalNames((*plain)(&v), &v.Name, &v.Before, &v.After)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *GitValue) UnmarshalJSON(data []byte) error {
	type plain GitValue
	return unmarshalNames(data, (*plain)(v), &v.Name, &v.Before, &v.After)
}

// marshalNames escapes names, which are fields of v, and encodes v.
func marshalNames(v any, names ...*string) ([]byte, error) {
	for _, name := range names {
		if utf8.ValidString(*name) {
			continue
		}
		var escaped []byte
		for rest := *name; rest != ""; {
			r, size := utf8.DecodeRuneInString(rest)
			if r == utf8.RuneError && size == 1 {
				escaped = fmt.Appendf(escaped, "\x00%02x", rest[0])
			} else {
				escaped = append(escaped, rest[:size]...)
			}
			rest = rest[size:]
		}
		*name = string(escaped)
	}
	return json.Marshal(v)
}

func unmarshalNames(data []byte, v any, names ...*string) error {
	if err := json.Unmarshal(data, v); err != nil {
		return err
	}
	for _, name := range names {
		if !strings.Contains(*name, "\x00") {
			continue
		}
		parts := strings.Split(*name, "\x00")
		raw := []byte(parts[0])
		for _, part := range parts[1:] {
			b, err := strconv.ParseUint(part[:min(2, len(part))], 16, 8)
			if err != nil || b < utf8.RuneSelf {
				return fmt.Errorf("bad escape in the name %q", *name)
			}
			raw = append(append(raw, byte(b)), part[2:]...)
		}
		*name = string(raw)
	}
	return nil
}
