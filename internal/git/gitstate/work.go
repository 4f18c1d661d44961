package gitstate

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// StagedAt returns the paths in dir's index whose contents git stored at a time that matches.
// The index's own time does not show staging, since `git status` rewrites it.
func StagedAt(dir string, matches func(time.Time) bool) (names []string) {
	common := follow(filepath.Join(dir, "commondir"), "")
	if common == "" {
		common = dir
	}
	files := filesIn(dir, os.ReadFile)
	hash := hashSize(files)
	for _, e := range parseIndex(files(indexFile), hash).entries {
		id := hex.EncodeToString(e.fixed[statSize : statSize+hash])
		info, err := os.Lstat(filepath.Join(common, "objects", id[:2], id[2:]))
		if err == nil && matches(info.ModTime()) {
			names = append(names, e.name)
		}
	}
	return names
}

// BornCheckedOut reports whether a branch began while the git directory own had it checked out, as one does
// with a first commit. Git then writes the same line to both logs. known is false if the branch's log lacks that line.
func BornCheckedOut(common, own, branch string) (born, known bool) {
	branchLog := slices.Collect(strings.Lines(string(filesIn(common, os.ReadFile)("logs/" + branch))))
	if len(branchLog) == 0 {
		return false, false
	}
	previous, _, _ := strings.Cut(branchLog[0], " ")
	if len(objectIDs(previous)) > 0 {
		return false, false
	}
	return strings.Contains(string(filesIn(own, os.ReadFile)("logs/HEAD")), branchLog[0]), true
}
