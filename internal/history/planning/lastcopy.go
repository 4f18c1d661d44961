package planning

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// When a file cannot be put back, something that a command made may be all that is
// left of it: its gzip, an archive, a conversion, its pieces. Nothing shows what a
// command read, so whatever could hold the file stays, even under Force.

// lostFile is a file that the plan should put back, and has no copy of.
type lostFile struct {
	path string
	size int64
}

// packedFormats are the first bytes of formats that can hold a file far larger than themselves.
var packedFormats = []string{
	"\x1f\x8b",
	"\x1f\x9d",
	"BZh",
	"\xfd7zXZ",
	"\x5d\x00\x00",
	"\x28\xb5\x2f\xfd",
	"\x04\x22\x4d\x18",
	"LZIP",
	"\x89LZO",
	"PK\x03\x04",
	"7z\xbc\xaf",
	"Rar!",
	"hsqs",
	"QFI\xfb",
	"PAR1",
	"PGDMP",
	"# v2 git bundle",
	"# v3 git bundle",
}

// bytesWritten is the size of what a command left, apart from ignored files, which dependencies would swamp.
// It is -1 for a file tool's change: what the model typed is in the log.
func bytesWritten(changes session.Changes) (total int64) {
	if changes.Mechanism == "direct" {
		return -1
	}
	for _, file := range changes.Files {
		if !file.Ignored {
			total += file.After.Size
		}
	}
	return total
}

// Miss notes a change that an earlier rewind could not take back, unless its file has been put back by hand.
func (p *Planner) Miss(file session.Change) {
	path := p.Abs(file.Path)
	lost := p.identify(path, file.Before)
	if !p.covers(file.Path) || lost.Type != session.TypeFile || lost.Blob != "" || lost.Size == 0 {
		return
	}
	if info, err := os.Lstat(path); err == nil {
		if found := Describe(info); found.Size == lost.Size && !SameContents(found, file.After) {
			return
		}
	}
	p.lostEarlier = append(p.lostEarlier, lostFile{path: path, size: lost.Size})
}

// keepLastCopies leaves each file that the plan would remove or overwrite, and that may hold a lost one.
func (p *Planner) keepLastCopies() {
	lost := slices.Concat(p.lostFiles, p.lostEarlier)
	if len(lost) == 0 {
		return
	}
	suspects := newSuspicion(lost)
	what := "the last copy of " + strings.ToValidUTF8(p.Name(lost[0].path), "?")
	if len(lost) > 1 {
		what += " or of another file that cannot be put back"
	}
	for _, dir := range p.removedRepos {
		if p.keepRepository(dir, suspects) {
			p.say(&p.record.Skipped, dir, "left, because it may hold "+what)
		}
	}
	renamed := p.renamedPaths()
	var kept []string
	for _, path := range slices.Sorted(maps.Keys(p.routes)) {
		r := p.routes[path]
		found := p.disk.at(path)
		destroyed := found.Type == session.TypeFile && !SameContents(found, p.wanted[path]) && !renamed[path]
		if destroyed && r.taken && r.byCommand && !r.built && suspects.mayHold(path, found, r) {
			p.leaveAsFound(path)
			kept = append(kept, path)
		}
	}
	const mostNamed = 20
	why := "left, because it may be " + what
	for _, path := range kept[:min(len(kept), mostNamed)] {
		p.say(&p.record.Skipped, path, why)
	}
	if len(kept) > mostNamed {
		p.Leave(plain.Count(len(kept)-mostNamed, "more file") + ": " + why)
	}
}

// keepRepository leaves a repository that was to go, if its objects could hold a lost file, and
// reports whether it did. If another is to take its place, only the objects stay, within that one.
func (p *Planner) keepRepository(dir string, suspects suspicion) bool {
	const bestDeflation = 1032 // of zlib, with which git stores a file
	var objects []string
	var size int64
	p.disk.walk(dir, func(path string, found session.State) {
		if found.Type == session.TypeFile && isObject(nameIn(dir, path)) && p.after(path).Type == "" {
			objects = append(objects, path)
			size += found.Size
		}
	})
	if len(objects) == 0 || size < suspects.smallest/bestDeflation {
		return false
	}
	if p.after(filepath.Join(dir, "HEAD")).Type == "" {
		p.disk.walk(dir, func(path string, _ session.State) { p.leaveAsFound(path) })
		return true
	}
	for _, object := range objects {
		for path := object; p.after(path).Type == ""; path = filepath.Dir(path) {
			p.leaveAsFound(path)
		}
	}
	return true
}

// suspicion is what is known of the lost files.
type suspicion struct {
	stems    map[string]bool
	smallest int64
}

func newSuspicion(lost []lostFile) suspicion {
	s := suspicion{stems: map[string]bool{}, smallest: lost[0].size}
	for _, file := range lost {
		s.stems[stem(file.path)] = true
		s.smallest = min(s.smallest, file.size)
	}
	return s
}

// stem is a file's name without its endings.
func stem(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "."), ".")
	return name
}

func (s suspicion) mayHold(path string, found session.State, r *route) bool {
	// Encrypting or converting a large file seldom shrinks it by more than this.
	const shrinking, large = 20, 1 << 20
	largeEnough := found.Size >= s.smallest || found.Size >= max(s.smallest/shrinking, large)
	oneOfItsPieces := !r.ignored && r.mostWritten >= s.smallest
	return found.Size > 0 && (largeEnough || oneOfItsPieces || s.stems[stem(path)] || isPacked(path, found))
}

func isPacked(path string, state session.State) bool {
	file, err := open(path, state)
	if err != nil {
		return true // what cannot be looked at may be anything
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16))
	return slices.ContainsFunc(packedFormats, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
}
