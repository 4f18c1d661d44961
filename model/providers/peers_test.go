package providers_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
)

func setting(t *testing.T, name string) string {
	if os.Getenv(name) == "" {
		if os.Getenv("BELAY_TEST_ALL") == "1" {
			t.Fatal("needs ", name)
		}
		t.Skip("needs ", name)
	}
	return os.Getenv(name)
}

// startPeer runs a server that someone else wrote on a free loopback port, and returns its URL.
func startPeer(t *testing.T, program string, args ...string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	cmd := exec.Command(program, append(args, "--host", host, "--port", port)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	url := "http://" + listener.Addr().String()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if res, err := http.Get(url + "/health"); err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK {
			return url
		}
	}
	t.Fatal(program, " did not start")
	return ""
}

// readsTheReadme has the conversation that both peers are scripted for.
func readsTheReadme(t *testing.T, a adapter, url string) (usage model.Usage) {
	p, req := a.at(t, url), a.request()
	req.Tools[0].Name = "read"
	first := ask(t, p, req)
	var args struct{ Path string }
	if calls := first.Message.Calls(); first.Stop != model.StopCalls || len(calls) != 1 ||
		json.Unmarshal([]byte(calls[0].Args), &args) != nil || calls[0].Name+" "+args.Path != "read README.md" {
		t.Fatalf("got %+v", first)
	}
	req.Messages = append(req.Messages, first.Message, results(first.Message, "# Title"))
	last := ask(t, p, logged(t, req))
	if last.Stop != model.StopEnd || last.Message.Text() != "I have read the file now." {
		t.Fatalf("got %+v", last)
	}
	req.Messages = append(req.Messages, last.Message, user("again"))
	ask(t, p, req)
	return last.Usage
}

func TestToolRoundTripAgainstLlamaServer(t *testing.T) {
	url := startPeer(t, setting(t, "BELAY_TEST_LLAMA_SERVER"), "-m", setting(t, "BELAY_TEST_GGUF"), "--jinja", "-c", "8192", "-np", "1", "-t", "1", "--offline")
	for _, name := range []string{"openai-compatible", "anthropic-compatible", "openai"} {
		t.Run(name, func(t *testing.T) {
			a := named(name)
			if usage := readsTheReadme(t, a, url); usage.Input == 0 || usage.Output == 0 || usage.CacheRead == 0 {
				t.Errorf("got %+v", usage)
			}
			if _, err := failure(t, a.at(t, url), a.request(user(strings.Repeat("long ", 10000))), model.ContextFull); err.Retryable() {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestToolRoundTripAgainstAimock(t *testing.T) {
	program, fixtures := filepath.Join(setting(t, "BELAY_TEST_NPM"), "node_modules/.bin/llmock"), filepath.Join(t.TempDir(), "fixtures.json")
	if err := os.WriteFile(fixtures, []byte(`{"fixtures":[
		{"match":{"userMessage":"again"},"response":{"content":"No."}},
		{"match":{"hasToolResult":true},"response":{"content":"I have read the file now."}},
		{"match":{"userMessage":"hi"},"response":{"toolCalls":[{"name":"read","arguments":"{\"path\":\"README.md\"}"}]}}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	url := startPeer(t, program, "--fixtures", fixtures)
	for _, name := range []string{"google", "vertex-gemini", "azure", "azure-dated", "anthropic", "openai", "openai-chat"} {
		t.Run(name, func(t *testing.T) { readsTheReadme(t, named(name), url) })
	}
}
