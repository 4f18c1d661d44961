package gitstate

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's file format
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/git/gitconfig"
)

// The layout is that of gitformat-index(5).
const (
	statSize     = 40 // ctime, mtime, dev, ino, mode, uid, gid, size
	timesSize    = 16
	modeOffset   = 24
	extendedFlag = 0x4000
)

// entry is one path at one merge stage.
type entry struct {
	name  string
	fixed []byte // stat data, object id and flags
}

// sameValue ignores the cached stat data.
func sameValue(a, b entry) bool {
	return a.name == b.name && bytes.Equal(a.fixed[statSize:], b.fixed[statSize:]) &&
		bytes.Equal(a.fixed[modeOffset:modeOffset+4], b.fixed[modeOffset:modeOffset+4])
}

type index struct {
	entries     []entry
	cachedTrees []byte // the TREE extension
	whole       bool   // it parsed, and is neither split nor sparse
}

func hashSize(files Files) int {
	for key, value := range gitconfig.Settings(files("config")) {
		if key == "extensions.objectformat" && value == "sha256" {
			return sha256.Size
		}
	}
	if head := files("commondir"); head != nil { // a linked worktree, two levels below the config
		return hashSize(func(name string) []byte {
			if name != "config" {
				return nil
			}
			return files("../../config")
		})
	}
	return sha1.Size
}

func parseIndex(data []byte, hash int) index {
	if len(data) == 0 {
		return index{whole: true}
	}
	if len(data) < 12+hash || string(data[:4]) != "DIRC" {
		return index{}
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	rest := data[12 : len(data)-hash]
	var ix index
	previous := ""
	for range count {
		size := statSize + hash + 2
		if len(rest) < size+2 {
			return index{}
		}
		if binary.BigEndian.Uint16(rest[size-2:])&extendedFlag != 0 {
			size += 2
		}
		start, prefix := size, ""
		if version == 4 {
			strip, n := varint(rest[size:])
			if n == 0 || strip > len(previous) {
				return index{}
			}
			start = size + n
			prefix = previous[:len(previous)-strip]
		}
		length := bytes.IndexByte(rest[start:], 0)
		end := start + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) {
			return index{}
		}
		previous = prefix + string(rest[start:start+length])
		ix.entries = append(ix.entries, entry{previous, rest[:size]})
		rest = rest[end:]
	}
	for len(rest) >= 8 {
		if rest[0] < 'A' || rest[0] > 'Z' { // an extension that a reader may not skip
			return ix
		}
		end := min(8+int64(binary.BigEndian.Uint32(rest[4:])), int64(len(rest)))
		if string(rest[:4]) == "TREE" {
			ix.cachedTrees = rest[8:end]
		}
		rest = rest[end:]
	}
	ix.whole = true
	return ix
}

// varint decodes git's offset encoding; n is 0 if it is malformed.
func varint(data []byte) (value, n int) {
	for i, b := range data[:min(len(data), 4)] {
		value = value<<7 | int(b&0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}

func sameIndex(a, b []byte, hash int) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, y := parseIndex(a, hash), parseIndex(b, hash)
	return x.whole == y.whole && (x.whole || len(x.entries) > 0) && slices.EqualFunc(x.entries, y.entries, sameValue)
}

func (ix index) byPath() map[string][]entry {
	paths := make(map[string][]entry, len(ix.entries))
	for _, e := range ix.entries {
		paths[e.name] = append(paths[e.name], e)
	}
	return paths
}

// newest returns the latest modification time that an entry has cached.
func (ix index) newest() time.Time {
	var seconds uint32 = 1
	for _, e := range ix.entries {
		seconds = max(seconds, binary.BigEndian.Uint32(e.fixed[8:]))
	}
	return time.Unix(int64(seconds), 0)
}

// mergeIndex makes in current the changes that lead from one index to another.
// A path that current has staged differently from both is a conflict, and gets
// the value in to.
func mergeIndex(current, from, to index, hash int) (merged []byte, conflicts []string) {
	paths, old, wanted := current.byPath(), from.byPath(), to.byPath()
	same := func(a, b []entry) bool { return slices.EqualFunc(a, b, sameValue) }
	for _, side := range []map[string][]entry{old, wanted} {
		for name := range side {
			if same(old[name], wanted[name]) || same(paths[name], wanted[name]) {
				continue
			}
			if !same(paths[name], old[name]) {
				conflicts = append(conflicts, name)
			}
			paths[name] = nil
			for _, e := range wanted[name] {
				// Its cached times vouch for the file only beside the date of the index that they came from.
				e.fixed = slices.Clone(e.fixed)
				clear(e.fixed[:timesSize])
				paths[name] = append(paths[name], e)
			}
		}
	}
	slices.Sort(conflicts)

	data, count := []byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00"), uint32(0)
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		for _, e := range paths[name] {
			if len(e.fixed) > statSize+hash+2 {
				data[7] = 3 // extended flags need version 3
			}
			data = append(append(data, e.fixed...), name...)
			data = append(data, make([]byte, 8-(len(e.fixed)+len(name))%8)...)
			count++
		}
	}
	binary.BigEndian.PutUint32(data[8:], count)
	sum := sha1.New() //nolint:gosec // git's file format
	if hash == sha256.Size {
		sum = sha256.New()
	}
	sum.Write(data)
	return sum.Sum(data), conflicts
}

// Tracked returns the absolute paths in the repository's index, which read
// supplies, and the directories above them.
func (r Repo) Tracked(read func(path string) ([]byte, error)) map[string]bool {
	files := filesIn(r.Dir, read)
	tracked := map[string]bool{}
	for _, e := range parseIndex(files(indexFile), hashSize(files)).entries {
		for path := filepath.Join(r.Top, e.name); len(path) > len(r.Top) && !tracked[path]; path = filepath.Dir(path) {
			tracked[path] = true
		}
	}
	return tracked
}

func filesIn(dir string, read func(path string) ([]byte, error)) Files {
	return func(name string) []byte {
		data, _ := read(filepath.Join(dir, name))
		return data
	}
}
