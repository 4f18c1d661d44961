package gate

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/plain"
)

const (
	// MaxText is the most that a tool which pages its own output should return.
	MaxText = 48 << 10
	// maxResult is the longest result that reaches the model whole.
	maxResult = MaxText + 2<<10
	// maxOutput is what is kept of a command's output: half from its start, half from its end.
	maxOutput = 30 << 10
	maxSpill  = 64 << 20
	maxLive   = 1 << 20 // shown while a command runs
)

// ends keeps the start and the end of what is written to it.
type ends struct {
	limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	half := e.limit / 2
	e.total += int64(len(p))
	first := min(len(p), half-len(e.head))
	e.head = append(e.head, p[:first]...)
	rest := p[max(first, len(p)-half):]
	if excess := len(e.tail) + len(rest) - half; excess > 0 {
		e.tail = e.tail[:copy(e.tail, e.tail[excess:])]
	}
	e.tail = append(e.tail, rest...)
	return len(p), nil
}

func (e *ends) String() string { return e.take("") }

// take returns what was written since the last take. whole says where to find what was cut.
func (e *ends) take(whole string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := string(e.head) + string(e.tail)
	if cut := e.total - int64(len(text)); cut > 0 {
		text = fmt.Sprintf("%s\n[%d bytes cut%s]\n%s", e.head, cut, whole, e.tail)
	}
	e.head, e.tail, e.total = nil, nil, 0
	return text
}

// output collects what a command prints, in bounded memory and disk.
type output struct {
	ends
	path string
	live func(text string)

	spilling sync.Mutex
	written  int64
	early    []byte // all of it, until there is enough to need the file
	file     *os.File
	broken   bool
	halfRune []byte
}

func (c *call) newOutput(live func(string)) *output {
	return &output{ends: ends{limit: maxOutput}, path: c.spillPath(c.entry.Number, ".txt"), live: live}
}

func (g *Gate) spillPath(call int, ending string) string {
	return filepath.Join(OutputDir(g.cfg.Log.Path), strconv.Itoa(call)+ending)
}

func (o *output) Write(p []byte) (int, error) {
	o.spilling.Lock()
	defer o.spilling.Unlock()
	if o.live != nil && o.written < maxLive && len(p) > 0 {
		o.show(p)
	}
	if room := maxSpill - o.written; room > 0 && !o.broken {
		o.broken = o.spill(p[:min(int64(len(p)), room)]) != nil
	}
	o.written += int64(len(p))
	return o.ends.Write(p)
}

// show passes output on in whole characters.
func (o *output) show(p []byte) {
	text := append(o.halfRune, p...)
	whole := len(text)
	for start := whole - 1; start >= 0 && start > whole-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			whole = start
			break
		}
	}
	if whole > 0 {
		o.live(string(text[:whole]))
	}
	o.halfRune = append(o.halfRune[:0], text[whole:]...)
}

func (o *output) spill(p []byte) (err error) {
	if o.file == nil {
		if o.early = append(o.early, p...); len(o.early) <= maxOutput {
			return nil
		}
		if o.file, err = createSpill(o.path); err != nil {
			return err
		}
		p, o.early = o.early, nil
	}
	_, err = o.file.Write(p)
	return err
}

func createSpill(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// text returns what is new since it was last called.
func (o *output) text() string {
	o.spilling.Lock()
	defer o.spilling.Unlock()
	whole := "; read or grep " + o.path + " for all of it"
	switch {
	case o.broken:
		whole = ", which could not be saved"
	case o.written > maxSpill:
		whole = fmt.Sprintf("; the first %d MiB are in %s", maxSpill>>20, o.path)
	}
	return o.take(whole)
}

// readSpill returns the start of what went to a file, which the model may yet read.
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

func (o *output) close() {
	o.spilling.Lock()
	defer o.spilling.Unlock()
	if o.live = nil; o.file != nil {
		_ = o.file.Close()
	}
}

// shorten moves a long result to disk, and keeps its ends.
func (c *call) shorten(text string) string {
	if len(text) <= maxResult {
		return text
	}
	long := &output{ends: ends{limit: maxOutput}, path: c.spillPath(c.entry.Number, ".result.txt")}
	defer long.close()
	_, _ = long.Write([]byte(text)) // never fails: text says so if the file could not be written
	return plain.Cut(strings.ToValidUTF8(long.text(), ""), maxResult)
}

func (o *output) stopShowing() {
	o.spilling.Lock()
	defer o.spilling.Unlock()
	o.live = nil
}
