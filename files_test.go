package belay_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	for name, c := range map[string]struct{ file, from, to, want string }{
		"CRLF stays":                  {"one\r\ntwo\r\n", "two", "2\nthree", "one\r\n2\r\nthree\r\n"},
		"mixed endings stay":          {"one\r\nx\ntwo\n", "two", "2\n3", "one\r\nx\n2\n3\n"},
		"a match spans either ending": {"one\r\nx\ntwo\n", "one\nx\ntwo", "1\nx\n2", "1\r\nx\n2\n"},
		"a line is taken out of CRLF": {"a\r\nb\r\nc", "b\n", "", "a\r\nc"},
		"an open last line in CRLF":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"other encodings survive":     {"n=1\n# \xfc\xb0\xa1\n", "n=1", "n=2", "n=2\n# \xfc\xb0\xa1\n"},
		"a BOM is kept and hidden":    {"\xef\xbb\xbfa\nb\n", "a\n", "c\n", "\xef\xbb\xbfc\nb\n"},
		"no BOM is added":             {"a\nb\n", "a\n", "c\n", "c\nb\n"},
		"UTF-16 stays UTF-16":         {"\xff\xfeo\x00k\x00", "ok", "né", "\xff\xfen\x00\xe9\x00"},
		"no final newline is added":   {"p\nq", "p", "r", "r\nq"},
		"a final blank line stays":    {"p\nq\n\n", "p", "r", "r\nq\n\n"},
		"dollars are literal":         {"word", "word", "$$ $& $1 ${x}", "$$ $& $1 ${x}"},
		"two matches change nothing":  {"a a", "a", "b", "a a"},
		"overlapping matches too":     {"aaa", "aa", "b", "aaa"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("f", c.file)
			w.run(edit("f", c.from, c.to))
			w.wantFile("f", c.want)
		})
	}
}

func TestAMissedEditShowsTheNearestTextAndNamesTheWhitespace(t *testing.T) {
	w := newWorld(t)
	w.write("f.go", "func f() {\n\treturn x\n}\n")
	w.run(edit("f.go", "    return x", "    return y"), use("read", "path", "f.go"))
	wantText(t, w.results()[0].Text, "line 2", "\treturn x", "the file has tabs")
	wantText(t, w.results()[1].Text, "2\t\treturn x\n")
}

func TestReadShowsTextImagesAndPages(t *testing.T) {
	w := newWorld(t)
	w.write("wide", "\xff\xfeo\x00k\x00")
	w.write("pic", "\x89PNG\r\n\x1a\n\x00\x00")
	w.write("bin", "a\x00b")
	w.write("long", strings.Repeat("line\n", 3000))
	w.run(together(use("read", "path", "wide"), use("read", "path", "pic"), use("read", "path", "bin"),
		use("read", "path", "long"), use("read", "path", "long", "offset", 3000), use("read", "path", "nowhere"), use("read", "path", ".")))
	results := w.results()
	for i, want := range []string{"1\tok\n", "is an image", "binary file", "lines 1-2000 of 3000", "3000\tline\n", "does not exist", "is a directory"} {
		wantText(t, results[i].Text, want)
	}
	if images := results[1].Images; len(images) != 1 || images[0].MediaType != "image/png" {
		t.Errorf("images: %v", images)
	}
}

func TestSavingKeepsModesAndLinks(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"script", "target", "first"} {
		w.write(name, "old")
	}
	must(t, os.Chmod(w.path("script"), 0o755))
	must(t, os.Symlink("target", w.path("link")))
	must(t, os.Link(w.path("first"), w.path("second")))
	w.run(edit("script", "old", "new"), edit("link", "old", "new"), edit("first", "old", "n"))
	w.wantFile("script", "new")
	w.wantFile("target", "new")
	w.wantFile("second", "n")
	if info, _ := os.Stat(w.path("script")); info.Mode().Perm() != 0o755 {
		t.Errorf("the script's mode is %v", info.Mode())
	}
	if _, err := os.Readlink(w.path("link")); err != nil {
		t.Errorf("the link was replaced: %v", err)
	}
	if names, _ := os.ReadDir(w.Dir); len(names) != 5 {
		t.Errorf("something was left behind: %v", names)
	}
}

func TestWriteRefusesWhatIsUnreadOrHasChanged(t *testing.T) {
	w := newWorld(t)
	w.write("f", "one\r\n")
	agent := w.open(write("f", "blind"), use("read", "path", "f"), say("Read."), write("f", "stale"), use("read", "path", "f"), say("Read."))
	w.prompt(agent, "go")
	w.write("f", "one\r\nby hand\r\n")
	w.prompt(agent, "again")
	w.wantFile("f", "one\r\nby hand\r\n")
	wantText(t, w.results()[0].Text, "have not read it")
	wantText(t, w.results()[2].Text, "has changed since", "+by hand")

	must(t, agent.Close())
	w.Continue = true
	w.run(write("f", "two\nlines\n"))
	w.wantFile("f", "two\r\nlines\r\n")
}

func TestNoPathLeadsOutOfTheWorkspace(t *testing.T) {
	w := newWorld(t)
	w.Mode = policy.AcceptEdits
	w.write("../outside/secret", "hidden")
	must(t, os.Symlink("../outside", w.path("out")))
	must(t, os.Symlink("../outside/made", w.path("dangling")))
	w.run(write("out/made", "x"), write("../outside/made", "x"), write("dangling", "x"), use("read", "path", "out/secret"),
		use("grep", "pattern", "hid+en"), use("glob", "pattern", "../outside/*"), use("grep", "pattern", "hid+en", "path", "out"))
	w.wantFile("../outside/made", absent)
	for _, result := range w.results() {
		wantText(t, result.Text, "!hidden", "!outside/secret\n")
	}
}

func TestSearchesLeaveOutWhatIsIgnoredOrDenied(t *testing.T) {
	w := newWorld(t)
	w.Rules = []policy.Rule{rule(t, policy.Deny, "Read(*.pem)")}
	w.write(".gitignore", "\xef\xbb\xbfbuild/\r\n*.log\r\n")
	w.write("src/.gitignore", "!keep.log\n")
	for _, name := range []string{"a.go", "src/b.go", "src/deep/c.go", "src/keep.log", "x.log", "build/d.go", "key.pem", ".git/config"} {
		w.write(name, "needle\n")
	}
	for i, step := range []modeltest.Step{
		use("grep", "pattern", "NEEDLE|needle"), use("grep", "pattern", "needle", "glob", "*.log"), use("glob", "pattern", "*.go"),
		use("glob", "pattern", "src/*.go"), use("ls"), use("grep", "pattern", "needle", "path", "build"),
	} {
		w.run(step)
		want := []string{
			"a.go:1:needle\nsrc/b.go:1:needle\nsrc/deep/c.go:1:needle\nsrc/keep.log:1:needle", "src/keep.log:1:needle", "a.go\nsrc/b.go\nsrc/deep/c.go",
			"src/b.go", ".git/\n.gitignore\na.go\nbuild/\nsrc/\nx.log", "build/d.go:1:needle",
		}[i]
		if got := w.results()[0].Text; got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", step.Calls[0].Args, got, want)
		}
	}
}

func TestMalformedArgumentsRunNothingAndSayWhatIsWrong(t *testing.T) {
	w := newWorld(t)
	raw := func(name, args string) modeltest.Step {
		return modeltest.Step{Calls: []modeltest.Call{{Name: name, Args: args}}}
	}
	w.run(raw("write", `{"path":"a`), raw("write", `{"path":"a"}`), raw("read", `{"path":7}`), raw("read", `[]`), raw("nothing", `{}`), raw("ls", ``))
	for i, want := range []string{"not valid JSON", `"content" is missing`, `"path" must be of type string`, "JSON object", "Use one of: read", "is empty"} {
		wantText(t, w.results()[i].Text, want)
	}
	w.wantFile("a", absent)
}

func TestSearchesGiveTheSameResultsNativelyAndInWasm(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the guest")
	}
	w := newWorld(t)
	w.LoadSettings, w.Mode, w.Rules = true, policy.Default, []policy.Rule{rule(t, policy.Deny, "Read(*.pem)")}
	for name, text := range map[string]string{
		".gitignore": "*.log\n", "a.log": "needle", "a.pem": "needle", "crlf": "a Needle\r\nneedle\r\n", "wide": "\xff\xfen\x00e\x00", "bin": "needle\x00",
		"latin": "needle \xfc\xb0\xa1", "z/many": strings.Repeat("hay\n", 300), "empty": "", "AGENTS.md": "\xef\xbb\xbfUse tabs.",
		".belay/skills/s/SKILL.md": "---\ndescription: Tidies: all\n---\nTidy.",
	} {
		w.write(name, text)
	}
	var searches []modeltest.Step
	for _, pattern := range []string{"(?i)needle$", "ne+", "hay|needle", "nothing", "(", ""} {
		searches = append(searches, use("grep", "pattern", pattern))
	}
	w.run(together(searches...))
	native := w.results()
	if _, err := os.Stat(w.path("../home/.belay/cache/wasm")); err == nil {
		t.Error("the guest was compiled without need")
	}
	w.Sandbox = ""
	w.configure("[sandbox]\nstrategy = \"wasm\"")
	agent := w.open(together(searches...), bash("ls"))
	w.prompt(agent, "go")
	for i, want := range native {
		if got := w.results()[i]; got.Text != want.Text {
			t.Errorf("%s: %q, and natively %q", searches[i].Calls[0].Args, got.Text, want.Text)
		}
	}
	if cached, _ := os.ReadDir(w.path("../home/.belay/cache/wasm")); len(cached) == 0 {
		t.Error("the guest was not used")
	}
	wantText(t, fmt.Sprint(w.lastRequest()), "AGENTS.md:\nUse tabs.", "s: Tidies: all", "Denied: no rule allows `ls`")
	wantText(t, w.entries(agent, "notice")[0].Notice, "commands run unconfined")
}
