// Package cassette reads a recorded conversation, plays it in place of a model,
// and compares two of them. A cassette is a session's log with its large bodies
// put back inline, so any log serves as one.
package cassette

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const maxSize = 512 << 20

// Tape is the current branch of a recording.
type Tape struct {
	Header session.Header
	Turns  []*Turn
}

// Turn is a prompt and the steps that followed it.
type Turn struct {
	Number int
	Prompt model.Message
	Model  string
	Steps  []*Step
	// Settings were in force at the prompt.
	Settings *session.Settings
}

// Step is a reply and its calls.
type Step struct {
	Reply model.Message
	Calls []*Call
}

// Call is a call as the model made it, and what became of it.
type Call struct {
	model.Block
	Agent    string
	Decided  session.Call
	Result   session.Result
	Children []*Call // those of the sub-agent that it started

	settings *session.Settings // in force when it was decided
}

// Read reads a cassette or a session's log. blobs gives the large entries of a log.
func Read(path string, blobs session.Blobs) (*Tape, error) {
	tape, err := read(path, blobs)
	if err != nil {
		return nil, fmt.Errorf("cassette %s: %w", path, err)
	}
	return tape, nil
}

func read(path string, blobs session.Blobs) (*Tape, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)
	}
	lines := bufio.NewReader(io.LimitReader(file, maxSize))
	if mark, _ := lines.Peek(3); bytes.Equal(mark, []byte("\uFEFF")) {
		_, _ = lines.Discard(len(mark)) // they were just seen
	}
	tape, decoder := &Tape{}, json.NewDecoder(lines)
	if decoder.Decode(&tape.Header) != nil || tape.Header.Type != "belay-session" {
		return nil, errors.New("it does not start with a session's header in UTF-8; make one with --record FILE")
	}
	if tape.Header.Version > session.Version {
		return nil, fmt.Errorf("it has format %d; upgrade Belay", tape.Header.Version)
	}
	var entries []session.Entry
	settings, waiting := &session.Settings{}, map[int]int{}
	for decoder.More() {
		var entry session.Entry
		err := decoder.Decode(&entry)
		if err == nil && entry.Blob != "" {
			var body []byte
			body, err = blobs.Get(entry.Blob)
			if err == nil {
				err = json.Unmarshal(body, &entry.Body)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d cannot be read: %w; record it again", len(entries)+1, err)
		}
		// Settings and answers hold whichever branch they were written on: a refused edit forks the log behind them.
		settings = cmp.Or(entry.Settings, settings)
		settings.System = ""
		entry.Settings = settings
		entry.Changed = nil
		entry.Restore = nil
		entry.Compaction = nil
		if entry.Call != nil && !entry.Call.More {
			if i, answered := waiting[entry.Call.Number]; answered {
				entries[i].Call, entries[i].Settings = entry.Call, settings
			} else if entry.Type == session.TypePending {
				waiting[entry.Call.Number] = len(entries)
			}
		}
		entries = append(entries, entry)
	}
	tape.wind(branch(entries))
	return tape, nil
}

func branch(entries []session.Entry) (kept []session.Entry) {
	for _, entry := range slices.Backward(entries) {
		if len(kept) == 0 || entry.ID == kept[len(kept)-1].ParentID {
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (t *Tape) wind(entries []session.Entry) {
	turn := &Turn{}
	open, numbered := map[string][]*Call{}, map[string]*Call{} // by agent; by "#N"
	for _, entry := range entries {
		switch {
		case entry.Type == session.TypePrompt && entry.Agent == "" && entry.Message != nil:
			turn = &Turn{Number: entry.Turn, Prompt: *entry.Message, Settings: entry.Settings}
		case entry.Type == session.TypeReply && entry.Message != nil:
			step := &Step{Reply: *entry.Message}
			for _, block := range entry.Message.Calls() {
				step.Calls = append(step.Calls, &Call{Block: block, Agent: entry.Agent})
			}
			open[entry.Agent] = step.Calls
			if parent := numbered[entry.Agent[max(strings.LastIndexByte(entry.Agent, '#'), 0):]]; parent != nil {
				parent.Children = append(parent.Children, step.Calls...)
			}
			if entry.Agent != "" {
				continue
			}
			turn.Steps, turn.Model = append(turn.Steps, step), cmp.Or(turn.Model, step.Reply.Origin)
			if len(turn.Steps) == 1 {
				t.Turns = append(t.Turns, turn)
			}
		case entry.Call != nil && !entry.Call.More:
			name := fmt.Sprint("#", entry.Call.Number)
			awaitsThis := func(c *Call) bool { return c.ID == entry.Call.ID && c.Decided.Number == 0 }
			if i := slices.IndexFunc(open[entry.Agent], awaitsThis); i >= 0 && numbered[name] == nil {
				numbered[name] = open[entry.Agent][i]
			}
			if call := numbered[name]; call != nil {
				call.Decided = *entry.Call
				call.settings = entry.Settings
			}
		case entry.Result != nil:
			if call := numbered[fmt.Sprint("#", entry.Result.Call)]; call != nil {
				call.Result = *entry.Result
			}
		}
	}
}
