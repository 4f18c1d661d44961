package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/workspace/internal/runner"
)

// job is a command that outlives its call: a background one, one that left
// survivors, or an asynchronous hook.
type job struct {
	capture
	process *runner.Process
	line    string
	network bool
	output  *output // nil for a hook
	finish  func()  // flushes and closes output
	saved   bool    // it has ended, and its last changes were handed over
	told    bool    // the model has seen it end
}

func (j *job) ended() bool {
	select {
	case <-j.process.Done():
		return true
	default:
		return false
	}
}

// tally is the paths that a job has changed, each as it first did.
type tally struct{ kinds sync.Map }

func (t *tally) add(touched []runner.Touch) {
	for _, touch := range touched {
		t.kinds.LoadOrStore(touch.Path, touch.Kind)
	}
}

func (t *tally) list() (touched []runner.Touch) {
	for path, kind := range t.kinds.Range {
		touched = append(touched, runner.Touch{Path: path.(string), Kind: kind.(string)})
	}
	slices.SortFunc(touched, func(a, b runner.Touch) int { return strings.Compare(a.Path, b.Path) })
	return touched
}

// jobs are a session's jobs. One with output is known by its call's number.
type jobs struct {
	mu   sync.Mutex
	list []*job
}

func (js *jobs) add(j *job) int {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j.finish != nil {
		j.finish = sync.OnceFunc(j.finish)
	}
	j.tally = &tally{}
	js.list = append(js.list, j)
	return j.call
}

// unsaved returns the jobs that may have changes not yet on the record, and forgets those that are done with.
func (js *jobs) unsaved() []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.list = slices.DeleteFunc(js.list, func(j *job) bool { return j.saved && (j.told || j.output == nil) })
	var open []*job
	for _, j := range js.list {
		if j.saved {
			continue
		}
		if j.saved = j.ended(); j.saved && j.finish != nil {
			j.finish()
		}
		open = append(open, j)
	}
	return open
}

func (js *jobs) visible() []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(js.list), func(j *job) bool { return j.output == nil || j.told })
}

// StopJobs ends every job, and records what they changed.
func (g *Gate) StopJobs() error {
	g.jobs.mu.Lock()
	all := slices.Clone(g.jobs.list)
	g.jobs.mu.Unlock()
	for _, j := range all {
		j.process.Stop()
	}
	return g.Flush()
}

func (j *job) state() string {
	if !j.ended() {
		return fmt.Sprintf("Job %d is running: %s", j.call, plain.Line(j.line, 100))
	}
	exit := j.process.Wait()
	if exit.TimedOut {
		return fmt.Sprintf("Job %d ran out of time and was ended.", j.call)
	}
	return fmt.Sprintf("Job %d has ended with status %d.", j.call, exit.Code)
}

// Jobs describes the jobs whose end the model has not seen.
func (h *Handle) Jobs() []string {
	var lines []string
	for _, j := range h.call.jobs.visible() {
		lines = append(lines, j.state())
	}
	return lines
}

// Job returns a job's new output and its state, after stopping it or waiting up to wait for its end.
func (h *Handle) Job(ctx context.Context, id int, stop bool, wait time.Duration) (string, error) {
	all := h.call.jobs.visible()
	i := slices.IndexFunc(all, func(j *job) bool { return j.call == id })
	if i < 0 {
		return "", fmt.Errorf("There is no job %d. Call job with no id to list them; jobs end when Belay exits.", id)
	}
	j := all[i]
	if stop {
		j.process.Stop()
	}
	select {
	case <-j.process.Done():
	case <-time.After(wait):
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	h.untrusted = j.network
	if !j.ended() {
		return joinLines(j.output.text(), j.state()), nil
	}
	j.finish()
	h.call.jobs.mu.Lock()
	j.told = true
	h.call.jobs.mu.Unlock()
	if err := h.call.saving.wait(); err != nil {
		return "", h.fail(err)
	}
	exit := j.process.Wait()
	j.tally.add(exit.Touched)
	exit.Touched = j.tally.list()
	return joinLines(j.output.text(), j.state()), h.report(exit)
}
