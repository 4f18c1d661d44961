package planning

import (
	"bytes"
	"io"
	"maps"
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

// keepLastCopies leaves each file that the plan would remove or overwrite, and that may hold a lost one.
func (p *Planner) keepLastCopies() {
	if len(p.lostFiles) == 0 {
		return
	}
	suspects := newSuspicion(p.lostFiles)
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
	why := "left, because it may be the last copy of " + strings.ToValidUTF8(p.Name(p.lostFiles[0].path), "?")
	if len(p.lostFiles) > 1 {
		why += " or of another file that cannot be put back"
	}
	for _, path := range kept[:min(len(kept), mostNamed)] {
		p.say(&p.record.Skipped, path, why)
	}
	if len(kept) > mostNamed {
		p.Leave(plain.Count(len(kept)-mostNamed, "more file") + ": " + why)
	}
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
