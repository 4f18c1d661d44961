package oracle

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/providers"
)

const key = "dummy-key-123"

// request is what a server, or a proxy, was sent.
type request struct {
	Method, URL string
	Header      http.Header
	Body        []byte
}

var (
	// serverURL refuses every request, after passing it to received.
	serverURL string
	received  = make(chan request, 16)
)

// The server is also the proxy, so a request for a vendor's own address goes no further than it.
func TestMain(m *testing.M) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body shows as a difference
		received <- request{Method: r.Method, URL: r.RequestURI, Header: r.Header, Body: body}
		http.Error(w, "{}", http.StatusBadRequest)
	}))
	defer server.Close()
	serverURL = server.URL
	os.Clearenv() // the SDKs would read keys and addresses from it
	_ = os.Setenv("HTTPS_PROXY", server.URL)
	_ = os.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	m.Run()
}

// sentBy returns the one request that send makes.
func sentBy(t *testing.T, send func() error) request {
	t.Helper()
	err := send()
	if len(received) != 1 {
		for len(received) > 0 {
			<-received
		}
		t.Fatalf("want one request; the client says %v", err)
	}
	return <-received
}

func sentByBelay(t *testing.T, e model.Endpoint, req model.Request) request {
	t.Helper()
	p, err := providers.Connect(e)
	if err != nil {
		t.Fatal(err)
	}
	return sentBy(t, func() error {
		_, err := p.Stream(t.Context(), req, nil)
		return err
	})
}

// namesTheClient is true of the headers that are exempt from comparison. They tell the vendor which
// SDK, version, system, attempt and trace a request comes from. They change nothing in the answer,
// and Belay would be claiming to be an SDK if it sent them.
func namesTheClient(header string) bool {
	switch header {
	case "User-Agent", "X-Goog-Api-Client", "X-Cloud-Trace-Context":
		return true
	}
	return strings.HasPrefix(header, "X-Stainless-")
}

// expectSame compares bodies as JSON values, since the SDKs order members differently.
func expectSame(t *testing.T, sdk, belay request) {
	t.Helper()
	type view struct {
		Method, URL string
		Header      http.Header
		Body        any
	}
	viewOf := func(r request) view {
		v := view{Method: r.Method, URL: r.URL, Header: http.Header{}}
		for name, values := range r.Header {
			if !namesTheClient(name) && name != "Content-Length" { // the length follows from the spelling
				v.Header[name] = values
			}
		}
		if err := json.Unmarshal(r.Body, &v.Body); err != nil && r.Method != http.MethodConnect {
			t.Fatalf("%v in %s", err, r.Body)
		}
		return v
	}
	if diff := cmp.Diff(viewOf(sdk), viewOf(belay)); diff != "" {
		t.Errorf("the requests differ (-SDK +Belay):\n%s", diff)
	}
}

// The parts of the conversation, which each test file also writes in its SDK's types.
const (
	system       = "Be brief."
	prompt       = "Look at <this> & \"that\".\r\n\u2028é"
	thought      = "I should look."
	signature    = "c2ln" // "sig" in base64
	answer       = "Let me look."
	listing      = "a.png"
	refusal      = "no such directory"
	pixelsBase64 = "AQID"
	pixelsURL    = "data:image/png;base64," + pixelsBase64
	maxTokens    = 4096
)

var (
	teamHeader = map[string]string{"x-team": "blue"}
	pixels     = []byte{1, 2, 3}
	properties = map[string]any{"path": map[string]any{"type": "string"}}
	schema     = map[string]any{"type": "object", "properties": properties}
)

// conversation has every type of block. reasoning is the Thinking block, in the form that its adapter stores.
func conversation(id string, reasoning ...model.Block) model.Request {
	pictures := []model.Picture{{MediaType: "image/png", Data: pixels}}
	reply := append(reasoning,
		model.Block{Type: model.Text, Text: answer},
		model.Block{Type: model.Call, ID: "call_a", Name: "ls", Args: `{"path":"a"}`},
		model.Block{Type: model.Call, ID: "call_b", Name: "ls", Args: `{"path":"b"}`},
	)
	tool := model.Tool{
		Name:        "ls",
		Description: "Lists.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}}}`),
	}
	return model.Request{
		Model: id, Origin: id, System: system, MaxTokens: maxTokens, Thinking: "high", CacheKey: "session",
		Tools: []model.Tool{tool},
		Messages: []model.Message{
			{Role: model.User, Blocks: []model.Block{
				{Type: model.Text, Text: prompt},
				{Type: model.Image, Images: pictures},
			}},
			{Role: model.Assistant, Origin: id, Blocks: reply},
			{Role: model.User, Blocks: []model.Block{
				{Type: model.Result, ID: "call_a", Text: listing, Images: pictures},
				{Type: model.Result, ID: "call_b", Text: refusal, IsError: true},
			}},
		},
	}
}
