package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// scratch is a workspace and a home for tests that drive the binary from Go.
type scratch struct {
	*testing.T
	root, dir string
	env       []string
}

func newScratch(t *testing.T) *scratch {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &scratch{T: t, root: root, dir: filepath.Join(root, "ws")}
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"), "TMPDIR=" + filepath.Join(root, "tmp")}
	for _, dir := range []string{"ws", "home", "tmp"} {
		s.check(os.Mkdir(filepath.Join(root, dir), 0o755))
	}
	return s
}

func (s *scratch) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scratch) write(name, text string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
}

func (s *scratch) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(s.dir, name))
	return err == nil
}

func (s *scratch) belay(args ...string) *exec.Cmd {
	command := exec.Command("belay", args...)
	command.Dir, command.Env = s.dir, s.env
	return command
}

func TestCheckAnswersThePolicyCases(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	for _, name := range []string{"README.md", ".env", "api/.env", "src/a.go", "src/deep/b.go", "../outside/x"} {
		s.write(name, "")
	}
	s.check(os.Symlink(".env", filepath.Join(s.dir, "link")))
	s.check(os.Symlink("../outside", filepath.Join(s.dir, "out")))
	cases, err := os.ReadFile("../../internal/shell/testdata/policy.jsonl")
	s.check(err)
	for line := range strings.Lines(strings.ReplaceAll(string(cases), "{ws}", s.dir)) {
		var c struct {
			Tool, Subject, Mode, Want string
			Allow, Ask, Deny          []string
		}
		s.check(json.Unmarshal([]byte(line), &c))
		args := []string{"check", c.Tool, c.Subject, "--json", "--permission-mode", c.Mode}
		for flag, rules := range map[string][]string{"--allow": c.Allow, "--ask": c.Ask, "--deny": c.Deny} {
			for _, rule := range rules {
				args = append(args, flag, rule)
			}
		}
		output, err := s.belay(args...).CombinedOutput()
		var answer struct{ Decision string }
		if err != nil || json.Unmarshal(output, &answer) != nil || answer.Decision != c.Want {
			t.Errorf("%s%s", line, output)
		}
	}
}
