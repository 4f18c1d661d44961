package history

import (
	"path/filepath"
	"slices"
	"unicode"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Interrupted reports whether a crash left changes that are not in the session's log yet.
func Interrupted(log *session.Log) bool {
	ofCall := func(file string) bool {
		return filepath.Ext(file) == ".jsonl" && unicode.IsDigit(rune(filepath.Base(file)[0]))
	}
	return slices.ContainsFunc(store.PendingFiles(log.Path), ofCall) && Unfinished(log) == nil && !store.InUse(log.Path)
}

// Waits reports whether a session has a dry run to apply or a restore to finish.
func Waits(log *session.Log) bool {
	if Unfinished(log) != nil {
		return true
	}
	if !log.Header.DryRun {
		return false
	}
	_, shadow := ReadChanges(log).InEffect()
	return len(shadow) > 0
}
