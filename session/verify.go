package session

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Fault is the first thing that Verify found wrong.
type Fault struct {
	Line   int // counts from 1, the header
	Reason string
}

func (f *Fault) Error() string { return fmt.Sprintf("line %d: %s", f.Line, f.Reason) }

// Blobs returns the ids of the saved contents that an entry refers to. The blob
// that holds its own body is not among them.
func (e *Entry) Blobs() []string {
	switch {
	case e.Changed != nil:
		return e.Changed.Blobs()
	case e.Restore != nil:
		return e.Restore.Blobs()
	}
	return nil
}

// Bytes returns the log's whole lines, as far as they have been indexed.
func (l *Log) Bytes() *io.SectionReader { return io.NewSectionReader(l.file, 0, l.end) }

// Verify checks the hash chain, that each entry can be read, and each saved
// content once with checkBlob. It returns a *Fault for the first that is wrong.
//
// The chain cannot vouch for its own last line, nor show that it was cut short
// or written anew. Only a head that was noted elsewhere can: if one is given, it
// must be the hash of some line. Verify returns how many lines follow that one.
func (l *Log) Verify(head string, checkBlob func(id string) error) (since int, err error) {
	headLine, broken, err := l.verifyChain(strings.ToLower(head))
	if err != nil {
		return 0, err
	}
	sound := l.Refs
	if broken != nil {
		sound = sound[:min(max(broken.Line-2, 0), len(sound))]
	}
	checked, line := map[string]bool{}, 1
	for entry, err := range l.Entries(sound) {
		line++
		if err != nil {
			return 0, &Fault{line, err.Error()}
		}
		for _, id := range entry.Blobs() {
			if checked[id] {
				continue
			}
			checked[id] = true
			err = checkBlob(id)
			if err != nil {
				return 0, &Fault{line, fmt.Sprintf("blob %s of entry %d: %v", id, entry.ID, err)}
			}
		}
	}
	switch {
	case broken != nil:
		return 0, broken
	case head == "":
		return 0, nil
	case headLine == 0:
		return 0, &Fault{l.lines, "no line has the given head: the log was cut short or written anew, " +
			"or the head is another session's"}
	}
	return l.lines - headLine, nil
}

func (l *Log) verifyChain(head string) (headLine int, broken *Fault, err error) {
	reader := bufio.NewReaderSize(l.Bytes(), MaxLine)
	previous := ""
	for number := 1; ; number++ {
		line, err := reader.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF) && len(l.Damage) > 0:
			return headLine, &Fault{number, "the log ends in the middle of this line; " +
				"resuming the session sets it aside"}, nil
		case errors.Is(err, io.EOF):
			return headLine, nil, nil
		case errors.Is(err, bufio.ErrBufferFull):
			return headLine, &Fault{number, "it is too long to be an entry"}, nil
		case err != nil:
			return 0, nil, err
		}
		line = line[:len(line)-1]
		if number > 1 {
			ref, ok := scanRef(line)
			_, prev, _ := bytes.Cut(line, []byte(`,"prev":"`))
			switch {
			case !ok:
				return headLine, &Fault{number, "it is not a log entry"}, nil
			case ref.ID != number-1:
				return headLine, &Fault{number, fmt.Sprintf("entry %d stands where entry %d belongs: "+
					"lines were removed, added or reordered", ref.ID, number-1)}, nil
			case !bytes.HasPrefix(prev, []byte(previous+`"`)):
				return headLine, &Fault{number - 1, fmt.Sprintf("it does not have the hash that line %d holds of "+
					"it: one of the two was edited", number)}, nil
			}
		}
		previous = Hash(line)
		if previous == head {
			headLine = number
		}
	}
}
