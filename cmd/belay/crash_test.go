//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

// rig is a workspace in which the built command is run, and killed.
type rig struct {
	*testing.T
	dir string
	env []string
	url string
}

func newRig(t *testing.T) *rig {
	root, err := filepath.EvalSymlinks(t.TempDir())
	r := &rig{T: t, dir: filepath.Join(root, "ws")}
	r.must(err)
	for _, dir := range []string{"ws", "home/.belay", "tmp"} {
		r.must(os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	r.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"), "TMPDIR=" + filepath.Join(root, "tmp")}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) command(argv ...string) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = r.dir, append(r.env, "URL="+r.url)
	return command
}

// run runs a command that must succeed, or fail saying one of the excuses.
func (r *rig) run(argv []string, excuses ...string) string {
	r.Helper()
	output, err := r.command(argv...).CombinedOutput()
	for _, excuse := range excuses {
		if strings.Contains(string(output), excuse) {
			return string(output)
		}
	}
	if err != nil {
		log, _ := r.command("belay", "log").CombinedOutput()
		r.Fatalf("%q: %v\n%s\n%s", argv, err, output, log)
	}
	return string(output)
}

// tree lists the workspace's bytes, modes and links.
func (r *rig) tree() string {
	var list strings.Builder
	r.must(filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			target, _ := os.Readlink(path)
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&list, "%s %v %s %q\n", path[len(r.dir):], info.Mode(), target, data)
		}
		return err
	}))
	return list.String()
}

func (r *rig) wantTree(want, when string) {
	r.Helper()
	got := r.tree()
	for mark, pair := range map[string][2]string{"has": {got, want}, "lacks": {want, got}} {
		for line := range strings.Lines(pair[0]) {
			if !strings.Contains(pair[1], line) {
				r.Errorf("%s, the tree %s %s", when, mark, line)
			}
		}
	}
	if r.Failed() {
		r.Fatal(r.run([]string{"belay", "log"}))
	}
}

// busyModel changes files in every way in the first turn, beside a job, and only answers in later ones.
func busyModel(request model.Request) modeltest.Step {
	calls := [][]string{
		{"bash", "command", "for f in src/*; do echo more >> $f; done; rm .env; for i in $(seq 500); do echo job >> log; sleep 0.002; done &"},
		{"edit", "path", "a", "old_string", "one", "new_string", "uno"},
		{"bash", "command", "cp -R src copy; chmod 600 a; rm link; ln -s src link; echo call >> log"},
		{"bash", "command", "mv large t; mv other large; mv t other"},
		{"write", "path", "new/deep/file", "content", "new"},
		{"bash", "command", "rm -r src; echo file > src; mv a b"},
	}
	step := 0
	for _, message := range request.Messages {
		if step += len(message.Calls()); strings.Contains(message.Text(), "again") {
			step = len(calls)
		}
	}
	if step >= len(calls) {
		return modeltest.Step{Text: "Done."}
	}
	args := map[string]string{}
	for i := 1; i < len(calls[step]); i += 2 {
		args[calls[step][i]] = calls[step][i+1]
	}
	text, _ := json.Marshal(args)
	return modeltest.Step{Calls: []modeltest.Call{{Name: calls[step][0], Args: string(text)}}}
}

// A crash is a command to kill, after those that lead up to it.
type crash struct {
	name, capture string
	before        [][]string
	victim        []string
}

func TestKilledAtAnyMomentTheSessionResumesVerifiesAndRewinds(t *testing.T) {
	work := []string{"agent", "-p", "work", "--yolo"}
	crashes := []crash{
		{"run", "auto", nil, work},
		{"unconfined", "auto", nil, append(work[:4:4], "--sandbox", "off")},
		{"scan", "scan", nil, work},
		{"rewind", "auto", [][]string{work}, []string{"belay", "rewind"}},
	}
	if mounts, err := condition("overlay"); err != nil {
		t.Fatal(err)
	} else if mounts {
		crashes = append(crashes, crash{"apply", "auto", [][]string{append(work[:4:4], "--dry-run")}, []string{"belay", "apply"}})
	}
	rounds := 10
	if os.Getenv("BELAY_TEST_ALL") != "" {
		rounds = 200
	}
	if asked, err := strconv.Atoi(os.Getenv("BELAY_TEST_KILLS")); err == nil {
		rounds = asked
	}
	for i, c := range crashes {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(i), 11))
			whole := c.try(t, time.Minute) // the moments are spread over what an undisturbed run takes
			for round := range rounds / len(crashes) {
				t.Run(fmt.Sprint(round), func(t *testing.T) { c.try(t, time.Duration(random.Float64()*float64(whole))) })
			}
		})
	}
}

func (c crash) try(t *testing.T, patience time.Duration) (lived time.Duration) {
	r := newRig(t)
	server := httptest.NewServer(modeltest.NewHandler(busyModel))
	defer server.Close()
	r.url = server.URL
	r.run([]string{"sh", "-ec", `printf '[undo]\ncapture = "%s"\n' ` + c.capture + ` > ~/.belay/config.toml
		mkdir src; for i in $(seq 25); do echo $i > src/$i; done; echo one > a; echo A=1 > .env; echo .env > .gitignore; ln -s a link
		mkdir large other; for i in $(seq 101); do echo $i > large/$i; done; echo > other/1`})
	original := r.tree()
	for _, argv := range c.before {
		r.run(argv)
	}

	// The pipe closes once the command and all that it started have ended.
	victim, output := r.command(c.victim...), &strings.Builder{}
	victim.Stdout, victim.Stderr = output, output
	r.must(victim.Start())
	started, killer := time.Now(), time.AfterFunc(patience, func() { _ = victim.Process.Kill() })
	err := victim.Wait()
	if lived = time.Since(started); killer.Stop() && err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	if strings.Contains(r.run([]string{"agent", "-c", "-p", "again", "--yolo"}, "no session"), "no session") {
		r.wantTree(original, "with no session")
		return lived
	}
	r.run([]string{"belay", "verify"})
	if c.name == "apply" {
		r.run([]string{"belay", "apply"}, "no changes that wait")
		if !strings.Contains(r.tree(), `/b -rw-------  "uno\n"`) {
			t.Fatalf("not applied:\n%s", r.tree())
		}
	}
	r.run([]string{"belay", "rewind", "--turn", "1"})
	r.wantTree(original, fmt.Sprint("killed after ", patience))
	r.run([]string{"belay", "verify"})
	return lived
}
