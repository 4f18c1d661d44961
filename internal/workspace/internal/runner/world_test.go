//go:build unix

package runner

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/internal/workspace/internal/intercept"
	"github.com/belay/belay/internal/workspace/internal/shadow"
	"github.com/belay/belay/session"
)

// world is a scratch machine: a workspace, two homes, a temp directory and somewhere else.
type world struct {
	testing.TB
	Config
	base, outside string
	runner        *Runner
	calls         int
}

func newWorld(t testing.TB, options ...func(*Config)) *world {
	need(t, "bash")
	base, err := os.MkdirTemp("", "belay") //nolint:usetesting // open to another user, and short enough for a socket
	must(t, err)
	t.Cleanup(func() { must(t, shadow.Discard(base)) })
	base, _ = filepath.EvalSymlinks(base)
	w := worldAt(t, base)
	for _, dir := range []string{w.Dir, w.UserHome, w.Temp, w.outside} {
		must(t, os.MkdirAll(dir, 0o755))
	}
	for _, option := range options {
		option(&w.Config)
	}
	return w
}

func worldAt(t testing.TB, base string) *world {
	home := filepath.Join(base, "home")
	belay := filepath.Join(home, ".belay")
	return &world{TB: t, base: base, outside: filepath.Join(base, "outside"), Config: Config{
		Dir: filepath.Join(base, "ws"), UserHome: home, BelayHome: belay, Temp: filepath.Join(base, "tmp"),
		Blobs: blob.New(filepath.Join(belay, "blobs")), PendingDir: filepath.Join(belay, "pending"), Profile: "off",
		Environ: []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + filepath.Join(base, "tmp"), "LC_ALL=C", "OUTSIDE=" + filepath.Join(base, "outside"),
			"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
		},
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func skipWithout(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("BELAY_TEST_ALL") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		skipWithout(t, err)
	}
}

func (w *world) start() *Runner {
	if w.runner == nil {
		if w.Capture == "journal" {
			skipWithout(w, intercept.Available())
		}
		r, err := New(w.Config)
		must(w, err)
		w.runner = r
		w.Cleanup(func() { must(w, r.Close()) })
		if w.Profile != "off" || w.Overlay != "" {
			_, err := r.backend()
			skipWithout(w, err)
		}
	}
	return w.runner
}

// user runs a line as the user would: unseen by Belay.
func (w *world) user(line string) string {
	w.Helper()
	cmd := exec.Command("bash", "-ec", line)
	cmd.Dir, cmd.Env = w.Dir, w.Environ
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

type lockedBuffer struct {
	sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.buf.String()
}

type result struct {
	Exit
	session.Changes
	output  string
	process *Process
}

func (w *world) exec(c Command) result {
	w.Helper()
	var output lockedBuffer
	w.calls++
	c.Call, c.Stdout, c.Stderr = w.calls, &output, &output
	if c.Timeout == 0 {
		c.Timeout = 3 * time.Minute
	}
	p, err := w.start().Start(context.Background(), c)
	must(w, err)
	return result{p.Wait(), w.collect(&p.Tracking), output.String(), p}
}

func (w *world) collect(t *Tracking) session.Changes {
	changes := t.Changes()
	must(w, t.Commit())
	return changes
}

func (w *world) run(line string) result { w.Helper(); return w.exec(Command{Line: line}) }

func (w *world) succeeds(line string) result { w.Helper(); return w.run(line).succeeded(w, line) }

func (w *world) git(line string) result {
	w.Helper()
	return w.exec(Command{Line: line, GitOnly: true}).succeeded(w, line)
}

func (r result) succeeded(t testing.TB, line string) result {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s: exit %d, refusals %q\n%s", line, r.Code, r.Refusals, r.output)
	}
	return r
}

// refuses checks that line fails, and that the refusal holds each of the words.
func (w *world) refuses(line string, words ...string) {
	w.Helper()
	r := w.run(line)
	if r.Code == 0 {
		w.Errorf("%s succeeded:\n%s", line, r.output)
	}
	for _, word := range words {
		if !strings.Contains(strings.Join(r.Refusals, "\n"), word) {
			w.Errorf("%s: the refusals %q do not name %q; output:\n%s", line, r.Refusals, word, r.output)
		}
	}
}

func summary(changes session.Changes) string {
	var parts []string
	for _, c := range changes.Files {
		parts = append(parts, c.Kind+" "+c.Path)
	}
	return strings.Join(parts, ", ")
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q does not hold %q", text, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

// tree is a directory's contents, read without the code under test.
type tree map[string]session.State

func readTree(t testing.TB, root string) tree {
	states := tree{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		state := session.State{Type: session.TypeDir, Mode: uint32(info.Sys().(*syscall.Stat_t).Mode) & 0o7777} //nolint:unconvert // 16 bits on macOS
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			state.Type, state.Blob, state.Size = session.TypeFile, blob.Sum(data), int64(len(data))
		} else if !info.IsDir() {
			state = session.State{Type: session.TypeSymlink}
			state.Target, err = os.Readlink(path)
		}
		states[path[len(root)+1:]] = state
		return err
	}))
	return states
}

// explains checks that changes are exactly the difference between two trees, with every copy stored.
func (w *world) explains(changes session.Changes, before, after tree) error {
	rebuilt := maps.Clone(before)
	for _, c := range changes.Files {
		c.Before.Owner = "" // only root records it
		c.After.Owner = ""
		if c.Before != before[c.Path] || c.Before == c.After {
			return fmt.Errorf("%q: recorded %+v to %+v, but it was %+v", c.Path, c.Before, c.After, before[c.Path])
		}
		rebuilt[c.Path] = c.After
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(rebuilt)), slices.Collect(maps.Keys(after))) {
		if rebuilt[path] != after[path] {
			return fmt.Errorf("%q: the record gives %+v, but it is %+v", path, rebuilt[path], after[path])
		}
	}
	for _, id := range changes.Blobs() {
		if err := w.Blobs.Verify(id); err != nil {
			return err
		}
	}
	return nil
}

// captures runs line and checks that all it changed was recorded.
func (w *world) captures(line string) result {
	w.Helper()
	before := readTree(w, w.Dir)
	r := w.succeeds(line)
	if err := w.explains(r.Changes, before, readTree(w, w.Dir)); err != nil {
		w.Errorf("%s: %v", line, err)
	}
	return r
}

func eachMechanism(t *testing.T, test func(w *world)) {
	for _, mechanism := range []string{"journal", "scan"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, func(c *Config) { c.Capture = mechanism }))
		})
	}
}
