package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func newWorldWithBubblewrap(t *testing.T, profile string) *world {
	w := newWorld(t, func(c *Config) { c.Capture, c.Profile, c.Backend = "journal", profile, "bubblewrap" })
	_, err := w.start().sandbox.Probe("bubblewrap")
	skipWithout(t, err)
	return w
}

func TestChangesThroughAnotherMountAreCaptured(t *testing.T) {
	t.Parallel()
	w := newWorldWithBubblewrap(t, "off")
	w.user("mkdir 'sub dir'; echo 1 >f; echo 1 >'sub dir/g'; ln -s f link")
	const inside = `bwrap --dev-bind / / `
	r := w.captures(inside + `--bind "$PWD" "$OUTSIDE" sh -c 'echo 2 >"$OUTSIDE/link"; cd "$OUTSIDE"; mkdir d; mv f d'`)
	equal(t, summary(r.Changes), "created d, created d/f, deleted f")
	r = w.captures(inside + `--bind "$PWD/sub dir" "$OUTSIDE" sh -c 'rm "$OUTSIDE/g"; touch "$TMPDIR/x"'`)
	equal(t, summary(r.Changes), "deleted sub dir/g")
	r = w.captures(inside + `--tmpfs "$OUTSIDE" --bind "$PWD/d/f" "$OUTSIDE/one" sh -c 'echo 3 >"$OUTSIDE/one"'`)
	equal(t, summary(r.Changes), "modified d/f")
}

func TestMountPointsOfAnInnerSandboxLeaveNoRecord(t *testing.T) {
	t.Parallel()
	w := newWorldWithBubblewrap(t, "off")
	r := w.captures(`bwrap --dev-bind / / --ro-bind /dev/null "$PWD/.bashrc" --tmpfs "$PWD/d/e" true; rm -r .bashrc d`)
	equal(t, summary(r.Changes), "")
}

func TestUnderTheScanWhatTheSandboxProtectsIsTheUsers(t *testing.T) {
	t.Parallel()
	need(t, "git")
	w := newWorldWithBubblewrap(t, "workspace-write")
	w.user(repository)
	// Inside another journal no call can be watched, as on a Mac.
	inner := `'touch f2 "$TMPDIR/ready"; until [ -e "$TMPDIR/go" ]; do sleep 0.01; done'`
	var output lockedBuffer
	line := helper("belay", w.base, "auto", "workspace-write", "bubblewrap", inner)
	command := Command{Line: line, Unconfined: true, Stdout: &output, Stderr: &output}
	p, err := w.runner.Start(context.Background(), command)
	must(t, err)
	w.awaitFile("../tmp/ready")
	w.user(`git config user.name mine; touch "$TMPDIR/go"`)
	p.Wait()
	equal(t, w.user("git config user.name"), "mine\n")
	contains(t, output.String(), "scan created f2 [the protected file")
}

func TestLossesAreKnownWhenTheCallReturns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *Config) { c.Capture, c.MaxFileSize = "journal", 1<<20 })
	w.user("for f in a b c; do head -c 2000000 /dev/zero >$f; done")
	const tooLarge = "too-large it is larger than 1 MiB"
	equal(t, fmt.Sprint(w.succeeds("rm a").process.Losses()), "[{a "+tooLarge+" false}]")

	stopped := w.exec(Command{Line: "rm b", PreventLoss: true})
	equal(t, fmt.Sprint(stopped.Code, stopped.process.Losses(), stopped.Notices), "1 [{b "+tooLarge+" true}] []")
	equal(t, summary(stopped.Changes), "")

	tracking, err := w.runner.Track(9, filepath.Join(w.Dir, "c"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(w.Dir, "c"), nil, 0))
	w.collect(tracking)
	equal(t, fmt.Sprint(tracking.Losses()), "[{c "+tooLarge+" false}]")
}
