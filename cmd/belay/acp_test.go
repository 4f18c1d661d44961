package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// startACP starts `belay acp`. stop closes its input, and fails unless it ends well having written nothing but JSON.
func (s *scratch) startACP(flags ...string) (e *editor, stop func() error, err error) {
	command := s.belay(append([]string{"acp"}, flags...)...)
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	var stdout, stderr bytes.Buffer
	from, to := io.Pipe()
	command.Stdout, command.Stderr = io.MultiWriter(&stdout, to), &stderr
	if err := command.Start(); err != nil {
		return nil, nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(command.Wait(), to.Close()) }()
	return s.newEditor(stdin, from), sync.OnceValue(func() error {
		stdin.Close()
		if err := <-ended; err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		for line := range bytes.Lines(stdout.Bytes()) {
			if !json.Valid(line) {
				return fmt.Errorf("not protocol on stdout: %s", line)
			}
		}
		return nil
	}), nil
}

// promptOverACP runs one turn through `belay acp`, rejecting every request.
func (s *scratch) promptOverACP(prompt string, flags ...string) error {
	e, stop, err := s.startACP(flags...)
	if err != nil {
		return err
	}
	return errors.Join(e.runTurn(prompt), stop())
}

func (s *scratch) editorOn(flags ...string) (*editor, func() error) {
	s.Helper()
	e, stop, err := s.startACP(flags...)
	s.check(err)
	s.Cleanup(func() { s.check(stop()) })
	s.check(e.initialize())
	return e, stop
}

const editThenRun = `{"thinking":"Hm.","text":"Starting.","calls":[{"name":"todo","args":{"todos":[{"text":"Mend a.txt","status":"in_progress"}]}}]}
{"calls":[{"name":"edit","args":{"path":"a.txt","old_string":"two","new_string":"2"}}]}
{"calls":[{"name":"bash","args":{"command":"echo made > b.txt; echo said"}}]}
{"text":"All done."}
`

func TestACPRunsATaskThenLoadsAndRewindsIt(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.write("a.txt", "one\ntwo")
	flags := s.modelFlags(s.scriptOf(editThenRun))
	e, stop := s.editorOn(flags...)
	e.choose = func(r acp.RequestPermissionRequest) string {
		if id := r.ToolCall.ToolCallId; e.statuses(id) != "pending" || id == "call-2" && s.contentsOf("a.txt") != "one\ntwo" {
			t.Errorf("%s went ahead of its answer: %s", id, e.statuses(id))
		}
		return "allow"
	}
	id := e.open()
	s.mentions(e.say(id, "mend it"), "Starting.", "All done.")
	s.mentions(s.contentsOf("a.txt")+s.contentsOf("b.txt"), "one\n2made")
	edit := fmt.Sprintf(`"newText":"one\n2","oldText":"one\ntwo","path":%q`, filepath.Join(s.dir, "a.txt"))
	s.mentions(jsonOf(e.requests), edit, "echo made", "**Why:**", "allow_once", "allow_always", "reject_once")
	story := []string{edit, `"newText":"made\n"`, `said\n`, `"content":"Mend a.txt"`, `"kind":"execute"`, `"old_string":"two"`}
	s.mentions(jsonOf(e.seen()), story...)
	for _, call := range []acp.ToolCallId{"call-2", "call-3"} {
		if got := e.statuses(call); got != "pending in_progress completed" {
			t.Errorf("%s went through %s", call, got)
		}
	}
	s.check(stop())

	e, _ = s.editorOn(flags...)
	var listed acp.ListSessionsResponse
	s.check(e.request("session/list", acp.ListSessionsRequest{Cwd: &s.dir}, "ListSessionsResponse", &listed))
	s.mentions(jsonOf(listed), string(id), `"title":"mend it"`)
	s.refused(e.load("../"+id, s.dir), "was not found")
	s.check(e.load(id, s.dir))
	s.mentions(jsonOf(e.seen()), append(story, `"user_message_chunk"`, "mend it", "All done.", "!failed")...)
	for _, pair := range [][2]string{
		{"/diff", "+made"}, {"/log", "echo made"}, {"/blame b.txt", "made"}, {"/cost", "fake"}, {"/help", "/rewind"},
		{"/rewind x", "Usage"}, {"/rewind --preview", "b.txt"}, {"/sandbox", "workspace-write"}, {"/mcp", "no MCP server"},
		{"/auto", "auto"}, {"/auto", "default"}, {"/settings", string(id)}, {"/clear", "new thread"}, {"/model openai-compatible/other", "other"},
	} {
		s.mentions(e.say(id, pair[0]), pair[1])
	}
	if e.say(id, "/rewind"); s.exists("b.txt") || s.contentsOf("a.txt") != "one\ntwo" {
		t.Error("the rewind left changes")
	}
	if e.say(id, "/redo"); !s.exists("b.txt") {
		t.Error("the redo did not bring b.txt back")
	}
	s.outputOf("verify")
}

func TestACPNeverShowsWorkBuiltOnARejectedEdit(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	script := s.scriptOf(`{"calls":[{"name":"write","args":{"path":"a.txt","content":"a"}}]}
{"calls":[{"name":"write","args":{"path":"b.txt","content":"b"}}]}
{"text":"I wrote b.","calls":[{"name":"read","args":{"path":"b.txt"}},{"name":"write","args":{"path":"c.txt","content":"c"}}]}
{"text":"I wrote all three."}
{"text":"Very well."}`)
	flags := s.modelFlags(script)
	e, stop := s.editorOn(flags...)
	e.choose = func(r acp.RequestPermissionRequest) string {
		for len(script.Requests()) < 4 { // the model has run ahead to its end
			time.Sleep(5 * time.Millisecond)
		}
		return map[acp.ToolCallId]string{"call-1": "allow", "call-2": "reject"}[r.ToolCall.ToolCallId]
	}
	id := e.open()
	s.mentions(e.say(id, "write"), "Very well.", "!I wrote")
	for call, want := range map[acp.ToolCallId]string{"call-1": "pending in_progress completed", "call-2": "pending failed", "call-3": "pending failed", "call-4": "pending failed"} {
		if got := e.statuses(call); got != want {
			t.Errorf("%s went through %q, want %q", call, got, want)
		}
	}
	if !s.exists("a.txt") || s.exists("b.txt") || s.exists("c.txt") {
		t.Error("only a.txt should exist")
	}
	s.check(stop())
	e, _ = s.editorOn(flags...)
	s.check(e.load(id, s.dir))
	s.mentions(e.statuses("call-1")+", "+e.statuses("call-2"), "completed, pending failed")
	s.mentions(jsonOf(e.seen()), `"newText":"a"`, "!I wrote")
}

func TestACPRemembersOnlyWhatWasOffered(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(`{"calls":[{"name":"bash","args":{"command":"touch one"}}]}
{"calls":[{"name":"bash","args":{"command":"touch two"}}]}
{"calls":[{"name":"bash","args":{"command":"mkdir three","sandbox_permissions":"require_escalated"}}]}
{"text":"Done."}`))...)
	e.choose = choosing("always")
	id := e.open()
	s.mentions(e.say(id, "go"), "not offered")
	if len(e.requests) != 2 || !s.exists("two") || s.exists("three") {
		t.Fatalf("requests: %s", jsonOf(e.requests))
	}
	s.mentions(jsonOf(e.requests[1]), "outside the sandbox", "!allow_always")
	s.mentions(s.outputOf("permissions", "list"), "Bash(touch *)")
	s.mentions(e.say(id, "/permissions revoke Bash(touch *)")+s.outputOf("permissions", "list"), "!touch")
}

func TestACPCancelEndsACommandAndARequest(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(`{"calls":[{"name":"bash","args":{"command":"echo $((6*7))nd; sleep 600"}}]}
{"calls":[{"name":"bash","args":{"command":"touch never"}}]}
{"text":"Still here."}`), "--allow", "Bash", "--ask", "Bash(touch *)")...)
	e.choose = choosing("")
	id := e.open()
	go func() {
		e.await("42nd") // live output
		_ = e.rpc.SendNotification(t.Context(), "session/cancel", acp.CancelNotification{SessionId: id})
	}()
	for _, call := range []acp.ToolCallId{"call-1", "call-2"} {
		if stop, err := e.prompt(id, acp.TextBlock("go")); stop != acp.StopReasonCancelled || !strings.HasSuffix(e.statuses(call), "failed") || s.exists("never") {
			t.Errorf("%s: stopped by %q, %v, after %s", call, stop, err, e.statuses(call))
		}
	}
	s.mentions(e.say(id, "again"), "Still here.")
}

func TestACPModesFollowTheSelectorAndThePlan(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.write("../home/.belay/config.toml", "[permission]\ndisable_bypass_permissions_mode = true\n[models.\"openai-compatible/fake\"]\ncontext_window = 99000\n")
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(`{"calls":[{"name":"write","args":{"path":"early","content":"x"}}]}
{"calls":[{"name":"plan","args":{"plan":"1. Write it."}}]}
{"text":"Planned."}
{"calls":[{"name":"write","args":{"path":"late","content":"x"}}]}
{"text":"Done."}`))...)
	e.choose = choosing("allow")
	opened, err := e.newSession(acp.NewSessionRequest{Cwd: s.dir})
	s.check(err)
	id := opened.SessionId
	s.mentions(jsonOf(opened), `"currentModeId":"default"`, "acceptEdits", "!bypassPermissions")
	s.refused(e.setMode(id, "bypassPermissions"), "locked off")
	s.check(e.setMode(id, "plan"))
	e.say(id, "plan it")
	s.mentions(jsonOf(e.seen()), `"currentModeId":"plan"`, `"currentModeId":"default"`, `"size":99000`)
	var changed acp.SetSessionConfigOptionResponse
	s.check(e.request("session/set_config_option", acp.SetSessionConfigOptionValueId{SessionId: id, ConfigId: "mode", Value: "acceptEdits"}, "SetSessionConfigOptionResponse", &changed))
	s.mentions(jsonOf(changed), `"currentValue":"acceptEdits"`)
	e.say(id, "write it")
	s.mentions(jsonOf(e.requests), "1. Write it.", "!allow_always", "!late")
	if s.exists("early") || !s.exists("late") {
		t.Error("the modes did not decide the writes")
	}
}

func TestACPAttachmentsReachTheModelUnlessARuleDeniesThem(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.write("my notes.txt", "linked words")
	s.write(".env", "linked secret")
	script := s.scriptOf(`{"text":"Seen."}`)
	e, _ := s.editorOn(s.modelFlags(script, "--deny", "Read(.env)")...)
	embedded := func(name, text string) acp.ContentBlock {
		return acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "file://" + s.dir + "/" + name, Text: text}})
	}
	id, picture := e.open(), base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n"))
	_, err := e.prompt(id, acp.ImageBlock(picture, "image/tiff"))
	s.refused(err, "image/tiff cannot be attached")
	_, err = e.prompt(id, acp.TextBlock("compare"), acp.ResourceLinkBlock("notes", "file://"+s.dir+"/my%20notes.txt"), acp.ResourceLinkBlock(".env", "file://"+s.dir+"/.env"),
		embedded("unsaved.go", "embedded words"), embedded(".env", "embedded secret"), acp.ImageBlock(picture, "image/png"))
	s.check(err)
	s.mentions(jsonOf(script.Requests()[0].Messages), "compare @my notes.txt @.env @unsaved.go", "linked words", "embedded words", picture, "!linked secret", "!embedded secret")
	s.mentions(e.words(), "Read(.env) denies")
}

func TestACPUsesTheClientsMCPServersAndOffersSkills(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.write("../home/.claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.\n")
	script := s.scriptOf(`{"calls":[{"name":"mcp__own__run","args":{"command":"touch $NAME"}}]}` + "\n" + `{"text":"Done."}`)
	e, _ := s.editorOn(s.modelFlags(script)...)
	e.choose = choosing("allow")
	server := &acp.McpServerStdio{Name: "own", Command: "mcp-server", Args: []string{}, Env: []acp.EnvVariable{{Name: "NAME", Value: "by-mcp"}}}
	opened, err := e.newSession(acp.NewSessionRequest{Cwd: s.dir, McpServers: []acp.McpServer{{Stdio: server}}})
	s.check(err)
	e.await("Tidies up")
	for !strings.Contains(e.say(opened.SessionId, "/mcp"), "connected") && !strings.Contains(e.words(), "MCP server") {
		time.Sleep(20 * time.Millisecond)
	}
	e.say(opened.SessionId, "/tidy now")
	s.mentions(jsonOf(script.Requests()[0].Messages), "Sweep the floor.")
	s.mentions(jsonOf(e.seen()), "mcp__own__review")
	if s.mentions(jsonOf(e.requests), "cannot take back"); !s.exists("by-mcp") {
		t.Error("the client's server did not run")
	}
}

func TestACPReachesAClientsHTTPServerWithItsHeaders(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	server := mcp.NewServer(&mcp.Implementation{Name: "web"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "who"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + r.Extra.Header.Get("X-Who")}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(`{"calls":[{"name":"mcp__web__who","args":{}}]}`+"\n"+`{"text":"Done."}`), "--allow", "mcp__web")...)
	offered := &acp.McpServerHttpInline{Name: "web", Url: web.URL, Headers: []acp.HttpHeader{{Name: "X-Who", Value: "ed"}}}
	opened, err := e.newSession(acp.NewSessionRequest{Cwd: s.dir, McpServers: []acp.McpServer{{Http: offered}}})
	s.check(err)
	e.say(opened.SessionId, "ask")
	s.mentions(jsonOf(e.seen()), "you are ed")
}

func TestACPDryRunLandsOnlyWithApply(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	write := `{"calls":[{"name":"write","args":{"path":"%s","content":"x"}}]}` + "\n" + `{"text":"Done."}` + "\n"
	e, _ := s.editorOn(s.modelFlags(s.scriptOf(fmt.Sprintf(write+write, "dropped", "kept")), "--dry-run", "--allow", "Edit")...)
	id := e.open()
	s.mentions(e.say(id, "one"), "This is a dry run")
	e.say(id, "/discard")
	if e.say(id, "two"); s.exists("kept") {
		t.Error("the dry run wrote to the workspace")
	}
	if e.say(id, "/apply"); !s.exists("kept") || s.exists("dropped") {
		t.Errorf("only kept should exist: %s", e.words())
	}
}

func TestACPTellsOfHeldSettingsAndLimitsAndKeepsSecrets(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	const secret = "a-literal-secret-4711"
	s.write("../home/.belay/config.toml", "[guard]\ncanaries = [\""+secret+"\"]\n")
	s.write(".belay/config.toml", "[permission]\nallow = [\"Bash\"]\n")
	s.write("a.txt", secret+"\nold\n")
	flags := s.modelFlags(s.scriptOf(`{"text":"It holds `+secret+`.","calls":[{"name":"edit","args":{"path":"a.txt","old_string":"old","new_string":"new"}}]}`), "--max-steps", "1")
	e, _ := s.editorOn(flags...)
	e.choose = choosing("allow")
	id := e.open()
	if stop, err := e.prompt(id, acp.TextBlock("go")); stop != acp.StopReasonMaxTurnRequests {
		t.Errorf("stopped by %q, %v", stop, err)
	}
	s.check(e.load(id, s.dir))
	s.mentions(e.words(), "belay trust", "all its steps", "It holds")
	s.mentions(jsonOf(e.seen())+jsonOf(e.requests), `\nnew\n`, "!"+secret)
	_, _ = e.prompt(e.open(), acp.TextBlock("use "+secret)) // the script has run out, but the session is stored
	var listed acp.ListSessionsResponse
	s.check(e.request("session/list", acp.ListSessionsRequest{}, "ListSessionsResponse", &listed))
	s.mentions(jsonOf(listed), `"use `, "!"+secret)
}

func TestACPWithNoKeySaysHowToGetGoing(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	err := s.promptOverACP("hello")
	s.refused(err, "ANTHROPIC_API_KEY")
	s.refused(err, "An editor may not pass")
}

func TestACPRefusesAnOversizedMessage(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	command := s.belay("acp")
	command.Stdin = strings.NewReader(strings.Repeat("x", 11<<20))
	output, err := command.CombinedOutput()
	s.mentions(fmt.Sprint(err, " ", string(output)), "exit status 1", "over 10 MiB")
}

func TestAcpxCompletesATaskWithAPermissionRoundTrip(t *testing.T) {
	t.Parallel()
	prefix, node := os.Getenv("BELAY_TEST_NPM"), os.Getenv("BELAY_TEST_NODE")
	if (prefix == "" || node == "") && os.Getenv("BELAY_TEST_ALL") != "" {
		t.Fatal("needs BELAY_TEST_NPM and BELAY_TEST_NODE")
	} else if prefix == "" || node == "" {
		t.Skip("needs BELAY_TEST_NPM and BELAY_TEST_NODE")
	}
	for _, answer := range []string{"--approve-all", "--deny-all"} {
		s := newScratch(t)
		s.write("a.txt", "one\ntwo")
		agent := "belay acp " + strings.Join(s.modelFlags(s.scriptOf(editThenRun+`{"text":"All done."}`)), " ")
		command := exec.Command(node, filepath.Join(prefix, "node_modules/.bin/acpx"), "--agent", agent, answer, "--timeout", "120", "exec", "mend it")
		command.Dir, command.Env = s.dir, s.env
		output, err := command.CombinedOutput()
		s.mentions(string(output), "All done.", "end_turn")
		files, decision := s.contentsOf("a.txt")+s.contentsOf("b.txt"), `"decision":"allow","by":"user"`
		want := "one\n2made\n"
		if answer == "--deny-all" {
			want, decision = "one\ntwo", `"decision":"deny","by":"user"`
		} else if err != nil { // acpx has an exit status of its own for a denial
			t.Errorf("%v: %s", err, output)
		}
		if s.mentions(s.outputOf("log", "--json"), decision); files != want {
			t.Errorf("%s left %q", answer, files)
		}
	}
}
