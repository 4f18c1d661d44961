package workspace

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/store"
)

const (
	// maxOutput is what is kept of a command's output: half from its start, half from its end.
	maxOutput = 30 << 10
	// maxSpill is how much of a longer output goes to a file, for the model to read.
	maxSpill = 64 << 20
	// maxShown is how much is shown while a command runs.
	maxShown = 1 << 20

	// The endings of a call's spill files.
	commandSpill = ".txt"
	resultSpill  = ".result.txt"
)

// OutputDir is where the session's long outputs are kept.
func (w *Workspace) OutputDir() string { return filepath.Join(store.SideDir(w.log.Path), "output") }

func (w *Workspace) spillPath(call int, ending string) string {
	return filepath.Join(w.OutputDir(), strconv.Itoa(call)+ending)
}

// SpillResult moves a call's long result to a file, and returns its start and its end.
func (w *Workspace) SpillResult(call int, text string) string {
	long := newOutput(w.spillPath(call, resultSpill))
	defer long.close()
	_, _ = long.Write([]byte(text)) // it never fails; takeText says if the file could not be written
	return strings.ToValidUTF8(long.takeText(), "")
}

// Spilled returns the start of what a call's output and result left in files, which the model may yet read.
func (w *Workspace) Spilled(call int) []string {
	return []string{readSpill(w.spillPath(call, commandSpill)), readSpill(w.spillPath(call, resultSpill))}
}

func readSpill(path string) string {
	const most = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, most))
	return string(text)
}

// headAndTail keeps the start and the end of what is written to it.
type headAndTail struct {
	limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (h *headAndTail) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	half := h.limit / 2
	h.total += int64(len(p))
	forHead := min(len(p), half-len(h.head))
	h.head = append(h.head, p[:forHead]...)
	forTail := p[max(forHead, len(p)-half):]
	if excess := len(h.tail) + len(forTail) - half; excess > 0 {
		h.tail = h.tail[:copy(h.tail, h.tail[excess:])]
	}
	h.tail = append(h.tail, forTail...)
	return len(p), nil
}

// take returns what was written since the last take. hint says where to find what was cut.
func (h *headAndTail) take(hint string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := string(h.head) + string(h.tail)
	if cut := h.total - int64(len(text)); cut > 0 {
		text = fmt.Sprintf("%s\n[%d bytes cut%s]\n%s", h.head, cut, hint, h.tail)
	}
	h.head = nil
	h.tail = nil
	h.total = 0
	return text
}

// output collects what a command prints, in bounded memory and disk.
type output struct {
	kept      headAndTail
	spillPath string

	mu          sync.Mutex
	show        func(text string)
	halfRune    []byte // the start of a character that the next write completes
	written     int64
	unspilled   []byte // all of it, until there is enough to need the file
	spillFile   *os.File
	spillFailed bool
}

func newOutput(spillPath string) *output {
	return &output{kept: headAndTail{limit: maxOutput}, spillPath: spillPath}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.show != nil && o.written < maxShown {
		o.showWholeRunes(p)
	}
	if room := maxSpill - o.written; room > 0 && !o.spillFailed {
		o.spillFailed = o.spill(p[:min(int64(len(p)), room)]) != nil
	}
	o.written += int64(len(p))
	return o.kept.Write(p)
}

func (o *output) showWholeRunes(p []byte) {
	text := append(o.halfRune, p...)
	whole := len(text)
	for start := whole - 1; start >= 0 && start > whole-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			whole = start
			break
		}
	}
	if whole > 0 {
		o.show(string(text[:whole]))
	}
	o.halfRune = append(o.halfRune[:0], text[whole:]...)
}

func (o *output) spill(p []byte) error {
	if o.spillFile != nil {
		_, err := o.spillFile.Write(p)
		return err
	}
	o.unspilled = append(o.unspilled, p...)
	if len(o.unspilled) <= maxOutput {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(o.spillPath), 0o700); err != nil {
		return err
	}
	var err error
	o.spillFile, err = os.OpenFile(o.spillPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = o.spillFile.Write(o.unspilled)
	o.unspilled = nil
	return err
}

// takeText returns what is new since it was last called.
func (o *output) takeText() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.spillFailed:
		return o.kept.take(", which could not be saved")
	case o.written > maxSpill:
		return o.kept.take(fmt.Sprintf("; the first %d MiB are in %s", maxSpill>>20, o.spillPath))
	}
	return o.kept.take("; read or grep " + o.spillPath + " for all of it")
}

func (o *output) stopShowing() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.show = nil
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.show = nil
	if o.spillFile != nil {
		_ = o.spillFile.Close()
	}
}
