// Package openai speaks the Responses and Chat Completions APIs: to OpenAI, to Azure
// OpenAI and to compatible servers.
package openai

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/wire"
)

const (
	chatPath      = "chat/completions"
	responsesPath = "responses"
)

type provider struct {
	endpoint model.Endpoint
	client   sdk.Client
	path     string
}

// New returns the provider for an endpoint of kind openai (Responses), openai-chat,
// openai-compatible (both Chat Completions) or azure. Azure gets Responses, or Chat
// Completions if the endpoint names a dated APIVersion. It reads no environment.
func New(e model.Endpoint) (model.Provider, error) {
	path := chatPath
	options := []option.RequestOption{
		option.WithMaxRetries(0), option.WithHTTPClient(wire.Client()), option.WithMiddleware(wire.CheckStatus),
	}
	switch e.Provider {
	case "openai", "openai-chat":
		e.BaseURL = cmp.Or(e.BaseURL, "https://api.openai.com/v1")
		if e.Provider == "openai" {
			path = responsesPath
		}
		fallthrough
	case "openai-compatible":
		options = append(options, option.WithBaseURL(e.BaseURL))
		if e.APIKey != "" {
			options = append(options, option.WithAPIKey(e.APIKey))
		}
	case "azure":
		version := cmp.Or(e.APIVersion, "v1")
		if version == "v1" || version == "preview" {
			path = "v1/" + responsesPath
		}
		resource, _, _ := strings.Cut(strings.TrimSuffix(e.BaseURL, "/")+"/", "/openai/")
		// The SDK allows plain HTTP to loopback only.
		options = append(options, azure.WithEndpoint(resource, version), azure.WithAPIKey(e.APIKey), azure.WithUnsafeAllowHTTP())
	default:
		return nil, fmt.Errorf("the openai adapter does not serve %q", e.Provider)
	}
	if err := wire.CheckEndpoint(e); err != nil {
		return nil, err
	}
	for name, value := range e.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	return &provider{endpoint: e, path: path, client: sdk.Client{Options: options}}, nil
}

func (p *provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	exchange, body := wire.Exchange{Endpoint: p.endpoint, Request: req}, wire.NewBody(req)
	if p.path == chatPath {
		writeChat(body, req, p.endpoint)
		exchange.Handle = (&chatReader{}).handle
	} else {
		writeResponses(body, req)
		exchange.Handle = (&responsesReader{}).handle
	}
	exchange.Send = func(ctx context.Context) (res *http.Response, err error) {
		err = p.client.Post(ctx, p.path, nil, &res, option.WithRequestBody("application/json", body.Bytes()))
		return res, err
	}
	return exchange.Run(ctx, onDelta)
}

// reasons reports whether a model takes reasoning settings, which the older ones refuse.
func reasons(id string) bool {
	return !strings.HasPrefix(id, "gpt-4") && !strings.HasPrefix(id, "gpt-3") && !strings.Contains(id, "chat")
}

// effort returns the reasoning effort to ask for, if any. "off" gets the lowest that
// every reasoning model takes.
func effort(req model.Request) string {
	if !reasons(req.Model) {
		return ""
	}
	if req.Thinking == "off" {
		return "low"
	}
	return req.Thinking
}

// resultText marks a failure in words, since these APIs have no field for it.
func resultText(b *model.Block) string {
	if b.IsError {
		return "Error: " + b.Text
	}
	return b.Text
}

// writeCacheKey keeps within the API's 64 characters.
func writeCacheKey(w *wire.Body, key string) {
	if key != "" {
		w.Raw(`,"prompt_cache_key":`).String(key[:min(len(key), 64)])
	}
}

// cacheCounts is the cached part of a prompt's tokens.
type cacheCounts struct {
	Read  int `json:"cached_tokens"`
	Write int `json:"cache_write_tokens"`
}
