// Package anthropic speaks the Messages API: to Anthropic, to compatible servers, and
// to Claude on Amazon Bedrock and Google Vertex AI.
package anthropic

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/vertex"
	"github.com/belay/belay/model/internal/wire"
)

// The API versions of the services that do not follow the SDK's.
const (
	compatibleVersion = "2023-06-01"
	vertexVersion     = "vertex-2023-10-16"
)

type provider struct {
	endpoint model.Endpoint
	vertex   *vertex.Project
	// platform returns the options that say where to go and how to be let in.
	platform func() ([]option.RequestOption, error)
}

// New returns the provider for an endpoint of kind anthropic, anthropic-compatible,
// bedrock or vertex. Only the last two look beyond the endpoint, for their cloud's
// usual credentials, and only when APIKey is empty.
func New(e model.Endpoint) (model.Provider, error) {
	p := &provider{endpoint: e}
	var options []option.RequestOption
	p.platform = func() ([]option.RequestOption, error) { return options, nil }
	switch e.Provider {
	case "anthropic":
		e.BaseURL = cmp.Or(e.BaseURL, "https://api.anthropic.com")
		options = append(options, option.WithAPIKey(e.APIKey))
	case "anthropic-compatible":
		options = append(options, option.WithHeader("anthropic-version", compatibleVersion))
		if e.APIKey != "" { // servers differ in which of the two they read
			options = append(options, option.WithHeader("X-Api-Key", e.APIKey), option.WithHeader("Authorization", "Bearer "+e.APIKey))
		}
	case "bedrock":
		p.platform = sync.OnceValues(func() ([]option.RequestOption, error) { return loadBedrock(e) })
		if e.BaseURL == "" {
			return p, nil // the address follows from the region, which a profile may hold
		}
	case "vertex":
		var err error
		if p.vertex, err = vertex.New(e); err != nil {
			return nil, err
		}
		e.BaseURL = p.vertex.BaseURL
		options = append(options, option.WithHeaderDel("anthropic-version"), option.WithMiddleware(p.vertex.Authorize))
	default:
		return nil, fmt.Errorf("the anthropic adapter does not serve %q", e.Provider)
	}
	if err := wire.CheckEndpoint(e); err != nil {
		return nil, err
	}
	p.endpoint = e
	return p, nil
}

func (p *provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	return wire.Exchange{
		Endpoint: p.endpoint, Request: req, Handle: (&reader{}).handle,
		Send: func(ctx context.Context) (*http.Response, error) { return p.send(ctx, req) },
	}.Run(ctx, onDelta)
}

func (p *provider) send(ctx context.Context, req model.Request) (*http.Response, error) {
	platform, err := p.platform()
	if err != nil {
		return nil, err
	}
	body, path := wire.NewBody(req), "v1/messages"
	if p.vertex != nil {
		body.Raw(`{"anthropic_version":`).String(vertexVersion)
		path = p.vertex.Path("anthropic", vertexID(req.Model)) + ":streamRawPredict"
	} else {
		body.Raw(`{"model":`).String(req.Model)
	}
	writeRequest(body, req)
	options := []option.RequestOption{
		option.WithoutOpenTelemetry(), option.WithMaxRetries(0), option.WithHTTPClient(wire.Client()),
		option.WithMiddleware(wire.CheckStatus), option.WithRequestBody("application/json", body.Bytes()),
	}
	if p.endpoint.BaseURL != "" {
		options = append(options, option.WithBaseURL(p.endpoint.BaseURL))
	}
	for name, value := range p.endpoint.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	client := sdk.Client{Options: platform} // unlike NewClient, this reads no environment
	var res *http.Response
	err = client.Post(ctx, path, nil, &res, options...)
	return res, err
}

// vertexID writes a dated id as Vertex does: claude-haiku-4-5@20251001.
func vertexID(id string) string {
	i := strings.LastIndexByte(id, '-')
	if _, err := time.Parse("20060102", id[i+1:]); i > 0 && err == nil {
		return id[:i] + "@" + id[i+1:]
	}
	return id
}
