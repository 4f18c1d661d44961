package session

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// MaxLine is the longest line of a log. Belay moves bodies over 64 KiB into
// blobs, so a longer line is damage.
const MaxLine = 1 << 20

// Blobs gives the contents that a log refers to by hash.
type Blobs interface {
	// Get returns the contents of a blob, or an error if it is missing or altered.
	Get(id string) ([]byte, error)
}

// Ref locates an entry without holding its body.
type Ref struct {
	ID, ParentID, Turn int
	Type               Type
	SubAgent           bool
	Untrusted          bool // a result that may hold outside content

	offset int64
	length int
}

// Damage is a line that is not an entry. Reading goes on past it.
type Damage struct {
	Line   int
	Offset int64
	Bytes  int64
	Torn   bool // the file ends in the middle of this line
}

func (d Damage) String() string {
	return fmt.Sprintf("line %d (%d bytes at offset %d) is not a log entry", d.Line, d.Bytes, d.Offset)
}

// Log is an open log. It keeps an index and reads bodies on demand, so its
// memory follows the number of entries and not their size. Its methods may be
// called from several goroutines, except Refresh.
type Log struct {
	Path   string
	Header Header
	Refs   []Ref // in file order
	Damage []Damage
	Head   string // SHA-256 of the last whole line

	file  *os.File
	blobs Blobs
	end   int64 // just past the last whole line
	lines int
}

// Open indexes the log at path. Large entries are fetched from blobs, which
// may be nil for a log that has none.
func Open(path string, blobs Blobs) (*Log, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	log := &Log{Path: path, file: file, blobs: blobs}
	if err = log.readHeader(); err == nil {
		err = log.Refresh()
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return log, nil
}

// ReadHeader reads only the first line of the log at path.
func ReadHeader(path string) (Header, error) {
	file, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer file.Close()
	log := &Log{file: file}
	if err := log.readHeader(); err != nil {
		return Header{}, fmt.Errorf("%s: %w", path, err)
	}
	return log.Header, nil
}

// Close releases the file.
func (l *Log) Close() error { return l.file.Close() }

// Hash is the chain's hash of a line without its newline.
func Hash(line []byte) string {
	sum := sha256.Sum256(line)
	return hex.EncodeToString(sum[:])
}

func (l *Log) readHeader() error {
	line, err := bufio.NewReader(io.LimitReader(l.file, MaxLine)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(line, []byte("\xef\xbb\xbf")) || bytes.HasSuffix(line, []byte("\r\n")) {
		return errors.New("the file was converted (it has a byte-order mark or CRLF line endings), " +
			"which breaks its hash chain; copy the original byte for byte")
	}
	if err != nil || json.Unmarshal(line, &l.Header) != nil || l.Header.Type != "belay-session" {
		return errors.New("not a Belay session: the first line is not its header")
	}
	if l.Header.Version > Version {
		return fmt.Errorf(
			"the session has format %d and this Belay reads up to %d; upgrade Belay",
			l.Header.Version,
			Version,
		)
	}
	l.end = int64(len(line))
	l.lines = 1
	l.Head = Hash(line[:len(line)-1])
	return nil
}

// Refresh indexes what has been appended since the log was opened.
func (l *Log) Refresh() error {
	l.Damage = slices.DeleteFunc(l.Damage, func(d Damage) bool { return d.Torn })
	info, err := l.file.Stat()
	if err != nil || info.Size() <= l.end {
		return err
	}
	unread := info.Size() - l.end
	reader := bufio.NewReaderSize(io.NewSectionReader(l.file, l.end, unread), int(min(unread+1, MaxLine)))
	const usualLine = 400
	l.Refs = slices.Grow(l.Refs, int(min(unread/usualLine, 1<<16)))
	var last []byte
	defer func() {
		if last != nil {
			l.Head = Hash(last)
		}
	}()
	for {
		line, err := reader.ReadSlice('\n')
		size, whole := int64(len(line)), err == nil
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = reader.ReadSlice('\n')
			size += int64(len(line))
		}
		if errors.Is(err, io.EOF) {
			if size > 0 {
				l.Damage = append(l.Damage, Damage{Line: l.lines + 1, Offset: l.end, Bytes: size, Torn: true})
			}
			return nil
		}
		if err != nil {
			return err
		}
		l.lines++
		line = line[:len(line)-1]
		if ref, ok := scanRef(line); ok && whole && ref.ID > l.Leaf() {
			ref.offset = l.end
			ref.length = len(line)
			l.Refs = append(l.Refs, ref)
		} else {
			l.Damage = append(l.Damage, Damage{Line: l.lines, Offset: l.end, Bytes: size})
		}
		last = append(last[:0], line...)
		l.end += size
	}
}

// Leaf is the id of the last entry, which ends the current branch; 0 if there is none.
func (l *Log) Leaf() int {
	if len(l.Refs) == 0 {
		return 0
	}
	return l.Refs[len(l.Refs)-1].ID
}

// Find returns the entry with an id.
func (l *Log) Find(id int) (Ref, bool) {
	if i, ok := l.position(id); ok {
		return l.Refs[i], true
	}
	return Ref{}, false
}

func (l *Log) position(id int) (int, bool) {
	if id >= 1 && id <= len(l.Refs) && l.Refs[id-1].ID == id {
		return id - 1, true
	}
	return slices.BinarySearchFunc(l.Refs, id, func(r Ref, id int) int { return r.ID - id })
}

// parent is the position of an entry's parent, or -1. Where the parent's line
// is damaged, the entry before it stands in, so that damage costs one entry
// and not all that came before.
func (l *Log) parent(ref Ref) int {
	i, ok := l.position(ref.ParentID)
	if !ok {
		i--
	}
	return i
}

// Branch returns the entries from the root to leaf.
func (l *Log) Branch(leaf int) []Ref {
	var branch []Ref
	for i := l.parent(Ref{ParentID: leaf}); i >= 0; i = l.parent(l.Refs[i]) {
		branch = append(branch, l.Refs[i])
	}
	slices.Reverse(branch)
	return branch
}

// Leaves returns the last entry of each branch, oldest first.
func (l *Log) Leaves() []Ref {
	hasChild := make([]bool, len(l.Refs))
	for _, ref := range l.Refs {
		if i := l.parent(ref); i >= 0 {
			hasChild[i] = true
		}
	}
	var leaves []Ref
	for i, ref := range l.Refs {
		if !hasChild[i] {
			leaves = append(leaves, ref)
		}
	}
	return leaves
}

// Only returns those of refs that have one of the types.
func Only(refs []Ref, types ...Type) []Ref {
	var kept []Ref
	for _, ref := range refs {
		if slices.Contains(types, ref.Type) {
			kept = append(kept, ref)
		}
	}
	return kept
}
