package belay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/model/modeltest"
)

// duet is one turn of random commands and jobs, beside a user who saves and commits at random moments.
type duet struct {
	*world
	random *rand.Rand
	// patient users only edit, and only files that have been at rest for 100 ms.
	patient bool
	jobs    int
	saves   int
	commits []string
}

// The agent changes the first lines of each file and adds to its end. The user changes the lines in between.
const (
	agentsLines = 8
	usersLines  = 40
)

var duetFiles = []string{"a", "b", "d/c"}

func newDuet(t testing.TB, seed uint64, patient bool) *duet {
	d := &duet{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 15)), patient: patient}
	d.needProgram("git")
	d.shell(gitIdentity + fmt.Sprintf(`mkdir d; for f in %s; do seq -f 'line %%g' %d > $f; done
		git init -q -b main; git add .; git commit -qm first`, strings.Join(duetFiles, " "), agentsLines+usersLines+2))
	return d
}

func (d *duet) randomLine() string {
	forms := []string{
		"sed -i 'Ls/.*/agent N/' F",
		"echo agent N >> F",
		"sed 'Ls/.*/agent N/' F > ../tmp/N; cat ../tmp/N > F",
		"sed 'Ls/.*/agent N/' F > F.N; mv F.N F",
		"(exec 3>> F; echo agent N >&3; sleep 0.02; echo agent again >&3)",
		": >> F",
		"chmod 755 F",
		"echo agent > newN",
		"git status -s",
		"git add F",
		"git commit -qam agent",
	}
	var parts []string
	for range 1 + d.random.IntN(3) {
		part := strings.NewReplacer(
			"F", duetFiles[d.random.IntN(len(duetFiles))],
			"L", fmt.Sprint(1+d.random.IntN(agentsLines)),
			"N", fmt.Sprint(d.random.IntN(1e6)),
		).Replace(forms[d.random.IntN(len(forms))])
		parts = append(parts, part, fmt.Sprintf("sleep %.3f", d.random.Float64()*0.15))
	}
	return strings.Join(parts, "; ")
}

func (d *duet) randomSteps() (steps []modeltest.Step) {
	for range 3 {
		line := d.randomLine()
		if d.random.IntN(3) > 0 {
			steps = append(steps, bash(line))
		} else {
			d.jobs++
			line += fmt.Sprintf("; touch ../tmp/job%d; sleep 300", d.jobs)
			steps = append(steps, bash(line, "run_in_background", true))
		}
		d.Log(line)
	}
	return steps
}

// act is one thing that the user does. It may fail, as when git is busy or the agent has just emptied the file.
func (d *duet) act() {
	name := duetFiles[d.random.IntN(len(duetFiles))]
	way := d.random.IntN(5)
	if way == 0 && !d.patient {
		d.commit()
		return
	}
	info, err := os.Stat(d.path(name))
	if err != nil || d.patient && time.Since(info.ModTime()) < 100*time.Millisecond || d.saves == usersLines {
		return
	}
	d.saves++
	old := fmt.Sprintf("line %d\n", agentsLines+1+d.saves)
	text := strings.Replace(d.read(name), old, fmt.Sprintf("mine %d\n", d.saves), 1)
	if way%2 == 0 {
		must(d, os.WriteFile(d.path(name), []byte(text), 0))
		return
	}
	must(d, os.WriteFile(d.path(name+".swap"), []byte(text), info.Mode()))
	must(d, os.Rename(d.path(name+".swap"), d.path(name)))
}

func (d *duet) commit() {
	message := fmt.Sprint("mine ", len(d.commits), ".")
	command := exec.Command("git", "commit", "-q", "--allow-empty", "-am", message)
	command.Dir, command.Env = d.Dir, d.Env
	if command.Run() == nil {
		d.commits = append(d.commits, message)
	}
}

func (d *duet) jobsAreDone() bool {
	for job := range d.jobs {
		if d.read(fmt.Sprint("../tmp/job", job+1)) == absent {
			return false
		}
	}
	return true
}

var usersLine = regexp.MustCompile(`mine \d+\n`)

// play returns whether the rewind reported a conflict.
func (d *duet) play() (conflict bool) {
	agent := d.open(d.randomSteps()...)
	defer agent.Close()
	ended := make(chan error, 1)
	go func() {
		_, err := agent.Prompt(context.Background(), "go")
		ended <- err
	}()
	for deadline := time.Now().Add(time.Minute); len(ended) == 0 || !d.jobsAreDone(); d.act() {
		if time.Now().After(deadline) {
			d.Fatal("the agent never finished")
		}
		time.Sleep(time.Duration(d.random.IntN(250)) * time.Millisecond)
	}
	must(d, <-ended)

	before := d.picture()
	saved := map[string][]string{}
	for _, name := range duetFiles {
		saved[name] = usersLine.FindAllString(d.read(name), -1)
	}
	restored, err := agent.Rewind(context.Background(), belay.RewindOptions{})
	conflict = errors.Is(err, belay.ErrConflict)
	if conflict {
		d.Log(restored.Conflicts)
		d.wantPicture(before, "after a conflict")
	} else {
		must(d, err)
	}
	for name, lines := range saved {
		wantText(d, d.read(name), lines...)
	}
	wantText(d, d.shell("git fsck --no-dangling; git log --format=%s main"), d.commits...)
	return conflict
}

func TestRewindNeverTakesWhatASecondWriterSaved(t *testing.T) {
	seeds := 6
	if os.Getenv("BELAY_TEST_ALL") != "" {
		seeds = 40
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newDuet(t, seed, seed%4 == 0).play()
		})
	}
}

// BenchmarkNeedlessConflicts reports the share of rewinds that stop at a conflict,
// although the user changed other lines, 100 ms or more after the agent's last write.
func BenchmarkNeedlessConflicts(b *testing.B) {
	var rewinds, conflicts float64
	for seed := uint64(0); b.Loop(); seed++ {
		d := newDuet(b, seed, true)
		d.TB = quiet{b}
		conflict := d.play()
		if d.saves > 0 {
			rewinds++
		}
		if conflict {
			conflicts++
		}
	}
	b.ReportMetric(100*conflicts/rewinds, "%conflicts")
}

// quiet drops the log, which a benchmark would print.
type quiet struct{ testing.TB }

func (quiet) Log(...any) {}
