// Package history reads a session's log as a story: its turns, calls, changes
// and rewinds. Every view of the log and every way back is built on that.
package history

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// History is what happened in a session, on all its branches.
type History struct {
	Log *session.Log
	// Turns, Calls, Changes and Restores are in file order.
	Turns    []*Turn
	Calls    []*Call
	Changes  []*Changes
	Restores []*Restore
	// Unread says which entries could not be read.
	Unread []error

	calls   map[int]*Call
	current map[int]bool // the ids on the current branch
}

// Turn is a prompt and what followed it.
type Turn struct {
	Number  int
	Entry   int // of the prompt
	Time    time.Time
	Prompt  string
	Answer  string
	Current bool // on the current branch
	Calls   []*Call
	Notices []string
	Spends  []Spend
}

// Spend is what one request cost.
type Spend struct {
	Agent, Model string
	Tokens       int
	USD          *float64
}

// Call is a call with its decision, its outcome and its changes.
type Call struct {
	session.Call
	Agent   string
	Turn    *Turn
	Entry   int // its first
	Time    time.Time
	Current bool
	Status  session.Status
	Outside bool           // its result held content from outside
	Further []session.Call // decisions on what it asked for while running
	Changes []*Changes

	allowed int // the entry that let it run
}

// Changes is one record of what a call or a hook changed.
type Changes struct {
	session.Changes
	Entry int
	Time  time.Time
	Call  *Call // nil for a hook's
	Turn  *Turn

	// position is the entry at which the changes count as made. A command's are
	// saved while the model thinks, so later calls may be logged before them.
	position int
}

// Restore is a rewind, a redo, an apply or a discard.
type Restore struct {
	session.Restore
	Entry    int
	Time     time.Time
	Finished bool
}

// Read reads the whole story.
func Read(log *session.Log) *History {
	return read(log, session.TypeReply, session.TypeSpend, session.TypeResult, session.TypeNotice)
}

// ReadChanges reads the turns, calls and changes, without answers, outcomes or costs.
func ReadChanges(log *session.Log) *History { return read(log) }

// reader is the state of one pass over a log.
type reader struct {
	*History
	turnAt map[int]*Turn // by entry
	owners map[*Changes]int
}

func read(log *session.Log, more ...session.Type) *History {
	h := &History{Log: log, calls: map[int]*Call{}, current: map[int]bool{}}
	for _, ref := range log.Branch(log.Leaf()) {
		h.current[ref.ID] = true
	}
	r := reader{History: h, turnAt: make(map[int]*Turn, len(log.Refs)), owners: map[*Changes]int{}}
	var opening *Turn // holds what comes before the first prompt
	for _, ref := range log.Refs {
		turn := r.turnAt[ref.ParentID]
		if ref.Type == session.TypePrompt && !ref.SubAgent {
			turn = &Turn{Number: ref.Turn, Entry: ref.ID, Current: h.current[ref.ID]}
			h.Turns = append(h.Turns, turn)
		} else if turn == nil {
			turn = cmp.Or(opening, &Turn{Current: true})
			if opening == nil {
				opening, h.Turns = turn, append(h.Turns, turn)
			}
		}
		r.turnAt[ref.ID] = turn
	}
	types := append(more, session.TypePrompt, session.TypePending, session.TypeCall, session.TypeChanges, session.TypeRestore)
	for entry, err := range log.Entries(session.Only(log.Refs, types...)) {
		if err != nil {
			h.Unread = append(h.Unread, err)
			continue
		}
		r.add(entry, r.turnAt[entry.ID])
	}
	r.place()
	h.Turns = slices.DeleteFunc(h.Turns, func(t *Turn) bool { return t.Entry == 0 && len(t.Calls)+len(t.Spends) == 0 })
	return h
}

func (r *reader) add(entry session.Entry, turn *Turn) {
	switch entry.Type {
	case session.TypePrompt:
		if entry.Agent == "" {
			turn.Time, turn.Prompt = entry.Time, bare(entry.Message.Text())
		}
	case session.TypeReply, session.TypeSpend:
		if spend := entry.Spend; spend.For != "reserved" {
			usage := spend.Usage
			turn.Spends = append(turn.Spends, Spend{entry.Agent, spend.Model, usage.Input + usage.Output + usage.CacheRead + usage.CacheWrite, spend.USD})
		}
		if entry.Type == session.TypeReply && entry.Agent == "" {
			turn.Answer = plain.Ends(entry.Message.Text(), 16<<10)
		}
	case session.TypePending, session.TypeCall:
		r.addCall(entry, turn)
	case session.TypeResult:
		if call := r.calls[entry.Result.Call]; call != nil {
			call.Status, call.Outside = entry.Result.Status, call.Outside || entry.Result.Untrusted != ""
		}
	case session.TypeChanges:
		changes := &Changes{Changes: entry.Changed.Changes, Entry: entry.ID, Time: entry.Time, Turn: turn, position: entry.ID}
		r.Changes, r.owners[changes] = append(r.Changes, changes), entry.Changed.Call
	case session.TypeRestore:
		r.addRestore(entry)
	case session.TypeNotice:
		turn.Notices = append(turn.Notices, entry.Notice)
	default:
	}
}

// bare takes the marks off a prompt that Belay wrote for the person.
func bare(prompt string) string {
	if rest, ok := strings.CutPrefix(prompt, "<belay-note>"); ok {
		return strings.TrimSuffix(rest, "</belay-note>")
	}
	return prompt
}

func (r *reader) addCall(entry session.Entry, turn *Turn) {
	call := r.calls[entry.Call.Number]
	if call == nil {
		call = &Call{Agent: entry.Agent, Turn: turn, Entry: entry.ID, Time: entry.Time, Status: session.StatusInterrupted}
		r.calls[entry.Call.Number], r.Calls, turn.Calls = call, append(r.Calls, call), append(turn.Calls, call)
	}
	if call.Current = call.Current || r.current[entry.ID]; entry.Call.More && call.Number != 0 {
		call.Further = append(call.Further, *entry.Call)
		return
	}
	call.Call, call.Outside = *entry.Call, slices.Contains(entry.Call.Flags, session.FlagUntrusted)
	if call.Args = ""; call.Decision == "allow" {
		call.allowed = entry.ID
	}
}

func (r *reader) addRestore(entry session.Entry) {
	if entry.Restore.Action != session.ActionFinished {
		r.Restores = append(r.Restores, &Restore{Restore: *entry.Restore, Entry: entry.ID, Time: entry.Time})
	} else if begun := r.restore(entry.Restore.Of); begun != nil {
		begun.Finished, begun.Time = true, entry.Time
		begun.Lost = append(begun.Lost, entry.Restore.Lost...)
	}
}

// place ties changes to their calls, and settles the calls that never ran.
func (r *reader) place() {
	for _, changes := range r.Changes {
		call := r.calls[r.owners[changes]]
		if call == nil {
			continue
		}
		late := len(call.Changes) > 0 && call.Changes[len(call.Changes)-1].Entry > call.allowed
		if !late && !slices.Contains(call.Flags, session.FlagBackground) {
			changes.position, changes.Turn = call.Entry, call.Turn
		}
		changes.Call, call.Changes = call, append(call.Changes, changes)
	}
	for _, call := range r.Calls {
		if call.Decision == "" {
			call.Decision, call.By, call.Reason = "deny", "builtin", "no answer came"
		}
		if call.allowed == 0 && call.Status == session.StatusOK { // the result that it was promised
			call.Status = session.StatusInterrupted
		}
	}
}

func (h *History) restore(entry int) *Restore {
	if i, ok := slices.BinarySearchFunc(h.Restores, entry, func(r *Restore, id int) int { return r.Entry - id }); ok {
		return h.Restores[i]
	}
	return nil
}

// Branch returns the turns of the current branch.
func (h *History) Branch() []*Turn {
	return slices.DeleteFunc(slices.Clone(h.Turns), func(t *Turn) bool { return !t.Current || t.Entry == 0 })
}

// parent returns the call that started the sub-agent that made c, or nil.
func (h *History) parent(c *Call) *Call {
	number, err := strconv.Atoi(c.Agent[strings.LastIndexByte(c.Agent, '#')+1:])
	if err != nil || number >= c.Number {
		return nil
	}
	return h.calls[number]
}

// Touched returns the files that were changed, each once. Directories and git's own files are left out.
func Touched(all []*Changes) []session.Touch {
	touched := []session.Touch{}
	for _, file := range net(all) {
		touched = append(touched, session.Touch{Path: file.Path, Kind: file.Kind})
	}
	return touched
}

// net joins the changes of each file into one.
func net(all []*Changes) []session.Change {
	var files []session.Change
	at := map[string]int{}
	for _, changes := range all {
		for _, file := range changes.Files {
			if i, seen := at[file.Path]; seen {
				files[i].After, files[i].Kind = file.After, session.Modified
			} else {
				at[file.Path], files = len(files), append(files, file)
			}
		}
	}
	for i, file := range files {
		if file.Before.Type == "" {
			files[i].Kind = session.Created
		} else if file.After.Type == "" {
			files[i].Kind = session.Deleted
		}
	}
	return slices.DeleteFunc(files, func(file session.Change) bool { return !shown(file) })
}

// shown reports whether a change is one that people care to see.
func shown(file session.Change) bool {
	leaf := func(s session.State) bool { return s.Type != "" && s.Type != session.TypeDir }
	return (leaf(file.Before) || leaf(file.After)) && !inGit(file.Path)
}

func inGit(path string) bool { return strings.Contains("/"+path+"/", "/.git/") }
