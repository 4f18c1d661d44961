package modeltest_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

func TestStepsAreReadFromJSONLines(t *testing.T) {
	steps, err := modeltest.ReadSteps(strings.NewReader(`{"calls":[{"name":"a","args":{"x":1}},{"name":"b","args":"{\"x"},{"name":"c"}]}` +
		"\r\n\n" + `{"status":429,"retry_after":"2s","delay":"1ms","usage":{"input_tokens":3}}`))
	want := []modeltest.Step{
		{Calls: []modeltest.Call{{Name: "a", Args: `{"x":1}`}, {Name: "b", Args: `{"x`}, {Name: "c"}}},
		{Status: 429, RetryAfter: 2 * time.Second, Delay: time.Millisecond, Usage: model.Usage{Input: 3}},
	}
	if err != nil || !reflect.DeepEqual(steps, want) {
		t.Errorf("got %+v, %v", steps, err)
	}
	if _, err := modeltest.ReadSteps(strings.NewReader(`{} {"txet":"a"}`)); !strings.Contains(fmt.Sprint(err), "step 2") {
		t.Errorf("got %v", err)
	}
}

func TestHandlerRefusesWhatRealAPIsRefuse(t *testing.T) {
	const hi, messages, chat = `{"role":"user","content":"hi"}`, "/v1/messages", "/v1/chat/completions"
	for _, c := range [][3]string{
		{messages, `{"role":"user","content":[{"type":"text","text":""}]}`, "must not be empty"},
		{messages, hi + `,{"role":"assistant","content":[{"type":"tool_use","id":"a","input":{}}]},` + hi, "no result"},
		{messages, hi + `,{"role":"assistant","content":[{"type":"thinking","thinking":"t"}]},` + hi, "signature"},
		{messages, hi + `,{"role":"assistant","content":[{"type":"tool_use","id":"a:1","input":{}}]}`, "must be unique and match"},
		{chat, hi + `,{"role":"tool","tool_call_id":"a","content":"x"}`, "answers no call"},
		{chat, hi + `,{"role":"assistant","tool_calls":[{"id":"a","function":{"arguments":"{"}}]},{"role":"tool","tool_call_id":"a"}`, "not a JSON object"},
		{chat, `{"role":"user","content":"` + strings.Repeat("x", 500) + `"}`, "prompt is too long"},
	} {
		h, w := modeltest.NewHandler(modeltest.Script(modeltest.Step{Text: "ok"})), httptest.NewRecorder()
		h.ContextLimit = 100
		h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, c[0], strings.NewReader(`{"max_tokens":1,"messages":[`+c[1]+`]}`)))
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c[2]) {
			t.Errorf("%s: got %d %s", c[1], w.Code, w.Body)
		}
	}
}

func TestProviderWantsResultsAndReasoningBack(t *testing.T) {
	p := modeltest.NewProvider(modeltest.Script(
		modeltest.Step{Thinking: "hm", Calls: []modeltest.Call{{Name: "ls", Args: `{"cut`}}}, modeltest.Step{Text: "Done."}))
	hi := model.Message{Role: model.User, Blocks: []model.Block{{Type: model.Text, Text: "hi"}}}
	ask := func(messages ...model.Message) (model.Message, model.ErrorKind) {
		reply, err := p.Stream(t.Context(), model.Request{Model: "m", Origin: "p/m", Messages: messages}, nil)
		if failure, ok := errors.AsType[*model.Error](err); ok {
			return reply.Message, failure.Kind
		}
		return reply.Message, ""
	}
	first, _ := ask(hi)
	answer := model.Message{Role: model.User, Blocks: []model.Block{{Type: model.Result, ID: first.Calls()[0].ID}}}
	if _, kind := ask(hi, first, hi); kind != model.Invalid {
		t.Errorf("without a result: %q", kind)
	}
	if _, kind := ask(hi, model.Message{Role: model.Assistant, Origin: "p/m", Blocks: first.Calls()}, answer); kind != model.Reasoning {
		t.Errorf("without reasoning: %q", kind)
	}
	if last, kind := ask(hi, first, answer); last.Text() != "Done." || kind != "" || len(p.Requests()) != 4 {
		t.Errorf("got %+v, %q", last, kind)
	}
}
