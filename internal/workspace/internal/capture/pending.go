package capture

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/belay/belay/session"
)

// A pending file is named CALL-MECHANISM-TIME.jsonl, and has a line for each
// entry, written before the path changes. A later line for a path replaces an
// earlier one. Hard links are kept in a directory beside it.
const (
	pendingSuffix = ".jsonl"
	linksSuffix   = ".links"
)

// pendingLine has names as bytes, since they need not be UTF-8.
type pendingLine struct {
	Path    []byte        `json:"path"`
	Before  session.State `json:"before"`
	Target  []byte        `json:"target,omitempty"`
	Data    []byte        `json:"data"`
	Link    string        `json:"link,omitempty"`
	Removed bool          `json:"removed,omitempty"`
	Order   int64         `json:"order,omitempty"`
}

type pendingFile struct {
	path   string
	file   *os.File
	links  int
	buffer []byte
	err    error // the first failure to write
}

func (p *pendingFile) open() {
	if p.file != nil || p.err != nil {
		return
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if p.file, p.err = os.OpenFile(p.path, flags, 0o600); errors.Is(p.err, fs.ErrNotExist) {
		if p.err = os.MkdirAll(filepath.Dir(p.path), 0o700); p.err == nil {
			p.file, p.err = os.OpenFile(p.path, flags, 0o600)
		}
	}
}

func (p *pendingFile) write(entries ...*entry) {
	data := p.buffer[:0]
	for _, e := range entries {
		line := pendingLine{Path: []byte(e.path), Before: e.before, Target: []byte(e.before.Target), Data: e.data, Removed: e.removed, Order: e.order}
		if e.link != "" {
			line.Link = filepath.Base(e.link)
		}
		data, _ = fastjson.Append(data, &line, 0) // strings and numbers always encode
		data = append(data, '\n')
	}
	p.buffer = data
	if p.open(); p.err == nil {
		_, p.err = p.file.Write(data)
	}
}

// hold keeps e's file by a hard link, and reports whether that worked.
func (p *pendingFile) hold(e *entry) bool {
	if p.open(); p.links == 0 {
		_ = os.Mkdir(p.path+linksSuffix, 0o700) // a failure shows in Link
	}
	p.links++
	link := filepath.Join(p.path+linksSuffix, strconv.Itoa(p.links))
	if os.Link(e.path, link) != nil {
		return false
	}
	e.link = link
	return true
}

func (p *pendingFile) remove() error {
	if p.file == nil {
		return nil
	}
	err := errors.Join(p.file.Close(), os.Remove(p.path))
	if p.file = nil; p.links > 0 {
		err = errors.Join(err, os.RemoveAll(p.path+linksSuffix))
	}
	return err
}

// readPending passes over a torn last line: its change had not been let through.
func readPending(path string) (map[string]*entry, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries := map[string]*entry{}
	for lines := json.NewDecoder(f); ; {
		var line pendingLine
		if err := lines.Decode(&line); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return entries, nil
		} else if err != nil {
			return entries, fmt.Errorf("%s is damaged: %w", path, err)
		}
		line.Before.Target = string(line.Target)
		e := &entry{path: string(line.Path), before: line.Before, data: line.Data, removed: line.Removed, order: line.Order}
		if line.Link != "" {
			e.link = filepath.Join(path+linksSuffix, filepath.Base(line.Link))
		}
		entries[e.path] = e
	}
}

// Recover returns what the pending files record, oldest call first, with each
// path's present state as its After. It passes over the logged ones. drop removes them all.
func (c *Capture) Recover(logged func(name string) bool) (calls []session.Changed, drop func() error, err error) {
	files, err := os.ReadDir(c.PendingDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	var found []*Recording
	names := map[int][]string{}
	for _, file := range files { // sorted, so a call's batches come in order
		fields := strings.Split(file.Name(), "-")
		call, err := strconv.Atoi(fields[0])
		if err != nil || len(fields) != 3 || !strings.HasSuffix(file.Name(), pendingSuffix) || logged(file.Name()) {
			continue
		}
		names[call] = append(names[call], file.Name())
		if len(found) == 0 || found[len(found)-1].call != call {
			found = append(found, &Recording{Capture: c, call: call, mechanism: fields[1], batch: &batch{}})
		}
		found[len(found)-1].batch.load(filepath.Join(c.PendingDir, file.Name()))
	}
	slices.SortFunc(found, func(a, b *Recording) int { return cmp.Compare(a.call, b.call) })
	for _, r := range slices.Backward(found) {
		if r.mechanism == Scan {
			c.scanner.recoverInto(r.batch)
			break
		}
	}
	keepEarliest(found)
	var covered []string // a call that changed nothing has no entry, so the next one names its records
	for _, r := range found {
		covered = append(covered, names[r.call]...)
		if changes := r.compare(r.batch).changes(); !changes.Empty() {
			calls, covered = append(calls, session.Changed{Call: r.call, Changes: changes, Pending: covered}), nil
		}
	}
	return calls, func() error {
		var errs []error
		for _, file := range files {
			if file.Name() != baselineName {
				errs = append(errs, os.RemoveAll(filepath.Join(c.PendingDir, file.Name())))
			}
		}
		return errors.Join(errs...)
	}, nil
}

// load adds the paths in a pending file that b does not know yet.
func (b *batch) load(path string) {
	entries, err := readPending(path)
	if err != nil {
		b.skip("part of an interrupted call: " + err.Error())
	}
	if b.entries == nil {
		b.entries = map[string]*entry{}
	}
	for path, e := range entries {
		if b.entries[path] == nil {
			b.entries[path] = e
		}
	}
}
