package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/ui/toolview"
	"github.com/belay/belay/session"
)

// How much of a call the client is shown. The log has all of it.
const (
	maxInput      = 64 << 10
	maxResult     = 16 << 10
	maxLiveOutput = 4 << 10
	maxDiffBytes  = 1 << 20
	maxDiffs      = 20
	maxNamed      = 50

	outputInterval = 100 * time.Millisecond
)

// call is a tool call as the client knows it.
type call struct {
	id        wire.ToolCallId
	tool      string
	title     string
	kind      wire.ToolKind
	input     json.RawMessage
	locations []wire.ToolCallLocation
	status    wire.ToolCallStatus

	text      []wire.ToolCallContent
	diffs     []wire.ToolCallContent
	diffBytes int      // bytes in diffs
	named     []string // changes that are not shown as diffs
	unnamed   int

	live                string // the end of the output so far
	liveUpdateScheduled bool

	speculative bool // its first result is the model's assumption, not what happened
	hidden      bool // its updates are held behind an edit that waits
	discarded   bool
	background  bool
}

func (c *call) isOpen() bool {
	return c.status == wire.ToolCallStatusPending || c.status == wire.ToolCallStatusInProgress
}

func (c *call) start(status wire.ToolCallStatus) wire.SessionUpdate {
	c.status = status
	return wire.SessionUpdate{ToolCall: &wire.SessionUpdateToolCall{
		ToolCallId: c.id, Title: c.title, Kind: c.kind, Status: status, RawInput: c.input, Locations: c.locations,
	}}
}

var protocolKinds = map[toolview.Kind]wire.ToolKind{
	toolview.Read:    wire.ToolKindRead,
	toolview.Search:  wire.ToolKindSearch,
	toolview.Edit:    wire.ToolKindEdit,
	toolview.Apply:   wire.ToolKindEdit,
	toolview.Command: wire.ToolKindExecute,
	toolview.Fetch:   wire.ToolKindFetch,
	toolview.Todo:    wire.ToolKindThink,
	toolview.Plan:    wire.ToolKindSwitchMode,
}

func (v *view) abs(path string) string {
	if path = filepath.FromSlash(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.dir, path)
}

// announce tells the client of a call, unless it knows. The id is its number in the log, which a model cannot repeat.
func (v *view) announce(agent string, entry session.Call, status wire.ToolCallStatus) *call {
	if c := v.calls[entry.Number]; c != nil {
		return c
	}
	key := callKey{agent, entry.ID}
	block := v.unannounced[key]
	delete(v.unannounced, key)
	c := &call{id: wire.ToolCallId("call-" + strconv.Itoa(entry.Number)), tool: cmp.Or(entry.Tool, block.Name, "call")}
	shownAs := toolview.Of(c.tool)
	c.kind = cmp.Or(protocolKinds[shownAs.Kind], wire.ToolKindOther)
	c.title = strings.TrimSpace(c.tool + " " + entry.Subject)
	if shownAs.Kind == toolview.Command || c.tool == entry.Subject {
		c.title = cmp.Or(entry.Subject, c.tool)
	}
	if name, _, _ := strings.Cut(agent, "#"); name != "" {
		c.title = name + ": " + c.title
	}
	c.title = plain.Line(v.redact(c.title), 200)
	if args := cmp.Or(entry.Args, block.Args); len(args) <= maxInput {
		if input := []byte(v.redact(args)); json.Valid(input) {
			c.input = input
		}
	}
	if entry.Subject != "" && shownAs.NamesFile {
		c.locations = []wire.ToolCallLocation{{Path: v.abs(entry.Subject)}}
	}
	if n := len(v.pendingEdits); n > 0 {
		c.hidden = true
		v.pendingEdits[n-1].later = append(v.pendingEdits[n-1].later, c)
	}
	v.calls[entry.Number] = c
	v.sendOrHold(c.start(status))
	return c
}

// update sends a call's state. The protocol replaces content, so all of it is sent.
func (v *view) update(c *call, status wire.ToolCallStatus) {
	c.status = status
	content := slices.Concat(c.text, c.diffs)
	if named := strings.Join(c.named, "\n"); c.unnamed > 0 {
		content = append(content, verbatim("", named+"\nand "+plain.Count(c.unnamed, "more file")+"; see /diff"))
	} else if named != "" {
		content = append(content, verbatim("", named))
	}
	update := wire.UpdateToolCall(c.id, wire.WithUpdateStatus(status))
	if len(content) > 0 {
		update.ToolCallUpdate.Content = wire.PatchSet(content)
	}
	if c.hidden {
		v.sendOrHold(update)
	} else {
		v.send(update)
	}
}

func (v *view) fail(c *call, why string) {
	c.text = []wire.ToolCallContent{wire.ToolContent(wire.TextBlock(why))}
	v.update(c, wire.ToolCallStatusFailed)
}

func (v *view) decided(agent string, entry session.Call) {
	if entry.More {
		return
	}
	allowed := entry.Decision == "allow"
	status := wire.ToolCallStatusPending
	if allowed {
		status = wire.ToolCallStatusInProgress
	}
	c := v.announce(agent, entry, status)
	c.background = slices.Contains(entry.Flags, session.FlagBackground)
	if slices.ContainsFunc(v.pendingEdits, func(p *pendingEdit) bool { return p.edit == c }) {
		if allowed {
			v.update(c, status)
			v.releasePendingEdit()
		} else {
			v.discardPendingEdits()
		}
	} else if allowed && c.status == wire.ToolCallStatusPending {
		v.update(c, status)
	}
}

func (v *view) finished(agent string, result session.Result) {
	if result.Call == 0 {
		return // a crash came before the call was numbered
	}
	c := v.announce(agent, session.Call{Number: result.Call, ID: result.ID}, wire.ToolCallStatusPending)
	ok := result.Status == session.StatusOK
	onlyAssumed := c.speculative && ok
	if c.discarded || onlyAssumed {
		return
	}
	c.text = nil
	if !ok || c.kind != wire.ToolKindEdit {
		c.text = append(c.text, verbatim("", plain.Ends(v.redact(result.Text), maxResult)))
	}
	for _, image := range result.Images {
		c.text = append(c.text, wire.ToolContent(imageBlock(image)))
	}
	if !ok {
		v.update(c, wire.ToolCallStatusFailed)
		return
	}
	v.update(c, wire.ToolCallStatusCompleted)
	if toolview.Of(c.tool).Kind == toolview.Todo && agent == "" {
		plan := &wire.SessionUpdatePlan{Entries: []wire.PlanEntry{}}
		for _, todo := range result.Todos {
			plan.Entries = append(plan.Entries, wire.PlanEntry{
				Content:  plain.Text(v.redact(todo.Text)),
				Status:   wire.PlanEntryStatus(todo.Status),
				Priority: wire.PlanEntryPriorityMedium,
			})
		}
		v.sendOrHold(wire.SessionUpdate{Plan: plan})
	}
}

// output shows the end of a running call's output, a few times a second at most.
func (v *view) output(number int, text string) {
	c := v.calls[number]
	if c == nil || !c.isOpen() {
		return
	}
	c.live += text
	c.live = c.live[max(len(c.live)-maxLiveOutput, 0):]
	if c.liveUpdateScheduled {
		return
	}
	c.liveUpdateScheduled = true
	time.AfterFunc(outputInterval, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		c.liveUpdateScheduled = false
		if c.isOpen() {
			c.text = []wire.ToolCallContent{verbatim("", strings.ToValidUTF8(c.live, ""))}
			v.update(c, c.status)
		}
	})
}

// changed adds what a call did to the files. It is what completes an edit that ran ahead.
func (v *view) changed(changed session.Changed) {
	c := v.calls[changed.Call]
	if c == nil || len(changed.Files) == 0 {
		return
	}
	for _, file := range changed.Files {
		switch {
		case file.Before.Type == session.TypeDir || file.After.Type == session.TypeDir, v.addDiff(c, file):
		case len(c.named) < maxNamed:
			c.named = append(c.named, file.Kind+" "+plain.Line(v.redact(file.Path), 200))
		default:
			c.unnamed++
		}
	}
	if c.speculative && c.isOpen() {
		c.status = wire.ToolCallStatusCompleted
	}
	v.update(c, c.status)
}

func (v *view) addDiff(c *call, file session.Change) bool {
	size := int(file.Before.Size + file.After.Size)
	byProduct := file.Ignored && c.kind != wire.ToolKindEdit
	noRoom := len(c.diffs) == maxDiffs || c.diffBytes+size > maxDiffBytes
	if byProduct || noRoom || file.Kind == session.Deleted {
		return false
	}
	before, hasBefore := v.savedText(file.Before)
	after, hasAfter := v.savedText(file.After)
	if !hasBefore || !hasAfter || file.Before.Blob == file.After.Blob {
		return false
	}
	diff := wire.ToolDiffContent(v.abs(file.Path), after)
	if file.Kind != session.Created {
		diff.Diff.OldText = &before
	}
	c.diffs = append(c.diffs, diff)
	c.diffBytes += size
	return true
}

// savedText returns a saved file, if it is text.
func (v *view) savedText(state session.State) (string, bool) {
	if state.Blob == "" {
		return "", state.Type == ""
	}
	data, err := v.blobs.Get(state.Blob)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	return v.redact(string(data)), true
}
