package belay_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

// counting is a model that keeps nothing, so that what is measured is Belay's.
type counting struct {
	left int
	step func(n int) modeltest.Step
}

func (c *counting) Stream(context.Context, model.Request, func(model.Delta)) (model.Reply, error) {
	block := model.Block{Type: model.Text, Text: "Done."}
	if c.left > 0 {
		call := c.step(c.left).Calls[0]
		block = model.Block{Type: model.Call, ID: fmt.Sprint("call_", c.left), Name: call.Name, Args: call.Args}
		c.left--
	}
	return model.Reply{Message: model.Message{Blocks: []model.Block{block}}, Stop: model.StopEnd}, nil
}

// work has a new agent make n calls, and leaves it open.
func (w *world) work(n int, step func(int) modeltest.Step) *belay.Agent {
	w.Provider, w.MaxSteps, w.Models = &counting{n, step}, n+1, []model.Info{{Name: w.Model, ContextWindow: 1 << 30}}
	agent, err := belay.New(w.Options)
	must(w, err)
	w.prompt(agent, "go")
	return agent
}

func mixedCall(n int) modeltest.Step {
	switch n % 5 {
	case 0:
		return write(fmt.Sprint("f", n), "text")
	case 1:
		return bash(fmt.Sprintf("echo %d >> out", n))
	case 2:
		return use("grep", "pattern", "text", "glob", fmt.Sprint("f", n+3))
	case 3:
		return use("read", "path", fmt.Sprint("f", n+2))
	}
	return bash(fmt.Sprintf("echo %d", n), "run_in_background", n%50 == 4)
}

func TestNothingLeaksOverAThousandCalls(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("counts in /proc, and takes a while")
	}
	held := func() (descriptors int, children string) {
		open, _ := os.ReadDir("/proc/self/fd")
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for _, list := range lists {
			pids, _ := os.ReadFile(list)
			children += string(pids)
		}
		return len(open), children
	}
	w := newWorld(t)
	w.Sandbox = ""
	must(t, w.work(10, mixedCall).Close()) // the runtime opens some descriptors for good
	goroutines := goleak.IgnoreCurrent()
	before, _ := held()
	agent := w.work(1000, mixedCall)
	if during, _ := held(); during > before+40 || runtime.NumGoroutine() > 60 {
		t.Errorf("%d descriptors, from %d, and %d goroutines", during, before, runtime.NumGoroutine())
	}
	must(t, agent.Close())
	goleak.VerifyNone(t, goroutines)
	if after, children := held(); after > before || children != "" {
		t.Errorf("%d descriptors, from %d; children %q", after, before, children)
	}
}

func readCall(n int) modeltest.Step {
	return use("read", "path", "book", "offset", 1+n%997, "limit", 5)
}

func bookWorld(b *testing.B) *world {
	w := newWorld(b)
	w.write("book", strings.Repeat("a line of the book, of an ordinary length\n", 1000))
	return w
}

// The cost of a step apart from the request, which model/providers measures.
func BenchmarkStep(b *testing.B) {
	for _, steps := range []int{100, 1000} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			w := bookWorld(b)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				must(b, w.work(steps, readCall).Close())
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*steps), "µs/step")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*steps), "B/step")
		})
	}
}

func BenchmarkResume10000Calls(b *testing.B) {
	w := bookWorld(b)
	must(b, w.work(10_000, readCall).Close())
	w.Continue = true
	for b.Loop() {
		agent, err := belay.New(w.Options)
		must(b, err)
		must(b, agent.Close())
	}
}

func BenchmarkGrepOnGoSource(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	w := newWorld(b)
	w.Dir = filepath.Join(strings.TrimSpace(string(goroot)), "src")
	for _, pattern := range []string{"ErrShortBuffer", `func \w+Deadline\(`, "(?i)reentrant", `\b[A-Z]{9}_[0-9]{4}\b`} {
		b.Run("belay/"+pattern, func(b *testing.B) {
			agent, call := w.open(), belay.Call{Tool: "grep", Args: []byte(use("grep", "pattern", pattern).Calls[0].Args)}
			_, _ = agent.Call(context.Background(), call) // fills the page cache
			for b.Loop() {
				if result, err := agent.Call(context.Background(), call); err != nil || strings.Contains(result.Text, "there are more") {
					b.Fatal("the search did not cover the tree: ", err)
				}
			}
		})
		b.Run("ripgrep/"+pattern, func(b *testing.B) {
			if _, err := exec.LookPath("rg"); err != nil {
				b.Skip(err)
			}
			for b.Loop() {
				_ = exec.Command("rg", "--no-config", "--hidden", "-n", pattern, w.Dir).Run() // 1 means no match
			}
		})
	}
}
