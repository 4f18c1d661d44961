// Package gemini speaks Google's generateContent API, to the Gemini API and to Vertex AI.
package gemini

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/vertex"
	"github.com/belay/belay/model/internal/wire"
)

type provider struct {
	endpoint model.Endpoint
	vertex   *vertex.Project
}

// New returns the provider for an endpoint of kind google or vertex. For vertex, APIKey
// is an access token; without one, Application Default Credentials are used.
func New(e model.Endpoint) (model.Provider, error) {
	var project *vertex.Project
	switch e.Provider {
	case "google":
		e.BaseURL = strings.TrimSuffix(cmp.Or(e.BaseURL, "https://generativelanguage.googleapis.com"), "/")
	case "vertex":
		var err error
		if project, err = vertex.New(e); err != nil {
			return nil, err
		}
		e.BaseURL = project.BaseURL
	default:
		return nil, fmt.Errorf("the gemini adapter does not serve %q", e.Provider)
	}
	if err := wire.CheckEndpoint(e); err != nil {
		return nil, err
	}
	return &provider{endpoint: e, vertex: project}, nil
}

func (p *provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	return wire.Exchange{
		Endpoint: p.endpoint, Request: req, Handle: handle,
		Send: func(ctx context.Context) (*http.Response, error) { return p.send(ctx, req) },
	}.Run(ctx, onDelta)
}

func (p *provider) send(ctx context.Context, req model.Request) (*http.Response, error) {
	path := "v1beta/models/" + url.PathEscape(req.Model)
	if p.vertex != nil {
		path = p.vertex.Path("google", req.Model)
	}
	body := wire.NewBody(req)
	writeRequest(body, req)
	post, err := http.NewRequestWithContext(ctx, http.MethodPost,
		p.endpoint.BaseURL+"/"+path+":streamGenerateContent?alt=sse", bytes.NewReader(body.Bytes()))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	for name, value := range p.endpoint.Headers {
		post.Header.Set(name, value)
	}
	do := func(r *http.Request) (*http.Response, error) { return wire.CheckStatus(r, wire.Client().Do) }
	if p.vertex != nil {
		return p.vertex.Authorize(post, do)
	}
	post.Header.Set("X-Goog-Api-Key", p.endpoint.APIKey)
	return do(post)
}
