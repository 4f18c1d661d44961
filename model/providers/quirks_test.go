package providers_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/model"
)

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

func fragment(members, name, args string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, members, name, args))
}

func TestCallFragmentsFindTheirCall(t *testing.T) {
	a := named("openai-compatible")
	for name, events := range map[string][]string{
		"no index":       {fragment(`"id":"a",`, "ls", `{"n":`), fragment(``, "", `1}`), fragment(`"id":"b",`, "cat", `{"n":2}`)},
		"same index":     {fragment(`"index":0,"id":"a",`, "ls", `{"n":1}`), fragment(`"index":0,"id":"b",`, "cat", `{"n":`), fragment(`"index":0,`, "", `2}`)},
		"interleaved":    {fragment(`"index":0,"id":"a",`, "ls", ``), fragment(`"index":1,"id":"b",`, "cat", `{"n":2}`), fragment(`"index":0,`, "", `{"n":1}`)},
		"empty id":       {fragment(`"index":0,`, "ls", `{"n":`), fragment(`"index":0,"id":"",`, "", `1}`), fragment(`"index":1,`, "cat", `{"n":2}`)},
		"same id":        {fragment(`"index":0,"id":"a",`, "ls", `{"n":1}`), fragment(`"index":1,"id":"a",`, "cat", `{"n":2}`)},
		"neither":        {fragment(``, "ls", `{"n":1}`), fragment(``, "cat", `{"n":2}`)},
		"neither, split": {fragment(``, "ls", `{"n":1}`), fragment(``, "cat", ``), fragment(``, "", `{"n":2}`)},
		"name repeated":  {fragment(`"id":"a",`, "ls", `{"n":`), fragment(`"id":"a",`, "ls", `1}`), fragment(`"id":"a",`, "ls", ``), fragment(`"id":"b",`, "cat", `{"n":2}`)},
		"object as args": {delta(`"tool_calls":[{"id":"a","function":{"name":"ls","arguments":{"n":1}}}]`), fragment(`"id":"b",`, "cat", `{"n":2}`)},
	} {
		p, _ := a.canned(t, append(events, "[DONE]")...)
		calls := ask(t, p, a.request()).Message.Calls()
		if len(calls) != 2 || calls[0].Name+calls[0].Args+calls[1].Name+calls[1].Args != `ls{"n":1}cat{"n":2}` ||
			calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID {
			t.Errorf("%s: got %+v", name, calls)
		}
	}
}

func TestWhatAProviderSealsComesBackUnchanged(t *testing.T) {
	call := fragment(`"id":"a",`, "ls", `{}`)
	for _, c := range []struct {
		adapter, want string
		events        []string
	}{
		{"openai-compatible", `"reasoning_content":"ab"`, []string{delta(`"reasoning_content":"a"`), delta(`"reasoning_content":"b"`), call, "[DONE]"}},
		{"openai-compatible", `"reasoning":"a"`, []string{delta(`"reasoning":"a"`), call, "[DONE]"}},
		{"openai-compatible", `"extra_content":{"google":{"thought_signature":"c2ln"}}`,
			[]string{fragment(`"extra_content":{"google": {"thought_signature":"c2ln"}},`, "ls", ``), "[DONE]"}},
		{"openai-compatible", `"reasoning_details":[{"type":"reasoning.text","index":0,"text":"ab","signature":"s"}]`, []string{
			delta(`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a"}]`),
			delta(`"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s"}]`), call, "[DONE]"}},
		{"openai-compatible", `"data":"e"`, []string{call, delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"e"}]`), "[DONE]"}},
		{"anthropic", `{"type":"redacted_thinking","data":"e"},{"type":"tool_use","id":"a","name":"ls","input":{"n":1}}`, []string{
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"e"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"ls","input":{"n":1}}}`, `{"type":"message_stop"}`}},
		{"openai", `{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"e"},{"type":"message","role":"assistant",` +
			`"content":[{"type":"output_text","text":"t"}],"phase":"commentary"}`, []string{
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs","encrypted_content":"e"}}`,
			`{"type":"response.output_item.done","item":{"type":"message","id":"m","phase":"commentary","content":[{"text":"t"}]}}`, `{"type":"response.completed"}`}},
		{"google", `{"functionCall":{"name":"ls","args":{}},"thoughtSignature":"c2ln"}]},{"role":"user","parts":[{"functionResponse":{"name":"ls","response"`,
			[]string{`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"ls"},"thoughtSignature":"c2ln"}]},"finishReason":"STOP"}]}`}},
	} {
		a := named(c.adapter)
		p, body := a.canned(t, c.events...)
		first := ask(t, p, a.request()).Message
		req := logged(t, a.request(first, results(first, "ok"), user("more")))
		if ask(t, p, req); !strings.Contains(*body, c.want) {
			t.Errorf("%s\nlacks %s", *body, c.want)
		}
		req.Origin = ""
		if ask(t, p, req); strings.Contains(*body, c.want) {
			t.Errorf("a request without an origin replayed %s", c.want)
		}
	}
}

func TestAnErrorInAStreamIsClassifiedByItsBody(t *testing.T) {
	for _, c := range []struct {
		adapter, event string
		want           model.ErrorKind
	}{
		{"anthropic", `{"type":"error","error":{"type":"rate_limit_error","message":"slow"}}`, model.RateLimit},
		{"anthropic", `{"type":"error","error":{"type":"invalid_request_error","message":"no"}}`, model.Invalid},
		{"openai", `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"long"}}}`, model.ContextFull},
		{"openai", `{"type":"error","code":"insufficient_quota","message":"pay"}`, model.Auth},
		{"openai-compatible", `{"error":{"code":502,"message":"upstream"}}`, model.Overloaded},
		{"openai-compatible", `{"error":"busy"}`, model.Overloaded},
		{"openai-compatible", `{"choices":[{"del`, model.Dropped},
		{"google", `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"quota"}}`, model.RateLimit},
	} {
		p, _ := named(c.adapter).canned(t, c.event)
		if _, err := failure(t, p, named(c.adapter).request(), c.want); err.Status != 0 {
			t.Errorf("got %#v", err)
		}
	}
}

func TestThinkingIsAskedForAsEachModelTakesIt(t *testing.T) {
	for _, c := range []struct{ adapter, id, level, want, unwanted string }{
		{"anthropic", "claude-opus-5", "high", `"type":"adaptive"`, "budget"},
		{"anthropic", "claude-haiku-4-5-20251001", "high", `"budget_tokens":3072`, "effort"},
		{"anthropic", "claude-opus-5", "", "", "thinking"},
		{"openai", "gpt-5", "medium", `"effort":"medium"`, `"store":true`},
		{"openai", "gpt-4o", "high", "", "reasoning"},
		{"openai-compatible", "m", "off", `"include_usage":true`, "reasoning"},
		{"google", "gemini-2.5-flash", "off", `"thinkingBudget":0`, "thinkingLevel"},
		{"google", "gemini-3-pro", "high", `"thinkingLevel":"HIGH"`, "thinkingBudget"},
	} {
		a := named(c.adapter)
		p, server := a.script(t, done)
		req := a.request()
		req.Model, req.Thinking = c.id, c.level
		ask(t, p, req)
		if body := string(server.Received()[0].Body); !strings.Contains(body, c.want) || strings.Contains(body, c.unwanted) {
			t.Errorf("%s at %q: %s", c.id, c.level, body)
		}
	}
}

// BenchmarkStep measures one request on loopback after some steps of conversation.
func BenchmarkStep(b *testing.B) {
	for name, end := range map[string]string{
		"anthropic": `{"type":"message_stop"}`, "openai": `{"type":"response.completed"}`,
		"openai-compatible": "[DONE]", "google": `{"candidates":[{"finishReason":"STOP"}]}`,
	} {
		for _, steps := range []int{1, 100, 1000} {
			b.Run(fmt.Sprint(name, "/", steps), func(b *testing.B) {
				a := named(name)
				p := a.serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					fmt.Fprintf(w, "data: %s\n\n", end)
				}))
				req := a.request()
				for i := range steps {
					m := model.Message{Role: model.Assistant, Origin: req.Origin,
						Blocks: []model.Block{{Type: model.Call, ID: fmt.Sprint("call_", i), Name: "ls", Args: `{"path":"some/dir"}`}}}
					req.Messages = append(req.Messages, m, results(m, strings.Repeat("a line of output\n", 10)))
				}
				b.ReportAllocs()
				for b.Loop() {
					ask(b, p, req)
				}
			})
		}
	}
}
