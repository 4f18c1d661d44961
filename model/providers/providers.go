// Package providers connects to any of the supported services. A program that needs only
// one wire format can use that adapter's New as its model.Connector, and link less.
package providers

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/anthropic"
	"github.com/belay/belay/model/gemini"
	"github.com/belay/belay/model/openai"
)

// Connect is the model.Connector for every kind of endpoint.
func Connect(e model.Endpoint) (model.Provider, error) {
	switch e.Provider {
	case "anthropic", "anthropic-compatible", "bedrock":
		return anthropic.New(e)
	case "openai", "openai-chat", "openai-compatible", "azure":
		return openai.New(e)
	case "google":
		return gemini.New(e)
	case "vertex":
		google, err := gemini.New(e)
		if err != nil {
			return nil, err
		}
		claude, err := anthropic.New(e)
		if err != nil {
			return nil, err
		}
		return vertex{google, claude}, nil
	}
	return nil, fmt.Errorf("unknown provider %q: see model.Endpoint for the kinds", e.Provider)
}

// vertex serves two makers' models, each in its own format.
type vertex struct{ google, claude model.Provider }

func (v vertex) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	if strings.HasPrefix(req.Model, "claude") {
		return v.claude.Stream(ctx, req, onDelta)
	}
	return v.google.Stream(ctx, req, onDelta)
}
