package belay_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model/modeltest"
)

// awaitUser makes a command say that it has come this far, and wait for the test.
const awaitUser = "; touch ../tmp/ready; until [ -e ../tmp/go ]; do sleep 0.01; done"

const gitIdentity = "git config --global user.name t; git config --global user.email t@example.invalid; "

func (w *world) waitUntil(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("it never happened that " + what)
		}
	}
}

func (w *world) awaitCommand() {
	w.Helper()
	w.waitUntil("the command was ready", func() bool { return os.Remove(w.path("../tmp/ready")) == nil })
}

// awaitLetGo returns when the pending record has the state in which the agent left a file.
func (w *world) awaitLetGo(name string) {
	w.Helper()
	line := fmt.Sprintf(`{"path":%q,"update":true,"left"`, base64.StdEncoding.EncodeToString([]byte(w.path(name))))
	w.waitUntil("the agent let go of "+name, func() bool {
		files, _ := filepath.Glob(filepath.Join(w.Home, "sessions", "*", "*.d", "pending", "*.jsonl"))
		for _, file := range files {
			if data, _ := os.ReadFile(file); strings.Contains(string(data), line) {
				return true
			}
		}
		return false
	})
}

// meanwhile takes a turn whose command ends in awaitUser, and calls user while that waits.
func (w *world) meanwhile(agent *belay.Agent, user func()) {
	w.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := agent.Prompt(context.Background(), "go")
		ended <- err
	}()
	w.awaitCommand()
	user()
	w.write("../tmp/go", "")
	must(w, <-ended)
}

func (w *world) wantConflict(agent *belay.Agent, options belay.RewindOptions, words string) {
	w.Helper()
	before := w.picture()
	restored, err := agent.Rewind(context.Background(), options)
	if !errors.Is(err, belay.ErrConflict) {
		w.Fatalf("the rewind gave %v, not a conflict", err)
	}
	wantText(w, strings.Join(restored.Conflicts, "\n"), words)
	w.wantPicture(before, "after the conflict")
}

// blame returns the lines of a file that are given to an agent.
func (w *world) blame(name string) (lines []string) {
	w.Helper()
	blamed, _, err := history.Blame(store.At(w.Home), w.Dir, w.path(name))
	must(w, err)
	for _, line := range blamed {
		if line.Session != nil {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

func TestRewindKeepsWhatTheUserSavesDuringACommand(t *testing.T) {
	for _, save := range []string{"echo mine >> f", "(cat f; echo mine) > .swap; mv .swap f"} {
		for command, agents := range map[string]string{
			"sed -i 1s/.*/x/ f" + awaitUser:                         "[x]",
			": >> f" + awaitUser:                                    "[]",
			"sed -i 1s/.*/x/ f" + awaitUser + "; sed -i 2s/.*/y/ f": "[x y]",
		} {
			w := newWorld(t)
			w.write("f", "1\n2\n3\n")
			agent := w.open(bash(command))
			w.meanwhile(agent, func() {
				w.awaitLetGo("f")
				w.shell(save)
			})
			patch, err := agent.Diff(0)
			must(t, err)
			wantText(t, patch, "!+mine")
			if got := fmt.Sprint(w.blame("f")); got != agents {
				t.Errorf("%s: blame gives the agent %s, want %s", command, got, agents)
			}
			w.rewind(agent, belay.RewindOptions{})
			w.wantFile("f", "1\n2\n3\nmine\n")
		}
	}
}

func TestRewindKeepsWhatTheUserSavesBesideAJob(t *testing.T) {
	w := newWorld(t)
	w.write("f", "1\n2\n3\n")
	agent := w.open(bash("sed -i 1s/.*/x/ f"+awaitUser, "run_in_background", true))
	w.prompt(agent, "go")
	w.awaitCommand()
	_, err := agent.Diff(0) // which records the job
	must(t, err)
	w.shell("echo mine >> f")
	restored, err := agent.Rewind(context.Background(), belay.RewindOptions{})
	if err == nil {
		w.wantFile("f", "1\n2\n3\nmine\n")
	} else {
		wantText(t, fmt.Sprint(restored.Conflicts), "possibly yours")
	}
}

func TestRewindKeepsTheSaveThatAWatchingJobThenFormats(t *testing.T) {
	w := newWorld(t)
	w.write("f", "1\n2\n3\n")
	format := "sed -i s/1/one/ f" + awaitUser + "; sed -i s/2/two/ f; touch ../tmp/ready; sleep 300"
	agent := w.open(bash("until [ -e ../tmp/start ]; do sleep 0.01; done; "+format, "run_in_background", true))
	w.prompt(agent, "go")
	w.write("../tmp/start", "")
	w.awaitCommand()
	w.awaitLetGo("f")
	w.shell("echo mine >> f; touch ../tmp/go")
	w.awaitCommand()
	w.rewind(agent, belay.RewindOptions{})
	w.wantFile("f", "1\n2\n3\nmine\n")
}

func TestWritingAFileThatAJobHoldsOpenIsAConflictAndNobodysLine(t *testing.T) {
	w := newWorld(t)
	agent := w.open(bash("exec 3>> notes; echo agent >&3"+awaitUser, "run_in_background", true))
	w.prompt(agent, "go")
	w.awaitCommand()
	w.shell("echo mine >> notes")
	w.wantConflict(agent, belay.RewindOptions{}, "notes: possibly yours")
	wantText(t, fmt.Sprint(w.blame("notes")), "!mine")
	w.rewind(agent, belay.RewindOptions{Force: true})
	w.wantFile("notes", absent)
}

func TestRewindFollowsALogThatIsRenamedWhileAJobWritesIt(t *testing.T) {
	for _, rename := range []string{"mv logs/out logs/old", "mv logs old"} {
		w := newWorld(t)
		before := w.picture()
		job := "mkdir logs; exec > logs/out; echo 1" + awaitUser + "; echo 2; touch ../tmp/ready; sleep 300"
		agent := w.open(
			bash(job, "run_in_background", true),
			bash("until [ -s logs/out ]; do sleep 0.01; done; "+rename),
			bash("true"),
		)
		w.prompt(agent, "go")
		w.awaitCommand()
		w.write("../tmp/go", "")
		w.awaitCommand()
		w.rewind(agent, belay.RewindOptions{})
		w.wantPicture(before, rename)
	}
}

func (w *world) makeRepository() {
	w.shell(gitIdentity + "git init -q -b main; echo 1 > f; echo 1 > g; echo 1 > h; git add .; git commit -qm one")
}

func TestTheUsersCommitDuringACommandStaysOnTheBranch(t *testing.T) {
	w := newWorld(t)
	w.makeRepository()
	agent := w.open(bash("echo 2 > f; git commit -qam agent" + awaitUser))
	w.meanwhile(agent, func() { w.shell("echo 2 > g; git commit -qam mine") })
	w.wantConflict(agent, belay.RewindOptions{}, "refs/heads/main")
}

func TestTheUsersCommitAfterTheAgentsGitStatusLeavesTheIndexTheirs(t *testing.T) {
	w := newWorld(t)
	w.makeRepository()
	agent := w.open(bash("touch -d 2001-01-01 h; git status; echo 2 > f" + awaitUser))
	w.meanwhile(agent, func() {
		w.awaitLetGo(".git/index")
		w.shell("echo 2 > g; git commit -qm mine g")
	})
	w.rewind(agent, belay.RewindOptions{})
	wantText(t, w.shell("git log -1 --format=%s; git status --porcelain"), "mine\n", "!M")
}

func TestWhatTheUserStagesBetweenTwoOfTheAgentsStaysStaged(t *testing.T) {
	w := newWorld(t)
	w.makeRepository()
	agent := w.open(bash("echo 2 > f; git add f" + awaitUser + "; echo 2 > h; git add h"))
	w.meanwhile(agent, func() {
		w.awaitLetGo(".git/index")
		w.shell("echo 2 > g; git add g")
	})
	w.rewind(agent, belay.RewindOptions{})
	if status := w.shell("git status --porcelain"); status != "M  g\n" {
		t.Errorf("the status is %q", status)
	}
}

func TestTheUsersCommitInARepositoryThatTheCommandMadeIsAConflict(t *testing.T) {
	w := newWorld(t)
	agent := w.open(bash("git init -q -b main" + awaitUser))
	w.meanwhile(agent, func() { w.shell(gitIdentity + "git commit -q --allow-empty -m mine") })
	w.wantConflict(agent, belay.RewindOptions{}, "refs/heads/main")
}

const scanOnly = "[undo]\ncapture = \"scan\"\n"

func TestUnderTheScanACommandIsUndoneAndItsFilesAreMarked(t *testing.T) {
	w := newWorld(t)
	w.configure(scanOnly)
	w.write("f", "1\n")
	agent := w.open(bash("echo 2 > f"))
	w.prompt(agent, "go")
	var plan strings.Builder
	restored := w.rewind(agent, belay.RewindOptions{})
	must(t, history.Printer{W: &plan, Redact: agent.Redact}.Plan(restored.Restore, true))
	wantText(t, plan.String(), "modified f (possibly yours)", "belay redo")
	w.wantFile("f", "1\n")
	_, err := agent.Redo(context.Background(), belay.RestoreOptions{})
	must(t, err)
	w.wantFile("f", "2\n")
}

func TestUnderTheScanALoneSaveInTheMiddleOfALongCommandIsLeft(t *testing.T) {
	w := newWorld(t)
	w.configure(scanOnly)
	w.write("f", "1\n")
	agent := w.open(bash("sleep 1.1" + awaitUser + "; sleep 1.1; for i in $(seq 9); do touch made$i; done"))
	w.meanwhile(agent, func() { w.shell("echo mine >> f") })
	restored := w.rewind(agent, belay.RewindOptions{})
	wantText(t, fmt.Sprint(restored.Skipped), "f: left, as possibly yours")
	w.wantFile("f", "1\nmine\n")
	w.wantFile("made1", absent)
}

func TestUnderTheScanWhatChangesBesideAJobIsLeftAndNamed(t *testing.T) {
	w := newWorld(t)
	w.configure(scanOnly)
	w.makeRepository()
	steps := []modeltest.Step{bash("echo 2 > f"), bash("exec > job.log; echo up"+awaitUser, "run_in_background", true)}
	agent := w.open(steps...)
	w.prompt(agent, "go")
	w.awaitCommand()
	w.shell("echo mine >> f; echo mine > g; git commit -qm mine g; git init -q theirs")
	restored := w.rewind(agent, belay.RewindOptions{})
	wantText(t, strings.Join(restored.Skipped, "\n"), "g: left, as possibly yours", "refs/heads/main is left")
	w.wantFile("f", "1\nmine\n")
	w.wantFile("g", "mine\n")
	w.wantFile("job.log", absent)
	wantText(t, w.shell("git log -1 --format=%s; git -C theirs rev-parse --git-dir"), "mine\n.git\n")
	wantText(t, fmt.Sprint(w.blame("g")), "!mine")
}
