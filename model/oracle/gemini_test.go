package oracle

import (
	"net/http"
	"testing"

	"golang.org/x/oauth2"
	"google.golang.org/genai"

	"github.com/belay/belay/model"
)

func geminiConversation(id string) model.Request {
	req := conversation(id, model.Block{Type: model.Thinking, Text: thought, Signature: signature})
	req.Messages[1].Blocks[2].Signature = signature
	return req
}

func geminiContents() []*genai.Content {
	image := genai.NewPartFromBytes(pixels, "image/png")
	signedCall := genai.NewPartFromFunctionCall("ls", map[string]any{"path": "a"})
	signedCall.ThoughtSignature = []byte("sig")
	return []*genai.Content{
		{Role: genai.RoleUser, Parts: []*genai.Part{{Text: prompt}, image}},
		{Role: genai.RoleModel, Parts: []*genai.Part{
			{Text: thought, Thought: true, ThoughtSignature: []byte("sig")},
			{Text: answer},
			signedCall,
			genai.NewPartFromFunctionCall("ls", map[string]any{"path": "b"}),
		}},
		{Role: genai.RoleUser, Parts: []*genai.Part{
			genai.NewPartFromFunctionResponse("ls", map[string]any{"output": listing}),
			genai.NewPartFromFunctionResponse("ls", map[string]any{"error": refusal}),
		}},
		{Role: genai.RoleUser, Parts: []*genai.Part{image}},
	}
}

var thinkingConfigs = map[string]*genai.ThinkingConfig{
	"gemini-3-pro":     {IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelHigh},
	"gemini-2.5-flash": {IncludeThoughts: true, ThinkingBudget: new(int32(24576))},
}

// The SDK gives the system instruction the role that the service assumes anyway. Belay sends none,
// so that the requests of a stored session keep their start.
func dropSystemRole(body map[string]any) map[string]any {
	delete(body["systemInstruction"].(map[string]any), "role")
	return body
}

func sentByGenAI(t *testing.T, id string, settings genai.ClientConfig) request {
	t.Helper()
	client, err := genai.NewClient(t.Context(), &settings)
	if err != nil {
		t.Fatal(err)
	}
	function := &genai.FunctionDeclaration{Name: "ls", Description: "Lists.", ParametersJsonSchema: schema}
	config := &genai.GenerateContentConfig{
		SystemInstruction: &genai.Content{Parts: []*genai.Part{{Text: system}}},
		HTTPOptions:       &genai.HTTPOptions{ExtrasRequestProvider: dropSystemRole},
		MaxOutputTokens:   maxTokens,
		ThinkingConfig:    thinkingConfigs[id],
		Tools:             []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{function}}},
	}
	return sentBy(t, func() error {
		for _, err := range client.Models.GenerateContentStream(t.Context(), id, geminiContents(), config) {
			return err
		}
		return nil
	})
}

// Belay asks for v1beta, the path that its users' gateways already serve. The SDK's default is v1.
func TestGeminiRequestsEqualTheSDKs(t *testing.T) {
	for id := range thinkingConfigs {
		for _, base := range []string{serverURL, ""} {
			options := genai.HTTPOptions{BaseURL: base, APIVersion: "v1beta", Headers: http.Header{"X-Team": {"blue"}}}
			settings := genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: key, HTTPOptions: options}
			sdk := sentByGenAI(t, id, settings)
			e := model.Endpoint{Provider: "google", BaseURL: base, APIKey: key, Headers: teamHeader}
			expectSame(t, sdk, sentByBelay(t, e, geminiConversation(id)))
		}
	}
}

// Belay asks for Vertex's stable version. The SDK's default is v1beta1.
func TestGeminiOnVertexRequestsEqualTheSDKs(t *testing.T) {
	// With a client that has a token, the SDK looks for no credentials.
	authorized := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: key}))
	for _, region := range []string{"global", "us", "eu", "europe-west1"} {
		for _, base := range []string{serverURL, ""} {
			sdk := sentByGenAI(t, "gemini-3-pro", genai.ClientConfig{
				Backend: genai.BackendVertexAI, Project: "project", Location: region, HTTPClient: authorized,
				HTTPOptions: genai.HTTPOptions{BaseURL: base, APIVersion: "v1"},
			})
			e := model.Endpoint{Provider: "vertex", BaseURL: base, APIKey: key, Region: region, Project: "project"}
			expectSame(t, sdk, sentByBelay(t, e, geminiConversation("gemini-3-pro")))
		}
	}
}
