package history

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/history/restore"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/session"
)

// Printer writes views as plain text, redacted and with nothing that a terminal would act on.
type Printer struct {
	W      io.Writer
	Redact func(string) string
}

func (p Printer) line(text string, limit int) string { return plain.Line(p.Redact(text), limit) }

// Filter chooses calls. The zero Filter takes all.
type Filter struct {
	Denied bool
	Tool   string
	Path   string // as in the log; a directory takes what is below it
}

// Takes reports whether the filter lets a call through.
func (f Filter) Takes(call *Call) bool {
	denies := func(c session.Call) bool { return c.Decision == "deny" }
	at := func(path string) bool { return f.Path == "." || strings.HasPrefix(path+"/", f.Path+"/") }
	switch {
	case f.Denied && !denies(call.Call) && !slices.ContainsFunc(call.Further, denies):
		return false
	case f.Tool != "" && !strings.EqualFold(f.Tool, call.Tool):
		return false
	}
	return f.Path == "" || at(strings.TrimPrefix(call.Subject, "./")) || slices.ContainsFunc(Touched(call.Changes), func(t session.Touch) bool { return at(t.Path) })
}

// Log writes a session's turns and calls, with its rewinds where they happened.
func (p Printer) Log(h *History, filter Filter) error {
	out, header := bufio.NewWriter(p.W), h.Log.Header
	about := []string{"session " + p.line(header.ID, 40), header.Time.Local().Format(time.DateTime[:16]), plain.Count(len(h.Calls), "call")}
	if total := h.Costs().Total; total.Requests > 0 {
		about = append(about, total.String())
	}
	if header.DryRun {
		about = append(about, "dry run")
	}
	fmt.Fprintln(out, strings.Join(about, " · "))
	restores, whole := h.Restores, filter == Filter{}
	restoresBefore := func(entry int) {
		for ; len(restores) > 0 && restores[0].Entry < entry; restores = restores[1:] {
			if whole {
				fmt.Fprintf(out, "\n↺ %s\n", restores[0].Summary())
			}
		}
	}
	for _, turn := range h.Turns {
		restoresBefore(turn.Entry)
		calls := slices.DeleteFunc(h.Nested(turn), func(c *Call) bool { return !filter.Takes(c) })
		if len(calls) == 0 && !whole {
			continue
		}
		fmt.Fprintf(out, "\n%s\n", turn.Title(time.Local))
		if turn.Prompt != "" {
			fmt.Fprintf(out, "  > %s\n", p.line(turn.Prompt, 300))
		}
		for _, call := range calls {
			p.call(out, call, strings.Repeat("    ", h.Depth(call)))
		}
		if !whole {
			continue
		}
		for _, notice := range turn.Notices {
			fmt.Fprintf(out, "  ! %s\n", p.line(notice, 300))
		}
		if turn.Answer != "" {
			fmt.Fprintf(out, "  < %s\n", p.line(turn.Answer, 300))
		}
	}
	restoresBefore(h.Log.Leaf() + 1)
	return out.Flush()
}

// Title names a turn, with its time and cost.
func (t *Turn) Title(zone *time.Location) string {
	if t.Entry == 0 {
		return "Before the first prompt"
	}
	title := fmt.Sprintf("Turn %d · %s", t.Number, t.Time.In(zone).Format(time.TimeOnly))
	if len(t.Spends) > 0 {
		title += " · " + t.Cost().String()
	}
	if !t.Current {
		title += " · on an abandoned branch"
	}
	return title
}

// Nested returns a turn's calls, each followed by those of the sub-agent that it started.
func (h *History) Nested(turn *Turn) []*Call {
	children := map[*Call][]*Call{}
	for _, call := range turn.Calls {
		parent := h.parent(call)
		if parent != nil && parent.Turn != turn {
			parent = nil
		}
		children[parent] = append(children[parent], call)
	}
	var ordered []*Call
	var add func(parent *Call)
	add = func(parent *Call) {
		slices.SortFunc(children[parent], func(a, b *Call) int { return a.Number - b.Number })
		for _, call := range children[parent] {
			ordered = append(ordered, call)
			add(call)
		}
	}
	add(nil)
	return ordered
}

// Depth is how many sub-agents deep a call was made.
func (h *History) Depth(call *Call) (depth int) {
	for call = h.parent(call); call != nil; call = h.parent(call) {
		depth++
	}
	return depth
}

func (p Printer) call(out io.Writer, call *Call, indent string) {
	state := ""
	if call.Status != session.StatusOK {
		state = "  [" + p.line(string(call.Status), 20) + "]"
	}
	if !call.Current && call.Turn.Current {
		state += "  [abandoned]"
	}
	fmt.Fprintf(out, "%s%5d  %s %s%s\n", indent, call.Number, p.line(call.Tool, 60), p.line(call.Subject, 160), state)
	indent += "         "
	fmt.Fprintf(out, "%s%s\n", indent, p.line(Verdict(call.Call), 400))
	for _, further := range call.Further {
		fmt.Fprintf(out, "%sthen %s\n", indent, p.line(further.Subject+": "+Verdict(further), 400))
	}
	var notes []string
	for _, changes := range call.Changes {
		notes = append(notes, GitNotes(changes.Changes)...)
		for _, skipped := range changes.Skipped {
			notes = append(notes, "not captured: "+skipped)
		}
	}
	p.list(out, indent, append(describe(net(call.Changes)), notes...), 8)
}

// Verdict says who decided a call, by which rule from where, and in what it ran.
func Verdict(call session.Call) string {
	text := "allowed by "
	if call.Decision != "allow" {
		text = "denied by "
	}
	switch text += call.By; {
	case call.Rule != "":
		text += " " + call.Rule
	case call.By == "mode":
		text += " " + call.Mode
	}
	if call.Source != "" {
		text += " (" + call.Source + ")"
	}
	if call.Rule == "" && call.Reason != "" && (call.Decision != "allow" || call.By == "classifier") {
		text += ": " + call.Reason
	}
	if call.Sandbox != "" {
		text += " · sandbox " + call.Sandbox
	}
	return strings.Join(append([]string{text}, call.Flags...), " · ")
}

func describe(files []session.Change) (lines []string) {
	for _, file := range files {
		if shown(file) && !restore.Same(file.Before, file.After) {
			lines = append(lines, fmt.Sprintf("%-8s %s", file.Kind, file.Path))
		}
	}
	return lines
}

// GitNotes says what changed in repositories.
func GitNotes(changes session.Changes) (notes []string) {
	for _, git := range changes.Git {
		var names []string
		for _, value := range git.Values {
			names = append(names, value.Name)
		}
		for _, ref := range git.Pushed {
			names = append(names, "pushed "+ref)
		}
		if git.Created {
			names = []string{"a new repository in " + git.Dir}
		}
		notes = append(notes, "git      "+strings.Join(names, ", "))
	}
	for _, file := range changes.Files {
		if strings.HasSuffix("/"+file.Path, "/.git") && file.Kind != session.Modified {
			notes = append(notes, fmt.Sprintf("%-8s %s", file.Kind, file.Path))
		}
	}
	return notes
}

func (p Printer) list(out io.Writer, indent string, items []string, most int) {
	for _, item := range items[:min(len(items), most)] {
		fmt.Fprintf(out, "%s%s\n", indent, p.line(item, 400))
	}
	if len(items) > most {
		fmt.Fprintf(out, "%sand %d more\n", indent, len(items)-most)
	}
}

// Summary says in one line what a restore did.
func (r *Restore) Summary() string {
	text := what(r.Restore)
	if r.Action != session.ActionDiscard {
		text += ": " + plain.Count(len(describe(r.Files)), "file")
	}
	if r.From != 0 {
		text += fmt.Sprintf("; the branch that was left ends at entry %d", r.From)
	}
	if !r.Finished {
		text += " (unfinished)"
	}
	return text
}

func what(r session.Restore) string {
	switch {
	case r.Action == session.ActionRewind && r.Call != 0:
		return fmt.Sprintf("Rewind to before call %d", r.Call)
	case r.Action == session.ActionRewind && r.Turn != 0:
		return fmt.Sprintf("Rewind to before turn %d", r.Turn)
	}
	return cmp.Or(map[string]string{
		session.ActionRewind: "Rewind of the apply", session.ActionRedo: "Redo",
		session.ActionApply: "Apply of the dry run", session.ActionDiscard: "Discard of the dry run",
	}[r.Action], "Restore")
}

// Plan writes what a restore does, or would do. All of it is listed unless done is set.
func (p Printer) Plan(plan session.Restore, done bool) error {
	out, most := bufio.NewWriter(p.W), 1<<30
	changes := append(describe(plan.Files), GitNotes(plan.Changes)...)
	switch {
	case !done:
		fmt.Fprintf(out, "%s (nothing has been changed):\n", what(plan))
	case plan.Action == session.ActionDiscard:
		fmt.Fprintf(out, "%s: done. The workspace is untouched.\n", what(plan))
		return out.Flush()
	default:
		most = 50
		fmt.Fprintf(out, "%s: done.\n", what(plan))
	}
	if len(changes) == 0 {
		changes = []string{"no file changes"}
	}
	p.list(out, "  ", changes, most)
	conflict := "conflict "
	if done {
		conflict = "forced   "
	}
	for _, group := range []struct {
		label string
		items []string
	}{{"merged   ", plan.Merged}, {"note     ", plan.Skipped}, {"missing  ", plan.Lost}, {conflict, plan.Conflicts}} {
		p.list(out, "  "+group.label, group.items, most)
	}
	return out.Flush()
}

// Costs writes a session's cost by turn, agent and model.
func (p Printer) Costs(costs Costs) error {
	out := bufio.NewWriter(p.W)
	for _, group := range [][]Cost{costs.ByTurn, costs.ByAgent, costs.ByModel, {costs.Total}} {
		for _, cost := range group {
			fmt.Fprintf(out, "%-40s %14s  %s\n", p.line(cost.Name, 40), plain.Count(cost.Requests, "request"), cost)
		}
		if len(group) > 0 && group[0] != costs.Total {
			fmt.Fprintln(out)
		}
	}
	return out.Flush()
}
