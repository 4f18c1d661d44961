package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// eachOverlay runs test with the bubblewrap on the PATH, and with the one in
// each directory of $BELAY_TEST_BWRAP: those before 0.11 cannot mount an overlay themselves.
func eachOverlay(t *testing.T, test func(w *world)) {
	t.Parallel()
	for i, dir := range append([]string{"/nonexistent"}, filepath.SplitList(os.Getenv("BELAY_TEST_BWRAP"))...) {
		t.Run(fmt.Sprint("bwrap-", i), func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, func(c *Config) {
				c.Overlay, c.Profile = filepath.Join(c.BelayHome, "overlays", "a,b:c"), "workspace-write"
				c.Environ = append(c.Environ, "PATH="+dir+":"+os.Getenv("PATH"))
			}))
		})
	}
}

// readView reads the merged tree as the file tools do.
func (w *world) readView(dir string, states tree) tree {
	view := w.start().View()
	entries, err := view.ReadDir(filepath.Join(w.Dir, dir))
	must(w, err)
	for _, e := range entries {
		name := filepath.Join(dir, e.Name())
		located, _ := view.Locate(filepath.Join(w.Dir, name))
		info, err := os.Lstat(located)
		must(w, err)
		state := session.State{Type: session.TypeDir, Mode: uint32(info.Mode().Perm())}
		switch {
		case info.IsDir():
			w.readView(name, states)
		case info.Mode().IsRegular():
			data, _ := os.ReadFile(located)
			state.Type, state.Blob, state.Size = session.TypeFile, blob.Sum(data), int64(len(data))
		default:
			state = session.State{Type: session.TypeSymlink}
			state.Target, _ = os.Readlink(located)
		}
		states[name] = state
	}
	return states
}

func TestDryRunRecordsRandomCommandsAndLeavesTheWorkspaceAlone(t *testing.T) {
	eachOverlay(t, func(w *world) {
		w.user("mkdir -p d/e e; for f in a b d/a d/e/b e/a; do echo 1$f >$f; done")
		workspace, random := readTree(w, w.Dir), rand.New(rand.NewPCG(1, 2))
		for range *steps / 2 {
			before, line := w.readView("", tree{}), randomLine(random)
			r := w.succeeds("{ " + line + "; } &>/dev/null; find . -mindepth 1 -printf x")
			after := w.readView("", tree{})
			equal(w, len(r.output), len(after))
			if err := w.explains(r.Changes, before, after); err != nil {
				w.Fatalf("%s: %v", line, err)
			}
		}
		equal(w, fmt.Sprint(readTree(w, w.Dir)), fmt.Sprint(workspace))
	})
}

func TestFileToolsAndCommandsShareOneShadow(t *testing.T) {
	need(t, "git")
	eachOverlay(t, func(w *world) {
		w.user("mkdir d; echo old >d/old; " + repository)
		workspace := readTree(w, w.Dir)
		w.succeeds("rm -r d")
		path := filepath.Join(w.Dir, "d/sub/new")
		tracking, err := w.runner.Track(1, path)
		must(w, err)
		upper, err := w.runner.View().PrepareWrite(path)
		must(w, err)
		must(w, os.WriteFile(upper, []byte("new\n"), 0o644))
		equal(w, summary(w.collect(tracking)), "created d, created d/sub, created d/sub/new")
		equal(w, w.exec(Command{Line: "ls ..; cat new", Dir: filepath.Dir(path)}).output, "sub\nnew\n")
		equal(w, w.exec(Command{Argv: []string{"cat", "new"}, Dir: filepath.Dir(path)}).output, "new\n")
		equal(w, len(w.succeeds("git add -A && git commit -qm two").Git[0].Values), 2)
		equal(w, w.exec(Command{Line: "touch x", ReadOnly: true}).Code, 1)
		w.refuses("touch .git/hooks/pre-commit", "protects")
		w.refuses(helper("dial", "tcp", w.listen("tcp", "127.0.0.1:0")))
		contains(w, fmt.Sprint(w.succeeds("sleep 300 &").Notices), "were ended")
		for _, c := range []Command{{Line: "touch x", Background: true}, {Line: "touch x", Unconfined: true}} {
			_, err := w.runner.Start(context.Background(), c)
			contains(w, fmt.Sprint(err), "dry run")
		}
		equal(w, fmt.Sprint(readTree(w, w.Dir)), fmt.Sprint(workspace))
		equal(w, summary(w.exec(Command{Line: "touch by-hook", Hook: true}).Changes), "created by-hook")
	})
}
