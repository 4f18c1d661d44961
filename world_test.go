package belay_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// world is a scratch workspace and home, with the options for an agent in them.
type world struct {
	testing.TB
	belay.Options
	provider *modeltest.Provider
}

func newWorld(t testing.TB) *world {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range []string{"ws", "home", "tmp"} {
		must(t, os.Mkdir(filepath.Join(root, dir), 0o755))
	}
	return &world{TB: t, Options: belay.Options{
		Dir: filepath.Join(root, "ws"), Home: filepath.Join(root, "home", ".belay"), Model: "fake/one", Mode: policy.Bypass, Sandbox: "off",
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"), "TMPDIR=" + filepath.Join(root, "tmp")},
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.Dir, name) }

func (w *world) write(name, text string) {
	w.Helper()
	must(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w, os.WriteFile(w.path(name), []byte(text), 0o644))
}

// configure writes the user's settings, and has them read.
func (w *world) configure(toml string) {
	w.write("../home/.belay/config.toml", toml)
	w.LoadSettings = true
}

const absent = "(absent)"

func (w *world) read(name string) string {
	data, err := os.ReadFile(w.path(name))
	if err != nil {
		return absent
	}
	return string(data)
}

func (w *world) wantFile(name, want string) {
	w.Helper()
	if got := w.read(name); got != want {
		w.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// open makes an agent whose model follows steps, and then says "Done.".
func (w *world) open(steps ...modeltest.Step) *belay.Agent {
	w.Helper()
	return w.openWith(modeltest.Script(append(steps, say("Done."), say("Done."), say("Done."))...))
}

func (w *world) openWith(respond modeltest.Responder) *belay.Agent {
	w.Helper()
	w.provider = modeltest.NewProvider(respond)
	w.Provider = w.provider
	agent, err := belay.New(w.Options)
	must(w, err)
	w.Cleanup(func() { _ = agent.Close() })
	return agent
}

// run takes one turn in a new agent, and closes it.
func (w *world) run(steps ...modeltest.Step) belay.Status {
	w.Helper()
	agent := w.open(steps...)
	w.prompt(agent, "go")
	must(w, agent.Close())
	return agent.Status()
}

func (w *world) prompt(agent *belay.Agent, text string) belay.Result {
	w.Helper()
	result, err := agent.Prompt(context.Background(), text)
	must(w, err)
	return result
}

func (w *world) lastRequest() model.Request {
	requests := w.provider.Requests()
	return requests[len(requests)-1]
}

// results are the results in the model's last request.
func (w *world) results() []model.Block { return blocksOf(w.lastRequest(), model.Result) }

func blocksOf(request model.Request, kind model.BlockType) []model.Block {
	var blocks []model.Block
	for _, message := range request.Messages {
		for _, block := range message.Blocks {
			if block.Type == kind {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

func textOf(request model.Request) string {
	var text strings.Builder
	for _, message := range request.Messages {
		for _, block := range message.Blocks {
			text.WriteString(block.Args + block.Text + "\n")
		}
	}
	return text.String()
}

func (w *world) entries(agent interface{ Status() belay.Status }, types ...session.Type) []session.Entry {
	w.Helper()
	log, err := store.At(w.Home).Read(agent.Status().SessionFile)
	must(w, err)
	defer log.Close()
	var entries []session.Entry
	for entry, err := range log.Entries(session.Only(log.Refs, types...)) {
		must(w, err)
		entries = append(entries, entry)
	}
	return entries
}

func say(text string) modeltest.Step { return modeltest.Step{Text: text} }

// use is a step of one call, whose arguments are given as names and values in turn.
func use(tool string, pairs ...any) modeltest.Step {
	args := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0].(string)] = pair[1]
	}
	text, _ := json.Marshal(args)
	return modeltest.Step{Calls: []modeltest.Call{{Name: tool, Args: string(text)}}}
}

func bash(command string, more ...any) modeltest.Step {
	return use("bash", append(more, "command", command)...)
}

func write(path, content string) modeltest.Step {
	return use("write", "path", path, "content", content)
}

func edit(path, from, to string) modeltest.Step {
	return use("edit", "path", path, "old_string", from, "new_string", to)
}

func together(steps ...modeltest.Step) (all modeltest.Step) {
	for _, step := range steps {
		all.Calls = append(all.Calls, step.Calls...)
	}
	return all
}

func rule(t testing.TB, action policy.Action, text string) policy.Rule {
	parsed, err := policy.ParseRule(text, action)
	must(t, err)
	return parsed
}

func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if want, negated := strings.CutPrefix(part, "!"); strings.Contains(got, want) == negated {
			t.Errorf("want %q in:\n%.2000s", part, got)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}
