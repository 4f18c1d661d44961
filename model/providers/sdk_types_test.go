package providers_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"
)

// geminiBody is the REST body, for which genai has the parts but no one type.
type geminiBody struct {
	Contents          []genai.Content        `json:"contents"`
	SystemInstruction genai.Content          `json:"systemInstruction"`
	Tools             []genai.Tool           `json:"tools"`
	GenerationConfig  genai.GenerationConfig `json:"generationConfig"`
}

// A member that a vendor's types do not know, or know by another name, is lost on a trip through them.
func TestBodiesSurviveATripThroughTheVendorsTypes(t *testing.T) {
	for name, params := range map[string]any{
		"anthropic": &anthropic.MessageNewParams{}, "openai-chat": &openai.ChatCompletionNewParams{},
		"openai": &responses.ResponseNewParams{}, "google": &geminiBody{},
	} {
		a, step := named(name), listing
		if name == "openai-chat" { // OpenAI itself sends no reasoning on this API
			step.Thinking = ""
		}
		p, server := a.script(t, step, done)
		req := a.request(withImages(ask(t, p, a.request()).Message)...)
		req.Thinking, req.CacheKey = "high", "session"
		ask(t, p, req)
		body := server.Received()[1].Body
		var sent, kept map[string]any
		err := errors.Join(json.Unmarshal(body, &sent), json.Unmarshal(body, params))
		again, marshalErr := json.Marshal(params)
		if err := errors.Join(err, marshalErr, json.Unmarshal(again, &kept)); err != nil {
			t.Fatal(name, err)
		}
		delete(sent, "stream") // the SDKs add it themselves
		if !reflect.DeepEqual(sent, kept) {
			t.Errorf("%s sent\n%s\nof which the SDK keeps\n%s", name, body, again)
		}
	}
}
