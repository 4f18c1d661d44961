package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/history/lines"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

const (
	maxBlamed = 64 << 20
	// maxRenames bounds the files that are compared in search of a renamed and edited one.
	maxRenames = 200
)

// Blamed is a line of a file, and who wrote it.
type Blamed struct {
	Line     int        `json:"line"`
	Text     string     `json:"text"`
	Session  *string    `json:"session"` // nil if no agent did
	Turn     int        `json:"turn,omitempty"`
	Call     int        `json:"call,omitempty"`
	Tool     string     `json:"tool,omitempty"`
	Evidence []Evidence `json:"evidence"`

	by *Changes
}

// trail follows a file's lines back in time.
type trail struct {
	blobs  session.Blobs
	path   string
	blob   string
	text   []string
	open   map[int][]*Blamed // the lines without an author yet, by their place in text
	result []Blamed

	replaced map[[2]string]int // the first record that replaced a path's blob
}

// ErrNoFile reports that the file to blame is not there.
var ErrNoFile = errors.New("there is no such file; `belay log --path` shows what became of one")

// Blame gives each line of the file at path, whose links are resolved, to the call
// that wrote it. unread says what the sessions that worked there could not tell.
func Blame(home *store.Home, workspace, path string) (blamed []Blamed, unread []error, err error) {
	data, err := readText(path)
	if err != nil {
		return nil, nil, err
	}
	made, unread, err := Around(home, workspace, path)
	return follow(home.Blobs, made, path, data), unread, err
}

func readText(path string) ([]byte, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, ErrNoFile)
	} else if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxBlamed {
		return nil, fmt.Errorf("%s is not a text file of at most %d MiB; "+
			"`belay log --path` lists the calls that changed it", path, maxBlamed>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if lines.Binary(data) {
		return nil, fmt.Errorf("%s is binary or UTF-16; `belay log --path` lists the calls that changed it", path)
	}
	return data, nil
}

func follow(blobs session.Blobs, made []Landed, path string, data []byte) []Blamed {
	t := &trail{blobs: blobs, path: path, text: bareLines(data), open: map[int][]*Blamed{}}
	t.replaced = map[[2]string]int{}
	for i, m := range slices.Backward(made) {
		for _, file := range m.Files {
			if file.Before.Blob != "" {
				t.replaced[[2]string{m.Tree.Abs(file.Path), file.Before.Blob}] = i
			}
		}
	}
	t.result = make([]Blamed, len(t.text))
	for i, text := range t.text {
		t.result[i] = Blamed{Line: i + 1, Text: text, Evidence: []Evidence{}}
		t.open[i] = []*Blamed{&t.result[i]}
	}
	for tried := map[string]bool{}; len(t.open) > 0 && t.path != ""; t.path = t.renamedByHand(made, tried) {
		for i := len(made) - 1; i >= 0 && len(t.open) > 0; i-- {
			if touched, returned := t.step(made, i); touched {
				i = returned
				made = made[:returned]
			}
		}
		tried[t.path] = true
	}
	witnesses := Witnesses{}
	for i := range t.result {
		if by := t.result[i].by; by != nil && by.Call != nil {
			t.result[i].Evidence = witnesses.Before(by.Call)
		}
	}
	return t.result
}

// bareLines leaves out line endings and a byte-order mark, whose conversion writes no line.
func bareLines(data []byte) []string {
	text := lines.Split(data)
	for i, line := range text {
		text[i] = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if i == 0 {
			text[i] = strings.TrimPrefix(text[i], "\uFEFF")
		}
	}
	return text
}

// step goes back over record n, if that touched the file, and returns the record that it is now before.
func (t *trail) step(made []Landed, n int) (touched bool, before int) {
	m := made[n]
	name := m.Tree.Name(t.path)
	before = n
	for _, file := range slices.Backward(m.Files) { // a path may be listed twice
		if file.Path != name {
			continue
		}
		touched = true
		path := t.path
		before = t.stepOver(m, file, n)
		if before != n || t.path != path {
			break
		}
	}
	return touched, before
}

// stepOver goes back over one change of record n, and returns the record that it is now before.
func (t *trail) stepOver(m Landed, file session.Change, n int) (before int) {
	if file.From != "" {
		t.path = m.Tree.Abs(file.From)
		return n
	}
	if _, known := t.moveTo(file.After); !known {
		return n
	}
	// Bringing back an earlier version, as git stash pop does, writes no line.
	if first, ok := t.replaced[[2]string{t.path, file.After.Blob}]; ok && first < n {
		return first
	}
	if source, ok := t.source(m, file); ok {
		file.Before = source.Before
		t.path = m.Tree.Abs(source.Path)
	} else if file.Before.Blob == "" && wasMovedAway(m, file) {
		file.Before = session.State{}
	}
	written, _ := t.moveTo(file.Before)
	mayBeUsers := file.Doubt != "" && file.Doubt != session.DoubtUnwatched
	if mayBeUsers || len(written) > 0 && checksOut(m) {
		return n
	}
	for _, line := range written {
		line.Session = &m.Session
		line.Turn = m.Turn.Number
		line.Tool = "hook"
		line.by = m.Changes
		if m.Call != nil {
			line.Turn = m.Call.Turn.Number
			line.Call = m.Call.Number
			line.Tool = m.Call.Tool
		}
	}
	return n
}

func wasMovedAway(m Landed, file session.Change) bool {
	return slices.ContainsFunc(m.Files, func(other session.Change) bool { return other.From == file.Path })
}

// checksOut reports whether a call only had git bring out what was committed before, by anyone.
func checksOut(m Landed) bool {
	if m.Call == nil || m.Call.Tool != "bash" || !strings.Contains(m.Call.Subject, "git") {
		return false
	}
	verbs := strings.Fields("branch checkout cherry-pick clone fetch merge pull rebase reset restore revert stash " +
		"submodule switch worktree")
	brings := func(words []string) bool {
		return len(words) > 1 && words[0] == "git" && slices.Contains(verbs, words[1])
	}
	line := shell.Analyze(m.Call.Subject, shell.Env{Dir: m.Tree.Dir, NoDisk: true})
	return !slices.ContainsFunc(line.Effects, func(e shell.Effect) bool {
		return e.Kind == shell.Write && e.Via == shell.Redirect ||
			e.Runs() && !e.Command.ReadOnly && !slices.ContainsFunc(e.Command.Forms, brings)
	})
}

// moveTo follows the open lines into an earlier version, and returns those that
// it lacks. Where its copy is gone nothing is known, and no line is given to anyone.
func (t *trail) moveTo(state session.State) (lacking []*Blamed, known bool) {
	var earlier []string
	if state.Type == session.TypeFile {
		if state.Blob == t.blob && t.blob != "" {
			return nil, true
		}
		data, err := t.blobs.Get(state.Blob)
		if err != nil {
			clear(t.open)
			return nil, false
		}
		earlier = bareLines(data)
	}
	edits := lines.Diff(earlier, t.text)
	moved := map[string]int{}
	for _, e := range edits {
		for i := e.Start; i < e.End; i++ {
			moved[earlier[i]] = i
		}
	}
	open := make(map[int][]*Blamed, len(t.open))
	for at, blamed := range t.open {
		n, _ := slices.BinarySearchFunc(edits, at+1, func(e lines.Edit, line int) int { return e.ReplStart - line })
		from, kept := at, true
		if n > 0 && at < edits[n-1].ReplEnd {
			from, kept = moved[t.text[at]]
		} else if n > 0 {
			from += edits[n-1].End - edits[n-1].ReplEnd
		}
		switch {
		case !kept:
			lacking = append(lacking, blamed...)
		case open[from] == nil:
			open[from] = blamed
		default:
			open[from] = append(open[from], blamed...)
		}
	}
	t.open = open
	t.text = earlier
	t.blob = state.Blob
	return lacking, true
}

// source finds the file that the same call renamed or copied to this one.
func (t *trail) source(m Landed, file session.Change) (session.Change, bool) {
	if file.Before.Blob == file.After.Blob {
		return file, false
	}
	var gone []session.Change
	for _, other := range m.Files {
		if other.Before.Blob == file.After.Blob && other.Before.Blob != "" {
			return other, true
		}
		if other.After.Type == "" && other.Before.Blob != "" && file.Before.Type == "" {
			gone = append(gone, other)
		}
	}
	for _, other := range gone[:min(len(gone), maxRenames)] {
		if t.resembles(other.Before.Blob) {
			return other, true
		}
	}
	return file, false
}

// renamedByHand finds a file that an agent wrote, that is gone, and that this one resembles.
func (t *trail) renamedByHand(made []Landed, tried map[string]bool) string {
	compared := 0
	for _, m := range slices.Backward(made) {
		for _, file := range m.Files {
			path := m.Tree.Abs(file.Path)
			if tried[path] || len(t.open) == 0 || compared >= maxRenames {
				continue
			}
			tried[path] = true
			if file.After.Blob == "" || !shown(file) {
				continue
			}
			if _, err := os.Lstat(path); err == nil {
				continue
			}
			compared++
			if t.resembles(file.After.Blob) {
				return path
			}
		}
	}
	return ""
}

// resembles reports whether more than half of the lines are shared with a blob.
func (t *trail) resembles(id string) bool {
	data, err := t.blobs.Get(id)
	other := bareLines(data)
	most := max(len(other), len(t.text))
	if err != nil || 2*min(len(other), len(t.text)) <= most {
		return false
	}
	shared := len(other)
	for _, e := range lines.Diff(other, t.text) {
		shared -= e.End - e.Start
	}
	return 2*shared > most
}
