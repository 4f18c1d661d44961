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

	text    []wire.ToolCallContent
	diffs   []wire.ToolCallContent
	diffed  int      // bytes in diffs
	named   []string // changes that are not shown as diffs
	unnamed int

	live    string // the end of the output so far
	liveDue bool

	ahead      bool // its first result is the model's assumption, not what happened
	hidden     bool // its updates are held behind an edit that waits
	discarded  bool
	background bool
}

func (c *call) open() bool {
	return c.status == wire.ToolCallStatusPending || c.status == wire.ToolCallStatusInProgress
}

func (c *call) start(status wire.ToolCallStatus) wire.SessionUpdate {
	c.status = status
	return wire.SessionUpdate{ToolCall: &wire.SessionUpdateToolCall{
		ToolCallId: c.id, Title: c.title, Kind: c.kind, Status: status, RawInput: c.input, Locations: c.locations,
	}}
}

func kindOf(tool string) wire.ToolKind {
	switch tool {
	case "read", "ls":
		return wire.ToolKindRead
	case "edit", "write", "apply":
		return wire.ToolKindEdit
	case "grep", "glob":
		return wire.ToolKindSearch
	case "bash":
		return wire.ToolKindExecute
	case "fetch", "websearch":
		return wire.ToolKindFetch
	case "todo":
		return wire.ToolKindThink
	case "plan":
		return wire.ToolKindSwitchMode
	}
	return wire.ToolKindOther
}

func (v *view) abs(path string) string {
	if path = filepath.FromSlash(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.dir, path)
}

// begin announces a call, unless the client knows it. Its id is its number in the log, which a model cannot repeat.
func (v *view) begin(agent string, entry session.Call, status wire.ToolCallStatus) *call {
	if c := v.calls[entry.Number]; c != nil {
		return c
	}
	key := [2]string{agent, entry.ID}
	block := v.asked[key]
	delete(v.asked, key)
	c := &call{id: wire.ToolCallId("call-" + strconv.Itoa(entry.Number)), tool: cmp.Or(entry.Tool, block.Name, "call")}
	c.kind, c.title = kindOf(c.tool), strings.TrimSpace(c.tool+" "+entry.Subject)
	if c.tool == "bash" || c.tool == entry.Subject {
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
	if entry.Subject != "" && slices.Contains([]string{"read", "edit", "write"}, c.tool) {
		c.locations = []wire.ToolCallLocation{{Path: v.abs(entry.Subject)}}
	}
	if n := len(v.waiting); n > 0 {
		c.hidden, v.waiting[n-1].later = true, append(v.waiting[n-1].later, c)
	}
	v.calls[entry.Number] = c
	v.emit(c.start(status))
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
		v.emit(update)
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
	allowed, status := entry.Decision == "allow", wire.ToolCallStatusPending
	if allowed {
		status = wire.ToolCallStatusInProgress
	}
	c := v.begin(agent, entry, status)
	c.background = slices.Contains(entry.Flags, session.FlagBackground)
	if slices.ContainsFunc(v.waiting, func(p *proposal) bool { return p.edit == c }) {
		if allowed {
			v.update(c, status)
			v.release()
		} else {
			v.discard()
		}
	} else if allowed && c.status == wire.ToolCallStatusPending {
		v.update(c, status)
	}
}

func (v *view) finished(agent string, result session.Result) {
	if result.Call == 0 {
		return // a crash came before the call was numbered
	}
	c := v.begin(agent, session.Call{Number: result.Call, ID: result.ID}, wire.ToolCallStatusPending)
	ok := result.Status == session.StatusOK
	if c.discarded || c.ahead && ok {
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
	if c.tool == "todo" && agent == "" {
		plan := &wire.SessionUpdatePlan{Entries: []wire.PlanEntry{}}
		for _, todo := range result.Todos {
			plan.Entries = append(plan.Entries, wire.PlanEntry{
				Content: plain.Text(v.redact(todo.Text)), Status: wire.PlanEntryStatus(todo.Status), Priority: wire.PlanEntryPriorityMedium,
			})
		}
		v.emit(wire.SessionUpdate{Plan: plan})
	}
}

// output shows the end of a running call's output, a few times a second at most.
func (v *view) output(number int, text string) {
	c := v.calls[number]
	if c == nil || !c.open() {
		return
	}
	c.live += text
	if c.live = c.live[max(len(c.live)-maxLiveOutput, 0):]; c.liveDue {
		return
	}
	c.liveDue = true
	time.AfterFunc(outputInterval, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if c.liveDue = false; c.open() {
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
	if c.ahead && c.open() {
		c.status = wire.ToolCallStatusCompleted
	}
	v.update(c, c.status)
}

func (v *view) addDiff(c *call, file session.Change) bool {
	size := int(file.Before.Size + file.After.Size)
	if file.Ignored && c.kind != wire.ToolKindEdit || len(c.diffs) == maxDiffs || c.diffed+size > maxDiffBytes || file.Kind == session.Deleted {
		return false
	}
	before, hasBefore := v.contents(file.Before)
	after, hasAfter := v.contents(file.After)
	if !hasBefore || !hasAfter || file.Before.Blob == file.After.Blob {
		return false
	}
	diff := wire.ToolDiffContent(v.abs(file.Path), after)
	if file.Kind != session.Created {
		diff.Diff.OldText = &before
	}
	c.diffs, c.diffed = append(c.diffs, diff), c.diffed+size
	return true
}

// contents returns a saved file, if it is text.
func (v *view) contents(state session.State) (string, bool) {
	if state.Blob == "" {
		return "", state.Type == ""
	}
	data, err := v.blobs.Get(state.Blob)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	return v.redact(string(data)), true
}
