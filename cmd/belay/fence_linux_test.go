package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// foreignServer starts a server that is not the session's. It returns its host, and a command that saves its page.
func foreignServer(t *testing.T) (host, command string) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("BELAY_TEST_ALL") == "" {
		t.Skip(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "page\n")
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1), "curl -fsS " + server.URL + " >>page.txt"
}

func (s *scratch) needFence() {
	holds := strings.Contains(s.outputOf("doctor"), "✓ fence")
	if !holds && os.Getenv("BELAY_TEST_ALL") == "" {
		s.Skip("the fence does not hold here")
	}
}

func TestAHostIsAskedAboutInTheTerminalAndLogged(t *testing.T) {
	host, command := foreignServer(t)
	term := newTerminal(t, 110, 40, running(command), running(command), running(command), saying("Over."))
	term.needFence()
	term.start("--sandbox fenced --allow Bash --allow Edit")
	term.say("go")
	question := "Let this command reach " + host + "?"
	term.see(question, "in this project", "everywhere", "enter confirms")
	term.say("not that one")
	term.until("the model hears the refusal", func() bool { return strings.Contains(term.all(), "not that one") })
	term.see(question, "enter confirms")
	term.pick("Yes, and always allow WebFetch")
	term.see("Over.")
	term.heard("the fence refused " + host)
	term.holds("page.txt", "page\npage\n")

	port := strings.TrimPrefix(host, "localhost:")
	const logged = `"hosts":[{"host":"localhost","port":%s,"decision":%q`
	term.mentions(term.outputOf("log", "--json"), fmt.Sprintf(logged, port, "deny"), fmt.Sprintf(logged, port, "allow"))
	term.mentions(term.outputOf("log"), host+": denied by user", host+": allowed by grant")
	report := filepath.Join(t.TempDir(), "report.html")
	term.outputOf("export", "--html", report)
	page, err := os.ReadFile(report)
	if err != nil {
		t.Fatal(err)
	}
	term.mentions(string(page), host+": denied by user", host+": allowed by grant")
}

func TestAnEditorIsAskedAboutAHost(t *testing.T) {
	t.Parallel()
	host, command := foreignServer(t)
	s := newScratch(t)
	s.needFence()
	steps := fmt.Sprintf(`{"calls":[{"name":"bash","args":{"command":%q}}]}`+"\n"+`{"text":"Over."}`, command)
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(steps), "--sandbox", "fenced", "--allow", "Bash", "--allow", "Edit")...)
	e.choose = choosing("allow")
	e.say(e.open(), "go")
	s.mentions(jsonOf(e.requests), "Allow "+host+" for this command", "WebFetch(domain:"+host+")")
	s.mentions(s.contentsOf("page.txt"), "page")
}

func TestDoctorSaysWhatCommandsGetAndCanFailAScript(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.env = append(s.env, "BELAY_SANDBOX=wasm")
	s.mentions(s.outputOf("doctor"), "✗ commands: they run unconfined")
	if err := s.belay("doctor", "--strict", "--json").Run(); err == nil {
		t.Error("--strict exited 0")
	}
}
