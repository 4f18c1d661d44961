package runner

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/environ"
	"github.com/belay/belay/internal/workspace/internal/fence"
	"github.com/belay/belay/internal/workspace/internal/sandbox"
)

// commandEnv is the environment of commands, with the names of what they do not get.
type commandEnv struct {
	entries  []string
	byPolicy []string // withheld by [shell_environment_policy]
	byFence  []string
}

func newCommandEnv(cfg Config) commandEnv {
	entries, withheld := cfg.EnvPolicy.Apply(cfg.Environ)
	env := commandEnv{entries: entries}
	for _, entry := range withheld {
		name, _, _ := strings.Cut(entry, "=")
		if _, given := cfg.EnvPolicy.Set[name]; !given && environ.NamesCredential(name) {
			env.byPolicy = append(env.byPolicy, name)
		}
	}
	return env
}

func (e commandEnv) withoutCredentials() commandEnv {
	e.entries, e.byFence = environ.WithoutCredentials(e.entries)
	return e
}

func (r *Runner) envOf(s setup) commandEnv {
	hides := s.plan != nil && s.plan.HidesCredentials()
	switch users := (commandEnv{entries: r.cfg.Environ}); {
	case s.Terminal && hides:
		return users.withoutCredentials()
	case s.Terminal, s.Hook:
		return users
	case hides:
		return r.fencedEnv()
	}
	return r.env
}

// environment returns the variables that s's process starts with.
func (r *Runner) environment(s setup) []string {
	entries := r.envOf(s).entries
	if s.plan == nil {
		return entries
	}
	proxy := s.proxy
	if s.plan.ReachesHosts() && s.backend.Name == sandbox.Landlock {
		proxy = &fence.DoorProxy
	}
	return s.plan.Env(entries, proxy)
}

// tailSize is how much of the end of a command's output is searched for the names of withheld variables.
const tailSize = 4 << 10

// missedVariables finds out whether a command wanted a variable that it did not get.
type missedVariables struct {
	env      commandEnv
	line     string
	liftable bool

	mu   sync.Mutex
	tail []byte
}

func (r *Runner) watchWithheld(s setup) *missedVariables {
	return &missedVariables{env: r.envOf(s), line: s.Line, liftable: s.plan != nil && s.plan.Liftable}
}

// Write keeps the end of the output, where a program says what it lacked.
func (m *missedVariables) Write(output []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tail = append(m.tail, output[max(0, len(output)-tailSize):]...)
	m.tail = slices.Delete(m.tail, 0, max(0, len(m.tail)-tailSize))
	return len(output), nil
}

// explain names the withheld variables that the line used, or that the command named as it failed.
func (m *missedVariables) explain(failed bool) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	missed := func(name string) bool {
		expanded := strings.Contains(m.line, "$"+name) || strings.Contains(m.line, "${"+name)
		setByLine := strings.Contains(m.line, name+"=")
		return !setByLine && (expanded || failed && bytes.Contains(m.tail, []byte(name)))
	}
	var lines []string
	for _, name := range m.env.byPolicy {
		if missed(name) {
			lines = append(lines, fmt.Sprintf("%s is set, but withheld from commands; the user can pass it on with "+
				"ignore_default_excludes or set, under [shell_environment_policy]", name))
		}
	}
	for _, name := range m.env.byFence {
		switch {
		case !missed(name):
		case m.liftable:
			lines = append(lines,
				name+` is withheld from fenced commands; to use it, run with sandbox_permissions "with_credentials"`)
		default:
			lines = append(lines, name+" is withheld from fenced commands; to use it, choose another --sandbox")
		}
	}
	return lines
}
