package shell_test

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/policy"
)

// A site is a workspace, a home and a temp directory side by side.
type site struct{ root, ws, home, temp string }

func newSite(t testing.TB) site {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	root := shell.Resolve(t.TempDir())
	s := site{root, root + "/work/ws", root + "/home", root + "/tmp"}
	for _, name := range []string{"README.md", ".env", "api/.env", "src/a.go", "src/deep/b.go", "../outside/x", "../../home/.belay/config.toml", "../../tmp/x"} {
		write(t, filepath.Join(s.ws, name), "")
	}
	for link, target := range map[string]string{"link": ".env", "out": "../outside", "../../tmp/back": s.ws + "/README.md"} {
		if err := os.Symlink(target, filepath.Join(s.ws, link)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

type testCase struct {
	Tool, Subject, Want string
	Mode                policy.Mode
	Allow, Ask, Deny    []string
}

func (s site) policy(t interface{ Fatal(...any) }, c testCase, more ...policy.Rule) *policy.Policy {
	cfg := policy.Config{Mode: c.Mode, Dir: s.ws, UserHome: s.home, BelayHome: s.home + "/.belay", Temp: s.temp, Rules: more}
	for action, texts := range map[policy.Action][]string{policy.Allow: c.Allow, policy.Ask: c.Ask, policy.Deny: c.Deny} {
		for _, text := range texts {
			rule, err := policy.ParseRule(text, action)
			if err != nil {
				t.Fatal(err)
			}
			cfg.Rules = append(cfg.Rules, rule)
		}
	}
	p, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (s site) call(tool, subject string) policy.Call {
	subject = strings.NewReplacer("{ws}", s.ws, "{tmp}", s.temp).Replace(subject)
	c := policy.Call{Tool: tool, Subject: subject}
	switch tool {
	case "bash":
		c.Line = new(shell.Analyze(subject, shell.Env{Dir: s.ws, Home: s.home}))
	case "fetch":
		u, _ := url.Parse(subject)
		c.Effects = []policy.Effect{{Kind: policy.Host, Host: u.Hostname()}}
	case "read", "ls", "grep", "glob", "write", "edit":
		if !filepath.IsAbs(subject) {
			subject = s.ws + "/" + subject
		}
		c.Effects = []policy.Effect{{Kind: policy.Read, Path: filepath.Clean(subject), Target: shell.Resolve(subject)}}
		if tool == "write" || tool == "edit" {
			c.Effects[0].Kind = policy.Write
		}
	}
	return c
}

func (s site) check(t *testing.T, c testCase) {
	t.Helper()
	if d := s.policy(t, c).Decide(s.call(c.Tool, c.Subject)); string(d.Action) != c.Want || d.Reason == "" {
		t.Errorf("%s %q (mode %q, allow %q, ask %q, deny %q): want %s, got %s: %s", c.Tool, c.Subject, c.Mode, c.Allow, c.Ask, c.Deny, c.Want, d.Action, d.Reason)
	}
}

func readLines(t testing.TB, name string) []string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n")), "\n")
}

func TestSpecifiedCasesHold(t *testing.T) {
	s := newSite(t)
	for _, line := range readLines(t, "policy.jsonl") {
		var c testCase
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		s.check(t, c)
	}
}

func commandCases(t testing.TB) []testCase { return casesIn(t, "commands.txt") }

// casesIn reads a file of cases: a JSON line sets the rules for the "want line" entries under it.
func casesIn(t testing.TB, name string) []testCase {
	var cases []testCase
	var rules testCase
	for _, line := range readLines(t, name) {
		if strings.HasPrefix(line, "{") {
			rules = testCase{Tool: "bash"}
			if err := json.Unmarshal([]byte(line), &rules); err != nil {
				t.Fatal(line, err)
			}
		} else if want, subject, ok := strings.Cut(line, " "); ok {
			rules.Want, rules.Subject = want, strings.NewReplacer("⏎", "\n", "␍", "\r").Replace(subject)
			cases = append(cases, rules)
		}
	}
	return cases
}

func TestEachSentenceOfThePolicyHolds(t *testing.T) {
	s := newSite(t)
	for _, c := range commandCases(t) {
		s.check(t, c)
	}
}
