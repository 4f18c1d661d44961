package workspace

import (
	"fmt"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/workspace/internal/files"
)

// Write replaces a file's contents, making its directories, after saving what
// it replaces. The path is absolute, with links resolved.
func (c *Change) Write(path string, data []byte) (Report, error) {
	w := c.workspace
	if err := w.recorder.wait(); err != nil {
		return Report{}, err
	}
	if w.runner.View() == nil {
		speller := fspath.Speller{Covers: fspath.Below(w.setup.Roots...)}
		path = speller.Spell(path) // or the write could give the file another spelling of its name
	}
	tracking, err := w.runner.Track(c.owner.Call, path, files.Scratch(path))
	if err != nil {
		const message = "%s was not written, because what it holds could not be saved for undo: %w"
		return Report{}, &UnrecordedError{fmt.Errorf(message, w.setup.Display(path), err)}
	}
	failure := w.tree().Write(path, data)
	// Even a write that failed may have made directories.
	changes, err := w.recorder.record(tracked{tracker: tracking, owner: c.owner})
	if err != nil {
		return Report{}, err
	}
	return Report{Touched: touchedFiles(changes.Files), Notices: changes.Skipped}, failure
}
