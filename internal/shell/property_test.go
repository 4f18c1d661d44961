package shell_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/policy"
)

// A generator draws rules and calls from those of the listed cases.
type generator struct {
	*rand.Rand
	cases []testCase
	texts []string
}

func newGenerator(t testing.TB) generator {
	g := generator{Rand: rand.New(rand.NewPCG(1, 2)), cases: commandCases(t)}
	for _, c := range g.cases {
		g.texts = slices.Concat(g.texts, c.Allow, c.Ask, c.Deny)
	}
	slices.Sort(g.texts)
	g.texts = slices.Compact(g.texts)
	return g
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) rule(action policy.Action) policy.Rule {
	for {
		if r, err := policy.ParseRule(pick(g, pick(g, g.texts...), pick(g, g.texts...), pick(g, "Bash", "Edit", "Read", "Bash(git *)")), action); err == nil {
			r.Scope, r.Grant = pick(g, policy.Session, policy.Project, policy.User, policy.Managed), action == policy.Allow && g.IntN(4) == 0
			return r
		}
	}
}

func (g generator) config(s site) policy.Config {
	cfg := policy.Config{
		Dir: s.ws, UserHome: s.home, Temp: s.temp, Precedence: pick(g, policy.BySeverity, policy.ByScope), AutoAllow: g.IntN(4) == 0,
		Mode: pick(g, policy.Default, policy.AcceptEdits, policy.Plan, policy.ReadOnly, policy.Auto, policy.DontAsk, policy.Bypass),
	}
	for range g.IntN(10) {
		cfg.Rules = append(cfg.Rules, g.rule(pick(g, policy.Allow, policy.Allow, policy.Ask, policy.Deny)))
	}
	return cfg
}

func (g generator) call(s site) policy.Call {
	c := pick(g, g.cases...)
	call := s.call(c.Tool, c.Subject)
	call.HookAllowed, call.Confined = g.IntN(5) == 0, g.IntN(2) == 0
	return call
}

func decide(t *testing.T, cfg policy.Config, c policy.Call) policy.Decision {
	p, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p.Decide(c)
}

const rounds = 3000

func TestAddingADenyNeverAllowsMore(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	order := []policy.Action{policy.Allow, policy.Ask, policy.Deny}
	for range rounds {
		cfg, c := g.config(s), g.call(s)
		before := decide(t, cfg, c)
		cfg.Rules = append(cfg.Rules, g.rule(policy.Deny))
		if after := decide(t, cfg, c); slices.Index(order, after.Action) < slices.Index(order, before.Action) {
			t.Fatalf("%q went from %s to %s under %+v", c.Subject, before.Action, after.Action, cfg)
		}
	}
}

func TestRuleOrderNeverMatters(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	for range rounds {
		cfg, c := g.config(s), g.call(s)
		before := decide(t, cfg, c)
		g.Shuffle(len(cfg.Rules), func(i, j int) { cfg.Rules[i], cfg.Rules[j] = cfg.Rules[j], cfg.Rules[i] })
		if after := decide(t, cfg, c); after.Action != before.Action || after.Reason != before.Reason {
			t.Fatalf("%q: %s became %s under %+v", c.Subject, before.Reason, after.Reason, cfg)
		}
	}
}

func TestAppendingADeniedCommandDeniesAnyLine(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	for range rounds {
		cfg, c := g.config(s), pick(g, g.cases...)
		cfg.Rules = append(cfg.Rules, policy.Rule{Tool: "Bash", Specifier: "shred *", Action: policy.Deny, Scope: policy.Managed})
		if strings.Contains(c.Subject, "unterminated") { // what follows is inside its quotes
			continue
		}
		joint := "\n"
		if !strings.ContainsAny(c.Subject, "#\n") {
			joint = pick(g, "\n", "; ", " && ", " || ", " | ", " & ")
		}
		line := c.Subject + joint + pick(g, "shred x", "sudo shred", "echo $(shred x)", `sh -c "shred x"`, "A=1 /bin/shred x")
		if d := decide(t, cfg, s.call("bash", line)); d.Action != policy.Deny {
			t.Fatalf("%q: %s: %s", line, d.Action, d.Reason)
		}
	}
}

func TestPlanModeLetsNoMutationThrough(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	for range rounds {
		cfg := g.config(s)
		cfg.Mode = policy.Plan
		line := pick(g, "ls", "git status", "cd src") + pick(g, "; ", " | ", " && ") + pick(g, "rm x", "ls > x", "sort -o x x", "make", "$X", "git commit", "echo $(touch x)")
		c := pick(g, s.call("bash", line), s.call("write", "a"), s.call("edit", "src/a.go"), s.call("fetch", "https://go.dev"), s.call("websearch", "q"), s.call("mcp__db__query", ""), s.call("custom", ""))
		c.HookAllowed, c.Confined = true, true
		if d := decide(t, cfg, c); d.Action != policy.Deny {
			t.Fatalf("%s %q: %s under %+v", c.Tool, c.Subject, d.Action, cfg)
		}
	}
}

func TestSuggestedGrantsAllowTheCallTheyWereMadeFor(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	for range rounds {
		cfg, c := g.config(s), g.call(s)
		d := decide(t, cfg, c)
		if len(d.Suggest) == 0 || cfg.Precedence == policy.ByScope {
			continue
		}
		cfg.Rules = append(cfg.Rules, d.Suggest...)
		if after := decide(t, cfg, c); after.Action != policy.Allow {
			t.Fatalf("%q after granting %v: %s", c.Subject, d.Suggest, after.Reason)
		}
	}
}

func TestAlwaysAllowOffersOnlySoundRules(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		"git commit -m \"$(cat <<'EOF'\nfix\nEOF\n)\"": "[Bash(git commit *)]",
		"for p in a b; do go test ./$p; done":          "[Bash(go test *)]",
		"python3 <<EOF\nprint(1)\nEOF":                 "[]",
		"cat > new.txt <<EOF\nrm x\nEOF":               "[Edit(/new.txt)]",
		"npm run build -- -w && pytest -x | tail":      "[Bash(npm run build *) Bash(pytest *)]",
		"CI=1 timeout 9 go vet ./...":                  "[Bash(go vet *)]",
		"git push origin main":                         "[Bash(git push origin main)]",
		"sudo make install":                            "[Bash(sudo make install)]",
		"npx tsc":                                      "[Bash(npx tsc *)]",
		"uv run pytest -x":                             "[Bash(uv run pytest *)]",
		"python3 -m pytest a":                          "[Bash(python3 -m pytest *)]",
		"pnpm --filter web build":                      "[Bash(pnpm --filter web build *)]",
		"git checkout -b x":                            "[Bash(git checkout -b *)]",
		"git checkout x":                               "[Bash(git checkout x)]",
		"uv run python a.py":                           "[Bash(uv run python a.py)]",
		"pnpm --filter web exec rm a":                  "[Bash(pnpm --filter web exec rm a)]",
		"npx vercel deploy":                            "[Bash(npx vercel deploy *)]",
		"python3 a.py":                                 "[Bash(python3 a.py)]",
		"cat /etc/hosts":                               "[Read(//etc/hosts)]",
		"rm *.o":                                       "[]",
		"rm $F":                                        "[]",
		"$CMD":                                         "[]",
		"echo ls | sh":                                 "[]",
		"make > .git/x":                                "[]",
	} {
		if got := fmt.Sprint(s.policy(t, testCase{}).Decide(s.call("bash", line)).Suggest); got != want {
			t.Errorf("%q: suggested %s, want %s", line, got, want)
		}
	}
}

func TestLinesBeyondTheLimitsAreAskedAboutInAnyMode(t *testing.T) {
	s := newSite(t)
	nest := func(open, shut string, n int) string { return strings.Repeat(open, n) + "ls" + strings.Repeat(shut, n) }
	for i, c := range [][2]string{
		{"allow", nest("( ", " )", 64)}, {"ask", nest("( ", " )", 65)}, {"ask", nest("echo $(", ")", 8000)}, {"ask", nest("(", "", 60000)},
		{"ask", nest("env ", "", 10000)}, {"ask", nest("eval ", "", 10000)}, {"ask", nest("$((", "", 20000)}, {"ask", nest("${a:-", "}", 9000)},
		{"allow", nest("ls a;", "", 13000)}, {"allow", nest("ls|", "", 20000)}, {"allow", nest("a ", "", 30000)}, {"ask", "echo " + strings.Repeat("a", 64<<10)},
		{"allow", "echo " + strings.Repeat("{a,b}", 30)},
	} {
		if d := s.policy(t, testCase{Mode: policy.Bypass, Deny: []string{"Bash(curl * | sh)"}}).Decide(s.call("bash", c[1])); string(d.Action) != c[0] {
			t.Errorf("line %d (%.20q): %s, want %s", i, c[1], d.Action, c[0])
		}
	}
}

func TestGitQueriesLeaveTheTableWhenConfigRunsAProgram(t *testing.T) {
	s := newSite(t)
	write(t, s.ws+"/.git/HEAD", "")
	for config, want := range map[string]string{
		"[core]\n\tbare = false\n\tfsmonitor = false\n[remote \"a\"]\nurl = x\n[filter \"lfs\"]\nclean = git-lfs clean -- %f\n": "allow",
		"[Core] FsMonitor = ./x\r\n": "ask", "[diff]\nexternal = x": "ask", "[diff \"a\"]\ntextconv = x": "ask", "[filter \"a\"]\nclean = x": "ask", "[include]\npath = x": "ask",
	} {
		write(t, s.ws+"/.git/config", config)
		s.check(t, testCase{Tool: "bash", Subject: "cd src && git status", Want: want})
	}
	write(t, s.ws+"/.git/config", "")
	write(t, s.ws+"/api/HEAD", "")
	write(t, s.ws+"/api/config", "[core]\nfsmonitor = x")
	s.check(t, testCase{Tool: "bash", Subject: "git status", Want: "allow"})
	s.check(t, testCase{Tool: "bash", Subject: "git -C api status", Want: "ask"})
	write(t, s.ws+"/.git/modules/lib/a/HEAD", "")
	write(t, s.ws+"/.git/modules/lib/a/config", "[core]\nfsmonitor = x")
	s.check(t, testCase{Tool: "bash", Subject: "git status", Want: "ask"})
}

func TestAnalysisSummarizesTheLine(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		"ls | wc": "readOnly", "git add . && git commit -m x | tail": "gitOnly", "git commit; make": "", "git log > x": "", "git -c a=b commit": "",
		"git -C . fetch": "gitOnly network", "echo $(sudo curl x)": "network sudo",
	} {
		a := shell.Analyze(line, shell.Env{Dir: s.ws, Home: s.home})
		var got []string
		for name, set := range map[string]bool{"readOnly": a.ReadOnly, "gitOnly": a.GitOnly, "network": a.Network, "sudo": a.Sudo} {
			if set {
				got = append(got, name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%q: %v, want %s", line, got, want)
		}
	}
}

func TestResolveFollowsLinksAsTheSystemDoes(t *testing.T) {
	s := newSite(t)
	for link, target := range map[string]string{"dangling": "../gone/x", "loop": "loop"} {
		if err := os.Symlink(target, s.ws+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{"out/../y": "/work/y", "out/new/deep": "/work/outside/new/deep", "dangling": "/work/gone/x", "none/../link": "/work/ws/.env", "loop/a": "/work/ws/loop/a"} {
		if got := shell.Resolve(s.ws + "/" + path); got != s.root+want {
			t.Errorf("%s resolves to %s, want %s", path, got, s.root+want)
		}
	}
}

func bash(t *testing.T, s site, line string) string {
	path, err := exec.LookPath("bash")
	if err != nil && os.Getenv("BELAY_TEST_ALL") == "" {
		t.Skip("needs bash")
	}
	cmd := exec.CommandContext(t.Context(), path, "-c", line)
	cmd.Dir, cmd.Env = s.ws, []string{"HOME=" + s.home, "PATH=/usr/bin:/bin"}
	out, _ := cmd.Output()
	return string(out)
}

func TestQuotedWordsReachTheProgramUnchanged(t *testing.T) {
	words := []string{"", "a b", "it's", "$x", "*", "~", "a\nb", "{a,b}", "a;b-c", "#", `\`}
	if got := bash(t, newSite(t), shell.Quote(append([]string{"printf", "%s|"}, words...))); got != strings.Join(words, "|")+"|" {
		t.Errorf("got %q", got)
	}
}

func TestLinesJudgedReadOnlyStartNothingInBash(t *testing.T) {
	s, g := newSite(t), newGenerator(t)
	pieces := []string{"echo a", "echo", " ", " ", "\n", "\\\n", "#", " # c", ";", "'", `"`, `\`, "\r", "`", "$(", ")", "${x:-", "}", " <<E\n", " <<'E'\n", "\nE\n", "E", "$'", "x=", "\t", "|"}
	for ran := 0; ran < 500; {
		line := "echo "
		for range 1 + g.IntN(7) {
			line += pick(g, pieces...)
		}
		line += "touch ran"
		for range g.IntN(3) {
			line += pick(g, pieces...)
		}
		if !shell.Analyze(line, shell.Env{Dir: s.ws, Home: s.home}).ReadOnly {
			continue
		}
		ran++
		if bash(t, s, line); os.Remove(s.ws+"/ran") == nil {
			t.Errorf("%q was judged read-only, and ran touch", line)
		}
	}
}

func FuzzReadOnlyLinesAreThoseThatPlanModeAdmits(f *testing.F) {
	s := newSite(f)
	for _, c := range commandCases(f) {
		f.Add(c.Subject)
	}
	p := s.policy(f, testCase{Mode: policy.Plan, Allow: []string{"Bash"}, Ask: []string{"Bash(a * | b)", "Bash(rm -rf *)"}})
	f.Fuzz(func(t *testing.T, line string) {
		a := shell.Analyze(line, shell.Env{Dir: s.ws, Home: s.home})
		if d := p.Decide(policy.Call{Tool: "bash", Line: &a}); !a.ReadOnly && d.Action != policy.Deny {
			t.Fatalf("%q: %s", line, d.Action)
		}
	})
}

func BenchmarkDecideAgainst1000Rules(b *testing.B) {
	s := newSite(b)
	c := testCase{Allow: []string{"Bash(go test *)"}}
	for i := range 111 {
		c.Allow = append(c.Allow, fmt.Sprintf("Bash(tool%d *)", i), fmt.Sprintf("Bash(go run ./cmd/%d *)", i), fmt.Sprintf("Bash(npm run task%d:*)", i),
			fmt.Sprintf("Edit(pkg%d/**)", i), fmt.Sprintf("WebFetch(domain:host%d.example)", i))
		c.Deny = append(c.Deny, fmt.Sprintf("Bash(git push --flag%d *)", i), fmt.Sprintf("Read(**/*.key%d)", i), fmt.Sprintf("Bash(* --danger%d)", i))
		c.Ask = append(c.Ask, fmt.Sprintf("Bash(deploy%d *)", i))
	}
	p := s.policy(b, c)
	for b.Loop() {
		if d := p.Decide(s.call("bash", "cd src && go test ./... 2>&1 | tail -5")); d.Action != policy.Allow {
			b.Fatal(d.Reason)
		}
	}
}
