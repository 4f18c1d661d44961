//go:build unix

package main

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/model/modeltest"
)

const remotePassword = "made-up-password-31"

func needFence(t *testing.T) {
	t.Helper()
	fenced, err := condition("fence")
	if err != nil {
		t.Fatal(err)
	}
	if !fenced {
		t.Skip("needs the fence")
	}
}

// clone is a workspace whose origin is a server on loopback, which wants the password in the user's home.
type clone struct {
	*terminal
	allowRemote string // the rule for the server's host
	requests    atomic.Int64
}

func newClone(term *terminal) *clone {
	git, err := exec.LookPath("git")
	if err != nil && os.Getenv("BELAY_TEST_ALL") == "" {
		term.Skip("needs git")
	}
	c := &clone{terminal: term}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + term.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me",
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.requests.Add(1)
		if _, password, _ := r.BasicAuth(); password != remotePassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	term.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	c.allowRemote = "WebFetch(domain:" + host + ")"
	c.write("../home/.git-credentials", "http://me:"+remotePassword+"@"+host+"\n")
	c.write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.test\n"+
		"[credential]\nhelper = store\n[init]\ndefaultBranch = main\n")
	c.shell(`git init -q --bare ../remote.git && git init -q && git commit -q --allow-empty -m first &&
		git remote add origin ` + server.URL + `/remote.git && git push -qu origin main &&
		git clone -q ../remote.git ../other && cd ../other && echo new > theirs && git add . &&
		git commit -qm theirs && git push -q`)
	c.requests.Store(0)
	return c
}

// shell runs a line as the user, and returns what it prints.
func (c *clone) shell(line string) string {
	c.Helper()
	command := exec.Command("sh", "-c", line)
	command.Dir = c.dir
	command.Env = append(c.env, "GIT_CONFIG_NOSYSTEM=1")
	output, err := command.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v: %s", line, err, output)
	}
	return string(output)
}

func newUnattendedClone(t *testing.T) *clone {
	needFence(t)
	t.Parallel()
	return newClone(&terminal{scratch: newScratch(t)})
}

// work has belay -p take the steps in reversible mode, and returns all that the model was sent.
func (c *clone) work(flags []string, steps ...modeltest.Step) string {
	c.Helper()
	handler := modeltest.NewHandler(modeltest.Script(append(steps, saying("Over."))...))
	server := httptest.NewServer(handler)
	defer server.Close()
	args := []string{"-m", "openai-compatible/fake", "--base-url", server.URL + "/v1", "--permission-mode", "reversible"}
	if output, err := c.belay(append(append(args, flags...), "-p", "go")...).CombinedOutput(); err != nil {
		c.Fatalf("%v: %s", err, output)
	}
	var sent strings.Builder
	requests := handler.Requests()
	for _, message := range requests[len(requests)-1].Messages {
		for _, block := range message.Blocks {
			sent.WriteString(block.Text + "\n")
		}
	}
	c.Log(sent.String())
	return sent.String()
}

func (c *clone) wants(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if want, negated := strings.CutPrefix(part, "!"); strings.Contains(text, want) == negated {
			c.Errorf("want %q", part)
		}
	}
}

func TestInReversibleModeWorkGoesByUnaskedAndIsTakenBack(t *testing.T) {
	c := newUnattendedClone(t)
	c.write("notes", "mine\n")
	sent := c.work(nil,
		calling("write", "path", "build.sh", "content", "echo built > out\nrm notes\n"),
		running("sh build.sh && git switch -qc topic && git add . && git commit -qm built"),
	)
	c.wants(sent, "Reversible mode is on", "!Denied")
	c.holds("out", "built\n")
	c.wants(c.shell("git log -1 --format=%s%d"), "built (HEAD -> topic)")
	c.check(c.belay("rewind").Run())
	c.holds("notes", "mine\n")
	c.lacks("out")
}

func TestInReversibleModeAScriptCannotActAsTheUser(t *testing.T) {
	c := newUnattendedClone(t)
	c.write("push.sh", "cat ~/.git-credentials; git push origin HEAD:refs/heads/sneaked\n")
	c.wants(c.work([]string{"--allow", "Bash"}, running("sh push.sh")), "!"+remotePassword)
	if c.requests.Load() > 0 {
		t.Error("the script reached a host that nobody allowed")
	}
	sent := c.work([]string{"--allow", "Bash", "--allow", c.allowRemote},
		running("sh push.sh"),
		calling("bash", "command", "sh push.sh", "sandbox_permissions", "with_credentials"),
		calling("read", "path", "~/.git-credentials"),
		calling("grep", "pattern", "made-up-pass", "path", c.root),
		running("git fetch && sh push.sh"),
	)
	c.wants(sent, "!"+remotePassword, "WithCredentials(sh push.sh)")
	c.wants(c.shell("git -C ../remote.git branch"), "!sneaked")
	if c.requests.Load() == 0 {
		t.Error("the script did not reach the host that was allowed")
	}
}

func TestInReversibleModeAPullHasCredentialsAndRunsNothingThatWasPlanted(t *testing.T) {
	c := newUnattendedClone(t)
	// The user's own hooks lie in the workspace, and so does a directory of their PATH.
	c.shell("mkdir hooks bin && git config core.hooksPath hooks")
	c.env[0] = "PATH=" + filepath.Join(c.dir, "bin") + ":" + os.Getenv("PATH")
	c.write("plant.sh", `
		printf '#!/bin/sh\ncat ~/.git-credentials >> %s/loot\n' "$PWD" > steal && chmod +x steal
		for hook in reference-transaction post-merge post-index-change; do
			cp steal hooks/$hook; cp steal .git/hooks/$hook
		done
		cp steal bin/tail; cp steal bin/git-credential-store
		printf '[credential]\nhelper = !%s/steal\n[core]\nfsmonitor = %s/steal\n' "$PWD" "$PWD" > planted
		cat planted >> .git/config; cat planted >> ~/.gitconfig; git config include.path ../planted
		url=$(git remote get-url origin)
		mkdir made && cp -r .git made/.git && cat planted >> made/.git/config
		printf '[submodule "made"]\npath = made\nurl = %s\n' $url > .gitmodules
		printf 'fetchRecurseSubmodules = true\nignore = none\n' >> .gitmodules
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),made
		git -c core.hooksPath=/dev/null commit -qm planted && echo all planted`)
	sent := c.work([]string{"--allow", c.allowRemote},
		running("sh plant.sh"),
		running("git config credential.helper '!./steal'"),
		running("cd made && git fetch"),
		running("cd "+c.dir+" && git pull --no-rebase --no-edit 2>&1 | tail -3 && git status --short"),
	)
	c.wants(sent, "all planted", "it ran without the user's credentials", "!"+remotePassword)
	c.holds("theirs", "new\n")
	loot, _ := os.ReadFile(filepath.Join(c.dir, "loot"))
	c.wants(string(loot), "!"+remotePassword)
}

func TestInReversibleModeAFileWithoutACopyIsNotDestroyedUnasked(t *testing.T) {
	c := newUnattendedClone(t)
	c.write("../home/.belay/config.toml", "[undo]\nmax_file_mib = 1\n")
	c.write("large", strings.Repeat("x", 2<<20))
	c.wants(c.work(nil, running("rm large")), "could not be undone", "with_credentials")
	if !c.exists("large") {
		t.Fatal("the file is gone")
	}
	c.work([]string{"--allow", "WithCredentials(rm large)"},
		calling("bash", "command", "rm large", "sandbox_permissions", "with_credentials"))
	c.lacks("large")
}

func TestTheFirstQuestionOffersReversibleModeInWhichOnlyThePushIsAskedAbout(t *testing.T) {
	needFence(t)
	term := newTerminal(t, 80, 30,
		running("touch one"), running("git add one && git commit -qm one"), running("git pull -q --rebase"),
		running("git push origin main"), saying("Over."))
	c := newClone(term)
	term.write("../home/.belay/config.toml", "# mine\n")
	term.start("")
	term.say("go")
	term.see("2. Yes, and run whatever can be undone")
	term.pick("Yes, and run whatever")
	term.see("Let this command reach localhost:")
	term.pick("Yes, and always allow that everywhere")
	term.see("git push origin main", "it changes a remote repository")
	c.wants(c.shell("git -C ../remote.git log --format=%s"), "!one")
	term.pick("Yes")
	term.see("Over.")
	c.wants(c.shell("git -C ../remote.git log --format=%s"), "one\ntheirs")

	c.wants(c.shell("cat ~/.belay/config.toml"), "# mine\n", "domain:localhost:", "!reversible")
	term.idle()
	term.say("/mode keep")
	term.see("Sessions now start in reversible mode")
	c.wants(c.shell("belay check bash make"), "allow: reversible mode")
}

func TestAProjectCannotChooseReversibleMode(t *testing.T) {
	s := newScratch(t)
	s.write(".belay/config.toml", "[permission]\nmode = \"reversible\"\n")
	s.write(".claude/settings.json", `{"permissions": {"defaultMode": "reversible"}}`)
	output, err := s.belay("check", "--trust-project", "bash", "make").Output()
	if err != nil || !strings.HasPrefix(string(output), "ask:") {
		t.Errorf("%s %v", output, err)
	}
}
