package belay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// openSession begins a session, or takes over the one to resume.
func (a *Agent) openSession() (err error) {
	home := store.At(a.options.Home)
	if a.resumed = a.options.Continue || a.options.Resume != ""; !a.resumed {
		a.log = home.Create(session.Header{Dir: a.place.Dir, DryRun: a.options.DryRun})
		return nil
	}
	prefix, from, branches := strings.Cut(a.options.Resume, "@")
	var stored store.Stored
	if prefix == "" {
		stored, err = home.Latest(a.place.Dir, func(header session.Header) bool { return !header.Exec })
	} else {
		stored, err = home.Find(a.place.Dir, prefix)
	}
	if err != nil {
		return err
	}
	if a.log, err = home.Open(stored.Path); err != nil {
		return err
	}
	switch header := a.log.Header; {
	case stored.Path != home.Path(a.place.Dir, stored.ID):
		return fmt.Errorf("session %s belongs to %s; resume it from there", stored.ID, header.Dir)
	case a.options.DryRun && !header.DryRun:
		return fmt.Errorf("session %s is not a dry run and cannot become one; start a new session with --dry-run", stored.ID)
	case header.DryRun && !a.options.DryRun:
		a.notices = append(a.notices, "This session is a dry run, and stays one. `belay apply` lands its changes.")
	}
	if a.log.Repair != "" {
		a.notices = append(a.notices, a.log.Repair)
	}
	if !branches {
		return nil
	}
	entry, err := strconv.Atoi(from)
	if err != nil {
		return fmt.Errorf("%q is not an entry's number; `belay sessions --branches` lists them", from)
	}
	if entry != a.log.Position().Leaf {
		notice := fmt.Sprintf("The conversation goes on from entry %d. Files were left as they are.", entry)
		_, err = a.log.Fork(entry, session.Entry{Type: session.TypeNotice, Body: session.Body{Notice: notice}})
	}
	return err
}

// past is what a session carries over from all its branches.
type past struct {
	settings session.Settings
	spent    session.Total
	lastCall int
}

func (a *Agent) lookBack() (before past, err error) {
	if !a.resumed {
		return before, nil
	}
	log, err := a.log.Log()
	if err != nil {
		return before, err
	}
	for _, damage := range log.Damage {
		a.notices = append(a.notices, fmt.Sprintf("In %s, %s. What it held is lost; the rest was read.", log.Path, damage))
	}
	last := func(types ...session.Type) session.Body {
		for _, ref := range slices.Backward(log.Refs) {
			if slices.Contains(types, ref.Type) {
				if entry, err := log.Entry(ref); err == nil {
					return entry.Body
				}
			}
		}
		return session.Body{Settings: &session.Settings{}, Spend: &session.Spend{}}
	}
	before.settings, before.spent = *last(session.TypeSettings).Settings, last(session.TypeReply, session.TypeSpend).Spend.Total
	if store.Imported(log.Path) {
		before.settings = session.Settings{} // someone else's choice of sandbox and model does not hold here
	}
	// Parallel calls are logged out of order, but never by more than this many entries.
	const reorder = 2000
	calls := session.Only(log.Refs, session.TypeCall, session.TypePending)
	for entry, err := range log.Entries(calls[max(len(calls)-reorder, 0):]) {
		if err == nil {
			before.lastCall = max(before.lastCall, entry.Call.Number)
		}
	}
	return before, nil
}

// resume mends what a crash left open, and rebuilds the conversation.
func (a *Agent) resume() error {
	changed, err := a.gate.Recover()
	if err != nil {
		return err
	}
	if finished, err := a.finishRestore(); err != nil {
		return err
	} else if finished != nil {
		a.notices = append(a.notices, fmt.Sprintf("The last %s had been cut short, and is now finished.", finished.Action))
		a.notices = append(a.notices, finished.Lost...)
	}
	if err := a.discardUnanswered(); err != nil {
		return err
	}
	damage, err := a.reload(changed)
	a.notices = append(a.notices, damage...)
	return err
}

// discardUnanswered forks before the first edit that the model took as made and nobody approved.
func (a *Agent) discardUnanswered() error {
	log, err := a.log.Log()
	if err != nil {
		return err
	}
	pending := session.Only(log.Branch(log.Leaf()), session.TypePending)
	if len(pending) == 0 {
		return nil
	}
	decided := map[int]bool{}
	for entry, err := range log.Entries(session.Only(log.Refs, session.TypeCall)) {
		if err == nil && entry.Call.Decision == "allow" {
			decided[entry.Call.Number] = true
		}
	}
	for entry, err := range log.Entries(pending) {
		if err != nil || decided[entry.Call.Number] {
			continue
		}
		call := *entry.Call
		call.Decision, call.By, call.Reason = "deny", "builtin", "no answer came"
		if _, err := a.log.Fork(entry.ParentID, session.Entry{Type: session.TypeCall, Body: session.Body{Call: &call}}); err != nil {
			return err
		}
		return a.recordInterrupted(call, gate.Discarded)
	}
	return nil
}

func (a *Agent) recordInterrupted(call session.Call, text string) error {
	result := &session.Result{Call: call.Number, ID: call.ID, Status: session.StatusInterrupted, Text: text}
	return a.record(session.Entry{Type: session.TypeResult, Body: session.Body{Result: result}})
}

// reload makes the agent what the current branch says, and returns what could
// not be read. changed says, by call, what calls that a crash cut off had changed.
func (a *Agent) reload(changed map[int]string) (damage []string, err error) {
	log, err := a.log.Log()
	if err != nil {
		return nil, err
	}
	branch := log.Branch(log.Leaf())
	own := slices.DeleteFunc(slices.Clone(branch), func(ref session.Ref) bool { return ref.SubAgent })
	a.recall(log, branch, own)

	start := 0
	for i, ref := range own {
		if ref.Type == session.TypeCompaction {
			start = i
		}
	}
	var conversation loop.Rebuilder
	var seen []session.Seen
	for entry, err := range log.Entries(session.Only(own[start:], session.TypePrompt, session.TypeContext, session.TypeReply, session.TypeResult, session.TypeCompaction)) {
		if err != nil {
			damage = append(damage, fmt.Sprintf("In %s, %v. What it held is lost; the rest was read.", log.Path, err))
			continue
		}
		if conversation.Add(entry); entry.Type == session.TypeResult && entry.Result.ID != "" {
			seen = append(seen, entry.Result.Seen...)
		}
	}
	if err := a.answerOpenCalls(log, own, &conversation, changed); err != nil {
		return nil, err
	}
	a.main.Reset(conversation.Messages())
	a.caller.Recall(seen)
	return damage, nil
}

// answerOpenCalls gives a result to each call of the last step that has none. None is run again.
func (a *Agent) answerOpenCalls(log *session.Log, own []session.Ref, conversation *loop.Rebuilder, changed map[int]string) error {
	started := map[string]session.Call{}
	for i := len(own) - 1; i >= 0 && own[i].Type != session.TypeReply; i-- {
		if entry, err := log.Entry(own[i]); err == nil && entry.Type == session.TypeCall {
			started[entry.Call.ID] = *entry.Call
		}
	}
	for _, block := range conversation.Unanswered() {
		call := started[block.ID]
		result := &session.Result{Call: call.Number, ID: block.ID, Status: session.StatusInterrupted, Text: gate.NotRun}
		if call.Decision == "allow" {
			result.Text = loop.Unknown
		}
		if files := changed[call.Number]; files != "" && call.Number != 0 {
			result.Text += " By then it had changed: " + files
			delete(changed, call.Number)
		}
		entry, err := a.log.Append(session.Entry{Type: session.TypeResult, Body: session.Body{Result: result}})
		if err != nil {
			return err
		}
		conversation.Add(entry)
	}
	for _, call := range slices.Sorted(maps.Keys(changed)) {
		a.tell(loop.Note("Work that was still running when Belay stopped had changed: " + changed[call]))
	}
	return nil
}

// recall restores what outlasts compaction: the system prompt, the user's words, and taint.
func (a *Agent) recall(log *session.Log, branch, own []session.Ref) {
	a.mu.Lock()
	a.prompts, a.logged = nil, false
	a.mu.Unlock()
	a.main.System, a.system, a.toldMode = "", "", ""
	for entry, err := range log.Entries(session.Only(own, session.TypeSettings, session.TypePrompt, session.TypeContext)) {
		switch {
		case err != nil:
		case entry.Type == session.TypeSettings:
			a.system, a.toldMode = cmp.Or(entry.Settings.System, a.system), policy.Mode(entry.Settings.Mode)
			a.main.System = cmp.Or(a.main.System, a.system)
		case entry.Type == session.TypePrompt, entry.Steering:
			a.heard(entry.Message.Text())
		}
	}
	untrusted := slices.DeleteFunc(slices.Clone(branch), func(ref session.Ref) bool { return !ref.Untrusted })
	if len(untrusted) == 0 {
		return
	}
	for entry, err := range log.Entries(untrusted) {
		if err == nil && entry.Result.Untrusted != "" {
			a.gate.RecallUntrusted(*entry.Result)
		}
	}
	for entry, err := range log.Entries(session.Only(log.Refs, session.TypeChanges)) {
		if err == nil {
			a.gate.Changed(entry.Changed.Changes)
		}
	}
}

// afterFork follows a refused speculative edit. What the user said meanwhile is said again.
func (a *Agent) afterFork(abandoned []session.Ref) error {
	log, err := a.log.Log()
	if err != nil {
		return err
	}
	var again []session.Entry
	for entry, err := range log.Entries(session.Only(abandoned, session.TypeContext)) {
		if err == nil {
			again = append(again, entry)
		}
	}
	_, err = a.reload(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox = append(again, a.inbox...)
	return errors.Join(err, a.logSettings(""))
}
