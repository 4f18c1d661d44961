package gate

import (
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/fspath"
)

const dirGone = "The shell's directory no longer exists. It is back at the workspace's root"

// shellDir is the directory that carries over between one agent's commands.
type shellDir struct {
	gate *Gate

	mu  sync.Mutex
	dir string
	// vanished holds back the rest of a step's commands, which the model wrote for a directory that is gone.
	vanished bool
}

// beginStep lets commands run again: by now the model has been told where it is.
func (s *shellDir) beginStep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vanished = false
}

// current returns where the next command starts.
func (s *shellDir) current() (string, error) {
	root := s.gate.setup.Dir
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != root && !s.gate.workspace.IsDir(s.dir) {
		s.dir = root
		s.vanished = true
	}
	if s.vanished {
		return "", errors.New(dirGone + ", and this command was not run. Send it again if it is right there.")
	}
	return s.dir, nil
}

// follow moves to where a command that started in from has ended, and returns what the model should know of that.
func (s *shellDir) follow(from, to string) string {
	g := s.gate
	if to == "" || to == from {
		to = from
	} else if _, target, err := g.workspace.Locate(to); err == nil {
		to = target
	}
	inWorkspace := slices.ContainsFunc(g.setup.Roots, func(root string) bool { return fspath.Within(to, root) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = g.setup.Dir
	switch {
	case to == g.setup.Dir:
		return ""
	case !g.workspace.IsDir(to):
		s.vanished = true
		return dirGone + "."
	case !inWorkspace:
		return "The next command starts at the workspace's root again."
	}
	s.dir = to
	return "the shell is in " + g.setup.Display(to)
}
