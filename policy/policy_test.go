package policy_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay/belay/policy"
)

func rule(t testing.TB, action policy.Action, scope policy.Scope, text string) policy.Rule {
	t.Helper()
	r, err := policy.ParseRule(text, action)
	if err != nil {
		t.Fatal(err)
	}
	r.Scope = scope
	return r
}

func compile(t testing.TB, cfg policy.Config) *policy.Policy {
	t.Helper()
	cfg.Dir, cfg.UserHome, cfg.BelayHome, cfg.Temp = "/home/u/src/ws", "/home/u", "/home/u/.belay", "/tmp"
	p, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func command(line string) policy.Call { return policy.Call{Tool: "bash", Subject: line} }

func file(tool string, kind policy.Kind, path string) policy.Call {
	return policy.Call{Tool: tool, Subject: path, Effects: []policy.Effect{{Kind: kind, Path: path}}}
}

func ExamplePolicy_Decide() {
	deny, _ := policy.ParseRule("Read(.env)", policy.Deny)
	deny.Source = "config.toml:3"
	p, _ := policy.New(policy.Config{Dir: "/project", Rules: []policy.Rule{deny}})
	d := p.Decide(policy.Call{Tool: "read", Effects: []policy.Effect{{Kind: policy.Read, Path: "/project/api/.env"}}})
	fmt.Println(d.Action, "-", d.Reason)
	// Output: deny - reading api/.env matches the deny rule Read(.env) (config.toml:3)
}

func ExampleMatch() {
	allow, _ := policy.ParseRule("Bash(git *)", policy.Allow)
	deny, _ := policy.ParseRule("Bash(rm *)", policy.Deny)
	for _, line := range []string{"git add . && git commit", "git status && sudo rm x"} {
		call := policy.Call{Tool: "bash", Subject: line}
		fmt.Println(policy.Match(policy.Config{}, allow, call), policy.Match(policy.Config{}, deny, call))
	}
	// Output:
	// true false
	// false true
}

func TestRulesAreReadAsWritten(t *testing.T) {
	for text, want := range map[string]string{
		`Bash(echo \(a\) \\ \n)`: `echo (a) \ \n`, "Bash(a (b))": "a (b)", "Bash(*)": "", "WebFetch(domain:*)": "", " read( .env ) ": ".env",
	} {
		if got := rule(t, policy.Deny, "", text).Specifier; got != want {
			t.Errorf("%s: specifier %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"", "Bash(", "Bash()", "Bash(x) y", "rm -rf", "(x)", "Bsah(rm *)", "WebFetch(go.dev)", "mcp__db(x)"} {
		if _, err := policy.ParseRule(text, policy.Allow); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestScopePrecedencePicksOneRule(t *testing.T) {
	const allow, ask, deny = policy.Allow, policy.Ask, policy.Deny
	const session, project, user, managed = policy.Session, policy.Project, policy.User, policy.Managed
	for name, c := range map[string]struct{ winner, loser policy.Rule }{
		"nearer and more specific allow":   {rule(t, allow, session, "Bash(git push *)"), rule(t, deny, user, "Bash(git *)")},
		"farther deny that is as specific": {rule(t, deny, user, "Bash(git push *)"), rule(t, allow, session, "Bash(git push:*)")},
		"farther deny over a bare allow":   {rule(t, deny, user, "Bash(git *)"), rule(t, allow, session, "Bash")},
		"exact over pattern":               {rule(t, allow, user, "Bash(git push)"), rule(t, deny, user, "Bash(git push *)")},
		"pattern over bare":                {rule(t, allow, user, "Bash(g*)"), rule(t, deny, user, "Bash")},
		"deny wins a tie":                  {rule(t, deny, user, "Bash(git *)"), rule(t, allow, user, "Bash(git *)")},
		"nearer allow over an ask":         {rule(t, allow, project, "Bash"), rule(t, ask, user, "Bash(git push)")},
		"managed deny":                     {rule(t, deny, managed, "Bash"), rule(t, allow, session, "Bash(git push)")},
	} {
		p := compile(t, policy.Config{Precedence: policy.ByScope, Rules: []policy.Rule{c.loser, c.winner}})
		got, _ := p.Winner(command("git push"))
		if d := p.Decide(command("git push")); got != c.winner || d.Action != c.winner.Action {
			t.Errorf("%s: %v won, and the decision is %s", name, got, d.Action)
		}
	}
}

func TestFactsOfACallDecideAsDocumented(t *testing.T) {
	with := func(c policy.Call, change func(*policy.Call)) policy.Call { change(&c); return c }
	hooked := with(command("make"), func(c *policy.Call) { c.HookAllowed = true })
	confined := with(command("make"), func(c *policy.Call) { c.Confined = true })
	askMake, grant := rule(t, policy.Ask, "", "Bash(make *)"), rule(t, policy.Allow, policy.Project, "Bash(make)")
	grant.Grant = true
	spill := policy.Config{Readable: []string{"/home/u/.belay/spill/1", "/home/u"}}
	for name, c := range map[string]struct {
		cfg  policy.Config
		call policy.Call
		want string
	}{
		"hook covers":             {policy.Config{}, hooked, "allow hook"},
		"hook loses to ask":       {policy.Config{Rules: []policy.Rule{askMake}}, hooked, "ask rule"},
		"grant answers ask":       {policy.Config{Rules: []policy.Rule{askMake, grant}}, command("make"), "allow grant"},
		"auto_allow":              {policy.Config{AutoAllow: true}, confined, "allow mode"},
		"auto_allow, unconfined":  {policy.Config{AutoAllow: true}, command("make"), "ask mode"},
		"no sandbox":              {policy.Config{}, with(command("ls"), func(c *policy.Call) { c.NoSandbox = true }), "ask mode"},
		"escalated in bypass":     {policy.Config{Mode: policy.Bypass}, with(command("ls"), func(c *policy.Call) { c.Escalated = true }), "ask builtin"},
		"auto classifies":         {policy.Config{Mode: policy.Auto}, command("make"), "ask mode classify"},
		"auto keeps ask rules":    {policy.Config{Mode: policy.Auto, Rules: []policy.Rule{askMake}}, command("make"), "ask rule"},
		"plan confines":           {policy.Config{Mode: policy.Plan}, command("ls"), "allow builtin confine"},
		"read-only custom tool":   {policy.Config{Mode: policy.Plan}, policy.Call{Tool: "lookup", ReadOnly: true}, "allow builtin"},
		"MCP is never read-only":  {policy.Config{Mode: policy.Plan}, policy.Call{Tool: "mcp__a__b", ReadOnly: true}, "deny mode"},
		"custom use is an effect": {policy.Config{}, file("lookup", policy.Read, "/home/u/src/ws/a"), "ask mode"},
		"spilled output":          {spill, file("read", policy.Read, "/home/u/.belay/spill/1/a"), "allow builtin"},
		"the rest of the home":    {spill, file("read", policy.Read, "/home/u/.belay/trust.json"), "deny builtin"},
		"writing spilled output":  {spill, file("write", policy.Write, "/home/u/.belay/spill/1/a"), "deny builtin"},
		"added directory":         {policy.Config{Mode: policy.AcceptEdits, Workspace: []string{"/lib"}}, file("write", policy.Write, "/lib/a"), "allow mode"},
		"folded case":             {policy.Config{Mode: policy.AcceptEdits, FoldCase: true}, file("write", policy.Write, "/home/u/SRC/ws/.GIT/config"), "ask builtin"},
	} {
		d := compile(t, c.cfg).Decide(c.call)
		got := string(d.Action) + " " + d.By
		if d.Classify {
			got += " classify"
		}
		if d.ConfineReadOnly {
			got += " confine"
		}
		if got != c.want || c.call.Escalated && d.Suggest != nil {
			t.Errorf("%s: got %q (%s), want %q", name, got, d.Reason, c.want)
		}
	}
}

func TestReadDeniedFollowsReadRulesOnly(t *testing.T) {
	if compile(t, policy.Config{Rules: []policy.Rule{rule(t, policy.Deny, "", "Edit(a)")}}).HasReadDeny() {
		t.Error("an Edit deny counts as a read deny")
	}
	fromFile := rule(t, policy.Deny, policy.User, "Read(/keys)")
	fromFile.Base = "/etc"
	p := compile(t, policy.Config{Rules: []policy.Rule{rule(t, policy.Deny, "", "Read(src/**/*.pem)"), fromFile}})
	denied := []string{"/home/u/src/ws/x/src/a/b.pem", "/home/u/src/ws/src/b.pem", "/etc/keys/a", "/home/u/.belay/x"}
	for _, path := range append([]string{"/home/u/src/ws/b.pem", "/home/u/src/ws/keys", "/home/u/.belay2"}, denied...) {
		if got := p.ReadDenied(path); got != slices.Contains(denied, path) || !p.HasReadDeny() {
			t.Errorf("ReadDenied(%s) = %v", path, got)
		}
	}
}

func FuzzRulesReadBackAsTheyPrint(f *testing.F) {
	for _, text := range []string{"Bash(git * | sh:*)", `Read(//a/**/[b\)`, "WebFetch(domain:*.a)", "MCPTool(a__*)", `Bash(\\)`, "Bash(a -b c *)", "Edit(../..)"} {
		f.Add(text, "git a -b")
	}
	f.Fuzz(func(t *testing.T, text, subject string) {
		for _, action := range []policy.Action{policy.Allow, policy.Deny} {
			r, err := policy.ParseRule(text, action)
			if err != nil {
				continue
			}
			if again, err := policy.ParseRule(r.String(), action); err != nil || again != r {
				t.Fatalf("%q prints as %q, which reads as %+v, %v", text, r, again, err)
			}
			p := compile(t, policy.Config{Rules: []policy.Rule{r}})
			p.Decide(command(subject))
			p.Decide(file("edit", policy.Write, "/"+subject))
		}
	})
}
