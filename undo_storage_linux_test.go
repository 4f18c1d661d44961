package belay_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/session"
)

func (w *world) needProgram(name string) {
	w.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("BELAY_TEST_ALL") == "" {
		w.Skip(err)
	}
}

func (w *world) bytesIn(dir string) (total int64) {
	w.Helper()
	must(w, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

// wantNoCopyOf checks that the store does not have these contents.
func (w *world) wantNoCopyOf(text string) {
	w.Helper()
	blobs := store.At(w.Home).Blobs
	if blobs.Has(session.Hash([]byte(text))) {
		w.Errorf("there is a copy of %q", text)
	}
}

func (w *world) redo(agent *belay.Agent) {
	w.Helper()
	_, err := agent.Redo(context.Background(), belay.RestoreOptions{})
	must(w, err)
}

const manyFiles = "mkdir -p a/sub; for i in $(seq 120); do printf 'file %s\\n2\\n3\\n' $i > a/sub/$i; done; "

func TestAMovedDirectoryGoesBackAndForthWithNoCopy(t *testing.T) {
	w := newWorld(t)
	w.shell(manyFiles)
	before := w.picture()
	agent := w.open(bash("mkdir new; mv a new/b"))
	w.prompt(agent, "go")
	after := w.picture()
	w.rewind(agent, belay.RewindOptions{})
	w.wantPicture(before, "rewound")
	w.redo(agent)
	w.wantPicture(after, "redone")
	w.wantNoCopyOf("file 7\n2\n3\n")
}

func TestEditsInAMovedDirectoryGoBackWithIt(t *testing.T) {
	w := newWorld(t)
	w.shell(manyFiles)
	agent := w.open(bash("sed -i 1s/.*/agent/ a/sub/1"), bash("mv a b"+awaitUser))
	w.meanwhile(agent, func() { w.shell("echo mine >> b/sub/1; sed -i s/3/mine/ b/sub/2; echo mine > b/new") })
	if got := fmt.Sprint(w.blame("b/sub/1")); got != "[agent]" {
		t.Errorf("blame gives the agent %s", got)
	}
	w.rewind(agent, belay.RewindOptions{})
	w.wantFile("a/sub/1", "file 1\n2\n3\nmine\n")
	w.wantFile("a/sub/2", "file 2\n2\nmine\n")
	w.wantFile("b/sub/2", absent)
	w.wantFile("b/new", "mine\n")
}

func TestAFileSavedAtTheOldPlaceOfAMovedOneIsAConflict(t *testing.T) {
	w := newWorld(t)
	w.shell(manyFiles)
	agent := w.open(bash("mv a b" + awaitUser))
	w.meanwhile(agent, func() { w.write("a/sub/5", "mine") })
	w.wantConflict(agent, belay.RewindOptions{}, "a/sub/5: changed since")
}

func TestThePatchOfAMovedDirectoryApplies(t *testing.T) {
	w := newWorld(t)
	w.needProgram("git")
	w.shell(manyFiles)
	agent := w.open(bash("echo 4 >> a/sub/1"), bash("mv a 'b c'"), bash("echo 4 >> 'b c/sub/2'; rm 'b c/sub/3'"))
	w.prompt(agent, "go")
	after := w.picture()
	patch, err := agent.Diff(0)
	must(t, err)
	w.write("../tmp/patch", patch)
	w.rewind(agent, belay.RewindOptions{})
	w.shell("git apply ../tmp/patch")
	w.wantPicture(after, "patched")
}

// install replaces a tree of dependencies with one of the same contents, as npm ci does.
const install = "rm -rf node_modules; mkdir -p node_modules/p; for i in 1 2 3; do echo $i > node_modules/p/$i; done"

func TestDependenciesThatWereInstalledTwiceGo(t *testing.T) {
	for _, turns := range [][]int{{1}, {2, 1}} {
		w := newWorld(t)
		w.write(".gitignore", "node_modules\n")
		before := w.picture()
		agent := w.open(bash(install), say("Done."), bash("sleep 0.02; "+install))
		w.prompt(agent, "install")
		installed := w.picture()
		w.prompt(agent, "again")
		for _, turn := range turns {
			w.wantPicture(installed, fmt.Sprint("before the rewind of turn ", turn))
			w.rewind(agent, belay.RewindOptions{Turn: turn})
		}
		w.wantPicture(before, "rewound")
	}
}

func build(round int) modeltest.Step {
	return bash(fmt.Sprintf("mkdir -p target; echo app %d > target/app; echo part %[1]d > target/part%[1]d", round))
}

func TestBuildOutputThatTheSessionMadeIsNeverCopied(t *testing.T) {
	w := newWorld(t)
	w.write(".gitignore", "target\n")
	w.write("target/app", "the user's build\n")
	before := w.picture()
	w.Resume = w.run(build(1), build(2)).SessionID
	agent := w.open(build(3))
	w.prompt(agent, "again")
	w.wantNoCopyOf("app 1\n")
	w.wantNoCopyOf("app 2\n")

	restored := w.rewind(agent, belay.RewindOptions{})
	wantText(t, fmt.Sprint(restored.Skipped), "1 file of it cannot be put back; build again")
	w.wantFile("target/app", absent)
	w.wantFile("target/part2", "part 2\n")
	w.rewind(agent, belay.RewindOptions{Turn: 1})
	w.wantPicture(before, "rewound")
}

func TestATrackedFileInABuildTreeIsAlwaysCopied(t *testing.T) {
	w := newWorld(t)
	w.needProgram("git")
	w.shell("git init -q; echo target > .gitignore; mkdir target; echo 1 > target/kept; git add -f target")
	agent := w.open(bash("echo 2 > target/kept"), bash("echo 3 > target/kept"))
	w.prompt(agent, "go")
	w.rewind(agent, belay.RewindOptions{Call: 2})
	w.wantFile("target/kept", "2\n")
}

// BenchmarkEditAndBuild reports what 30 rounds of editing and cargo build store, over the size of the final target.
func BenchmarkEditAndBuild(b *testing.B) {
	for b.Loop() {
		w := newWorld(b)
		w.needProgram("cargo")
		home, err := os.UserHomeDir()
		must(b, err)
		w.Env = append(w.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
		w.shell("cargo init -q --name app --vcs git; cargo build -q --offline")
		var steps []modeltest.Step
		for round := range 30 {
			source := fmt.Sprintf("fn main() { println!(\"{:?}\", vec![%d; 3]); }", round)
			steps = append(steps, bash("echo '"+source+"' > src/main.rs; cargo build -q --offline"))
		}
		w.run(steps...)
		wantText(b, w.shell("target/debug/app"), "29")
		stored, target := w.bytesIn(w.Home), w.bytesIn(w.path("target"))
		b.ReportMetric(float64(stored)/1e6, "stored-MB")
		b.ReportMetric(float64(stored)/float64(target), "stored/target")
	}
}

// BenchmarkMoveDirectory times the call until its record is in the log, and then its rewind.
func BenchmarkMoveDirectory(b *testing.B) {
	for _, files := range []int{12_500, 50_000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			for b.Loop() {
				moveDirectory(b, files)
			}
		})
	}
}

func moveDirectory(b *testing.B, files int) {
	w := newWorld(b)
	for i := range files {
		w.write(fmt.Sprintf("a/d%d/f%d", i/100, i), strings.Repeat(fmt.Sprintln(i), 100))
	}
	w.shell("sync")
	agent := w.open(bash("mv a b"), bash("true"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	w.prompt(agent, "go")
	b.ReportMetric(time.Since(start).Seconds(), "move-s")
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(files), "allocated-B/file")
	b.ReportMetric(float64(w.bytesIn(w.Home))/1e6, "stored-MB")
	start = time.Now()
	w.rewind(agent, belay.RewindOptions{})
	b.ReportMetric(time.Since(start).Seconds(), "rewind-s")
}

// BenchmarkInsertsIntoALargeDatabase has rows that do not compress, so that only sharing chunks can save space.
func BenchmarkInsertsIntoALargeDatabase(b *testing.B) {
	for b.Loop() {
		w := newWorld(b)
		w.needProgram("sqlite3")
		w.shell(`sqlite3 db 'create table t(v); insert into t select randomblob(1000) from generate_series(1, 92000)'`)
		insert := bash("sqlite3 db 'insert into t values (randomblob(1000))'")
		var steps []modeltest.Step
		for round := range 8 {
			steps = append(steps, together(insert, bash(fmt.Sprint("echo ", round))))
		}
		start := time.Now()
		agent := w.open(steps...)
		w.prompt(agent, "go")
		b.ReportMetric(time.Since(start).Seconds()/8, "s/insert")
		database := w.bytesIn(w.Dir)
		b.ReportMetric(float64(database)/1e6, "database-MB")
		b.ReportMetric(float64(w.bytesIn(w.Home))/float64(database), "stored/database")
		w.rewind(agent, belay.RewindOptions{})
		wantText(b, w.shell("sqlite3 db 'select count(*) from t; pragma integrity_check'"), "92000\nok")
	}
}
