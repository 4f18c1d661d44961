package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/coder/websocket"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

// served is a running `belay serve`.
type served struct {
	*scratch
	URL, Token string
	stop       func() error
}

func (s *scratch) startServe(flags ...string) (*served, error) {
	command := s.belay(append([]string{"serve", "--listen", ":0", "--json"}, flags...)...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		return nil, err
	}
	wait := func() error {
		if err := command.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return nil
	}
	server := &served{scratch: s, stop: sync.OnceValue(func() error { return errors.Join(command.Process.Signal(syscall.SIGTERM), wait()) })}
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err != nil {
		return nil, errors.Join(wait(), err)
	}
	return server, json.Unmarshal(line, server)
}

func (s *scratch) serving(flags ...string) *served {
	s.Helper()
	server, err := s.startServe(flags...)
	s.check(err)
	s.Cleanup(func() { s.check(server.stop()) })
	return server
}

func (s *served) bearer() http.Header { return http.Header{"Authorization": {"Bearer " + s.Token}} }

func (s *served) dial(header http.Header, protocols ...string) (*websocket.Conn, error) {
	direct := &http.Client{Transport: &http.Transport{}}
	options := &websocket.DialOptions{HTTPClient: direct, HTTPHeader: header, Subprotocols: protocols}
	conn, _, err := websocket.Dial(context.Background(), s.URL, options) //nolint:bodyclose // Dial closes it
	if err == nil {
		conn.SetReadLimit(-1)
		s.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, err
}

func (s *served) connect() (*editor, *websocket.Conn, error) {
	conn, err := s.dial(s.bearer())
	if err != nil {
		return nil, nil, err
	}
	from, to := io.Pipe()
	go func() {
		defer to.Close()
		for {
			_, message, err := conn.Read(context.Background())
			if err != nil {
				return
			}
			fmt.Fprintf(to, "%s\n", message)
		}
	}()
	return s.newEditor(textFrames{conn}, from), conn, nil
}

type textFrames struct{ *websocket.Conn }

func (f textFrames) Write(line []byte) (int, error) {
	return len(line), f.Conn.Write(context.Background(), websocket.MessageText, line)
}

func (s *served) editor() (*editor, *websocket.Conn) {
	s.Helper()
	e, conn, err := s.connect()
	s.check(err)
	s.check(e.initialize())
	return e, conn
}

// promptOverServe runs one turn through `belay serve`, rejecting every request.
func (s *scratch) promptOverServe(prompt string, flags ...string) error {
	server, err := s.startServe(flags...)
	if err != nil {
		return err
	}
	e, _, err := server.connect()
	if err == nil {
		err = e.runTurn(prompt)
	}
	return errors.Join(err, server.stop())
}

func TestServedCallsAreGated(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.check(s.promptOverServe("go", s.modelFlags(s.scriptOf(`{"calls":[{"name":"bash","args":{"command":"touch allowed"}},{"name":"bash","args":{"command":"mkdir asked"}}]}
{"text":"Done."}`), "--allow", "Bash(touch *)")...))
	if !s.exists("allowed") || s.exists("asked") {
		t.Error("the rule and the rejection did not decide")
	}
	if s.outputOf("rewind"); s.exists("allowed") {
		t.Error("the served turn was not rewound")
	}
}

func TestServeRefusesAWrongTokenAndAForeignOrigin(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	server := s.serving("--allow-origin", "https://App.example.invalid/")
	s.mentions(server.URL, "ws://127.0.0.1:")
	right := "Bearer " + server.Token
	for _, c := range []struct{ authorization, origin, protocol, refusal string }{
		{"", "", "", "401"},
		{"Bearer ", "", "", "401"},
		{right + "x", "", "", "401"},
		{right[:len(right)-1], "", "", "401"},
		{"", "", "bearer.wrong", "401"},
		{right, "https://other.example.invalid", "", "403"},
		{right, "http://app.example.invalid", "", "403"},
		{right, "http://127.0.0.1:1", "", "403"},
		{right, "null", "", "403"},
		{right, "", "", ""},
		{"", "https://app.example.invalid", "bearer." + server.Token, ""},
	} {
		header := http.Header{"Authorization": {c.authorization}}
		if c.origin != "" {
			header.Set("Origin", c.origin)
		}
		if _, err := server.dial(header, strings.Fields("acp "+c.protocol)...); c.refusal != "" {
			s.refused(err, "got "+c.refusal)
		} else {
			s.check(err)
		}
	}
}

func TestServeTakesItsTokenFromAFileOrTheEnvironmentAndHidesIt(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef-served"
	s := newScratch(t)
	s.write("token", "\uFEFF"+token+"\r\n\r\n")
	s.write("short", "abc\n")
	_, err := s.startServe("--token-file", "short")
	s.refused(err, "16 to 1024")
	_, err = s.startServe("--token", token)
	s.refused(err, "unknown flag")
	for _, flags := range [][]string{{"--token-file", "token"}, nil} {
		if flags == nil {
			s.env = append(s.env, "BELAY_SERVE_TOKEN="+token)
		}
		script := s.scriptOf(`{"calls":[{"name":"bash","args":{"command":"cat token; env"}}]}` + "\n" + `{"text":"Done."}`)
		server := s.serving(s.modelFlags(script, append(flags, "--allow", "Bash")...)...)
		if server.Token != "" {
			t.Error("a given token was printed")
		}
		server.Token = token
		e, _ := server.editor()
		e.say(e.open(), "go")
		s.mentions(jsonOf(script.Requests()[1].Messages), "HOME=", "!"+token, "!BELAY_SERVE_TOKEN")
	}
}

func TestServeConfinesDirectoriesToItsRoot(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	outside := s.dir + "-outside"
	s.write("../ws-outside/file", "private words")
	s.write("sub/file", "")
	s.check(os.Symlink(outside, filepath.Join(s.dir, "link")))
	flags := s.modelFlags(modeltest.NewHandler(func(model.Request) modeltest.Step { return modeltest.Step{Text: "Hello."} }))
	stored := func(more ...string) acp.SessionId {
		command := s.belay(append(append([]string{"-p", "hello", "--output-format", "json"}, flags...), more...)...)
		if more == nil {
			command.Dir = outside
		}
		output, err := command.Output()
		var result struct {
			ID acp.SessionId `json:"session_id"`
		}
		s.check(errors.Join(err, json.Unmarshal(output, &result)))
		return result.ID
	}
	foreign, reaching, unconfined := stored(), stored("--add-dir", outside), stored("--sandbox", "off")
	_, err := s.startServe("--add-dir", outside)
	s.refused(err, "outside the served root")

	e, _ := s.serving(flags...).editor()
	for _, dir := range []string{outside, s.root, s.dir + "/link", s.dir + "/link/..", s.dir + "/sub/../..", s.root + "/missing"} {
		_, err := e.newSession(acp.NewSessionRequest{Cwd: dir})
		s.refused(err, "outside the served root")
		_, err = e.newSession(acp.NewSessionRequest{Cwd: s.dir, AdditionalDirectories: []string{dir}})
		s.refused(err, "outside the served root")
		s.refused(e.load(foreign, dir), "outside the served root")
	}
	_, err = e.newSession(acp.NewSessionRequest{Cwd: "sub"})
	s.refused(err, "not an absolute path")
	s.refused(e.load(foreign, s.dir), "was not found")
	s.refused(e.load(reaching, s.dir), "outside the served root")
	var listed acp.ListSessionsResponse
	s.check(e.request("session/list", acp.ListSessionsRequest{}, "ListSessionsResponse", &listed))
	s.mentions(jsonOf(listed), string(unconfined), "!"+string(foreign))
	_, err = e.newSession(acp.NewSessionRequest{Cwd: s.dir + "/sub", AdditionalDirectories: []string{s.dir}})
	s.check(err)
	s.mentions(e.say(e.open(), "/blame link/file"), "!private words")
	if err := e.load(unconfined, s.dir); err == nil { // where no sandbox works, the load is refused
		s.mentions(e.say(unconfined, "/sandbox"), "workspace-write", "!keeps its sandbox")
	}
}

func TestServedClientsReachPastTheSandboxOnlyByAFlag(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--allow-client-bypass", "--allow-client-mcp"}} {
		s, allowed := newScratch(t), flags != nil
		e, _ := s.serving(s.modelFlags(s.scriptOf(`{"calls":[{"name":"bash","args":{"command":"touch asked"}},{"name":"bash","args":{"command":"mkdir escaped","sandbox_permissions":"require_escalated"}}]}
{"text":"Done."}`), flags...)...).editor()
		e.choose = choosing("allow")
		server := &acp.McpServerStdio{Name: "own", Command: "mcp-server", Args: []string{}, Env: []acp.EnvVariable{}}
		_, mcpErr := e.newSession(acp.NewSessionRequest{Cwd: s.dir, McpServers: []acp.McpServer{{Stdio: server}}})
		opened, err := e.newSession(acp.NewSessionRequest{Cwd: s.dir})
		s.check(err)
		id := opened.SessionId
		e.say(id, "go")
		for what, got := range map[string]bool{
			"an MCP server":     mcpErr == nil,
			"leave the sandbox": s.exists("escaped"),
			"a stored grant":    strings.Contains(jsonOf(e.requests), "in this project"),
			"bypass on offer":   strings.Contains(jsonOf(opened), "bypassPermissions"),
			"bypass":            e.setMode(id, "yolo") == nil,
			"/mode":             !strings.Contains(e.say(id, "/mode always-approve"), "--allow-client-bypass"),
			"/sandbox off":      strings.Contains(e.say(id, "/sandbox off"), "not confined"),
		} {
			if got != allowed {
				t.Errorf("with %v, %s: %v", flags, what, got)
			}
		}
	}
	s := newScratch(t)
	e, _ := s.serving(s.modelFlags(s.scriptOf(""), "--permission-mode", "readOnly")...).editor()
	s.refused(e.setMode(e.open(), "default"), "--allow-client-bypass")
}

func TestServeKeepsItsLimits(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	server := s.serving(s.modelFlags(s.scriptOf(""), "--max-connections", "3", "--max-sessions", "1")...)
	e, _ := server.editor()
	id := e.open()
	_, err := e.newSession(acp.NewSessionRequest{Cwd: s.dir})
	s.refused(err, "--max-sessions")
	s.check(e.request("session/close", acp.CloseSessionRequest{SessionId: id}, "CloseSessionResponse", new(acp.CloseSessionResponse)))
	e.open()

	large, err := server.dial(server.bearer())
	s.check(err)
	broken, err := server.dial(server.bearer())
	s.check(err)
	_, err = server.dial(server.bearer())
	s.refused(err, "got 503")
	go func() {
		_ = large.Write(t.Context(), websocket.MessageText, []byte(`"`+strings.Repeat("x", 8<<20)+`"`))
	}() // the refusal may cut it short
	s.check(broken.Write(t.Context(), websocket.MessageText, []byte("{")))
	for conn, want := range map[*websocket.Conn]websocket.StatusCode{large: websocket.StatusMessageTooBig, broken: websocket.StatusInvalidFramePayloadData} {
		if _, _, err := conn.Read(t.Context()); websocket.CloseStatus(err) != want {
			t.Errorf("want %v, got %v", want, err)
		}
	}
	s.check(e.initialize())
}

func TestADroppedConnectionDeniesWhatWasPending(t *testing.T) {
	t.Parallel()
	for _, call := range []string{`{"name":"bash","args":{"command":"touch never"}}`, `{"name":"write","args":{"path":"never","content":"x"}}`} {
		s := newScratch(t)
		server := s.serving(s.modelFlags(s.scriptOf(`{"calls":[`+call+`]}`+"\n"+`{"text":"Done."}`), "--max-sessions", "1")...)
		e, conn := server.editor()
		e.choose = func(acp.RequestPermissionRequest) string { _ = conn.CloseNow(); return "allow" }
		id := e.open()
		_, err := e.prompt(id, acp.TextBlock("go"))
		s.refused(err, "disconnected")
		next, _ := server.editor()
		for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			err = next.load(id, s.dir) // works once the first agent is closed
		}
		s.check(err)
		s.mentions(s.outputOf("log", "--json")+next.statuses("call-1"), `"decision":"deny"`, "pending failed")
		if s.outputOf("verify"); s.exists("never") {
			t.Error("the unanswered call ran")
		}
	}
}

func TestFiftyServedSessionsEachEndWithALogThatVerifies(t *testing.T) {
	t.Parallel()
	const sessions = 50
	s := newScratch(t)
	var arrived sync.WaitGroup // no turn goes on until all have begun
	arrived.Add(sessions)
	server := s.serving(s.modelFlags(modeltest.NewHandler(func(request model.Request) modeltest.Step {
		if len(request.Messages) > 1 {
			return modeltest.Step{Text: "Done."}
		}
		arrived.Done()
		arrived.Wait()
		name := request.Messages[0].Text()
		return modeltest.Step{Calls: []modeltest.Call{
			{Name: "write", Args: fmt.Sprintf(`{"path":"%s.txt","content":%[1]q}`, name)},
			{Name: "bash", Args: fmt.Sprintf(`{"command":"cp %s.txt %[1]s.copy"}`, name)},
		}}
	}))...)
	editors, ids := make([]*editor, sessions/5), make([]acp.SessionId, sessions)
	for i := range editors {
		editors[i], _ = server.editor()
		editors[i].choose = choosing("allow")
	}
	for i := range ids {
		ids[i] = editors[i/5].open()
	}
	var turns sync.WaitGroup
	for i, id := range ids {
		turns.Go(func() {
			if stop, err := editors[i/5].prompt(id, acp.TextBlock(string(id))); stop != acp.StopReasonEndTurn {
				t.Errorf("%s stopped by %q, %v", id, stop, err)
			}
		})
	}
	turns.Wait()
	s.check(server.stop())
	for _, id := range ids {
		s.outputOf("verify", string(id))
		patch := s.outputOf("diff", string(id))
		if s.contentsOf(string(id)+".copy") != string(id) || strings.Count(patch, "+++ b/"+string(id)) != 2 {
			t.Errorf("%s did not do its work: %s", id, patch)
		}
	}
}
