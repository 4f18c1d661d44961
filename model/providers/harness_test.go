package providers_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/model/providers"
)

const key = "dummy-key-123"

// adapter is one way to reach a model, and what its requests must look like.
type adapter struct {
	name, kind, version, id, base string
	url, header                   string
}

var adapters = []adapter{
	{name: "anthropic", kind: "anthropic", id: "claude-x", url: "/v1/messages", header: "Authorization"},
	{name: "anthropic-compatible", kind: "anthropic-compatible", id: "m", url: "/v1/messages", header: "X-Api-Key"},
	{name: "bedrock", kind: "bedrock", id: "us.claude-x", url: "/model/us.claude-x/invoke-with-response-stream", header: "Authorization"},
	{name: "vertex-claude", kind: "vertex", id: "claude-x-20250929", header: "Authorization",
		url: "/v1/projects/p/locations/r/publishers/anthropic/models/claude-x@20250929:streamRawPredict"},
	{name: "openai", kind: "openai", id: "gpt-x", base: "/v1", url: "/v1/responses", header: "Authorization"},
	{name: "openai-chat", kind: "openai-chat", id: "gpt-x", base: "/v1", url: "/v1/chat/completions", header: "Authorization"},
	{name: "openai-compatible", kind: "openai-compatible", id: "m", base: "/v1/", url: "/v1/chat/completions", header: "Authorization"},
	{name: "azure", kind: "azure", id: "dep", base: "/openai/v1", url: "/openai/v1/responses?api-version=v1", header: "Api-Key"},
	{name: "azure-dated", kind: "azure", version: "2024-10-21", id: "dep", header: "Api-Key",
		url: "/openai/deployments/dep/chat/completions?api-version=2024-10-21"},
	{name: "google", kind: "google", id: "gemini-3-x", url: "/v1beta/models/gemini-3-x:streamGenerateContent?alt=sse", header: "X-Goog-Api-Key"},
	{name: "vertex-gemini", kind: "vertex", id: "gemini-3-x", header: "Authorization",
		url: "/v1/projects/p/locations/r/publishers/google/models/gemini-3-x:streamGenerateContent?alt=sse"},
}

func named(name string) adapter {
	for _, a := range adapters {
		if a.name == name {
			return a
		}
	}
	panic(name)
}

func eachAdapter(t *testing.T, test func(*testing.T, adapter)) {
	for _, a := range adapters {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

func (a adapter) at(t testing.TB, url string) model.Provider {
	p, err := providers.Connect(model.Endpoint{
		Provider: a.kind, BaseURL: url + a.base, APIKey: key, APIVersion: a.version, Region: "r", Project: "p",
		Headers: map[string]string{"X-Team": "blue"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (a adapter) serve(t testing.TB, h http.Handler) model.Provider {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return a.at(t, server.URL)
}

func (a adapter) script(t testing.TB, steps ...modeltest.Step) (model.Provider, *modeltest.Handler) {
	h := modeltest.NewHandler(modeltest.Script(steps...))
	return a.serve(t, asBedrock(h)), h
}

// canned answers every request with the given events' data.
func (a adapter) canned(t testing.TB, events ...string) (p model.Provider, lastBody *string) {
	lastBody = new(string)
	return a.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*lastBody = string(body)
		for _, event := range events {
			fmt.Fprintf(w, ": hi\n\n:\n\nevent: ping\n\ndata:\n\ndata: %s\r\n\r\n", event)
		}
	})), lastBody
}

func (a adapter) request(messages ...model.Message) model.Request {
	return model.Request{
		Model: a.id, Origin: a.name + "/" + a.id, System: "Be brief.", MaxTokens: 4096, Messages: append([]model.Message{user("hi")}, messages...),
		Tools: []model.Tool{{Name: "ls", Description: "Lists.", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}}}`)}},
	}
}

func user(text string) model.Message {
	return model.Message{Role: model.User, Blocks: []model.Block{{Type: model.Text, Text: text}}}
}

func results(calls model.Message, text string) model.Message {
	m := model.Message{Role: model.User}
	for _, call := range calls.Calls() {
		m.Blocks = append(m.Blocks, model.Block{Type: model.Result, ID: call.ID, Text: text})
	}
	return m
}

func ask(t testing.TB, p model.Provider, req model.Request) model.Reply {
	t.Helper()
	reply, err := p.Stream(t.Context(), req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func failure(t *testing.T, p model.Provider, req model.Request, kind model.ErrorKind) (model.Reply, *model.Error) {
	t.Helper()
	reply, err := p.Stream(t.Context(), req, nil)
	got, ok := errors.AsType[*model.Error](err)
	if !ok || got.Kind != kind || reply.Stop != "" {
		t.Fatalf("got %#v and stop %q, want %s", err, reply.Stop, kind)
	}
	return reply, got
}

// logged returns req as it is after a trip through the log.
func logged(t testing.TB, req model.Request) (resumed model.Request) {
	data, err := json.Marshal(req.Messages)
	resumed = req
	resumed.Messages = nil
	if err := errors.Join(err, json.Unmarshal(data, &resumed.Messages)); err != nil {
		t.Fatal(err)
	}
	return resumed
}

// asBedrock serves Bedrock's route from a Messages handler, framed by AWS's own encoder.
func asBedrock(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, ok := strings.CutSuffix(r.URL.Path, "/invoke-with-response-stream"); ok {
			r.Header.Set("X-Original-Url", r.URL.RequestURI())
			r.URL.Path, w = id+":streamRawPredict", bedrockWriter{w}
		}
		h.ServeHTTP(w, r)
	})
}

type bedrockWriter struct{ http.ResponseWriter }

func (w bedrockWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w bedrockWriter) Write(p []byte) (int, error) {
	if w.Header().Get("Content-Type") == "application/json" {
		return w.ResponseWriter.Write(p)
	}
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	data, ok := bytes.CutPrefix(bytes.TrimSpace(p), []byte("data: "))
	if !ok {
		return len(p), nil
	}
	var message eventstream.Message
	message.Headers.Set(":message-type", eventstream.StringValue("event"))
	message.Headers.Set(":event-type", eventstream.StringValue("chunk"))
	message.Payload, _ = json.Marshal(map[string][]byte{"bytes": data})
	return len(p), eventstream.NewEncoder().Encode(w.ResponseWriter, message)
}
