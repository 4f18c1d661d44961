package tools

import (
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/internal/gate"
)

type fetchArgs struct {
	URL string `json:"url"`
}

func fetch() gate.Tool {
	return gate.Declare(gate.Spec[fetchArgs]{
		Tool:      shown("fetch", "Get a web page as Markdown.", `"url":{"type":"string"}`, "url"),
		Class:     gate.Fetches,
		Untrusted: true,
		Effects: func(args fetchArgs) (gate.Intent, error) {
			if args.URL == "" {
				return gate.Intent{}, errors.New("url is empty.")
			}
			return gate.Intent{Subject: args.URL, URL: args.URL}, nil
		},
		Perform: func(ctx context.Context, h *gate.Handle, _ fetchArgs) (gate.Output, error) {
			text, err := h.Fetch(ctx)
			return gate.Output{Text: text}, err
		},
	})
}

type searchArgs struct {
	Query string `json:"query"`
}

// WebSearch returns the tool that asks the configured search service.
func WebSearch() gate.Tool {
	return gate.Declare(gate.Spec[searchArgs]{
		Tool:      shown("websearch", "Search the web.", `"query":{"type":"string"}`, "query"),
		Class:     gate.Fetches,
		Untrusted: true,
		Effects: func(args searchArgs) (gate.Intent, error) {
			if strings.TrimSpace(args.Query) == "" {
				return gate.Intent{}, errors.New("query is empty.")
			}
			return gate.Intent{Subject: args.Query, Query: args.Query}, nil
		},
		Perform: func(ctx context.Context, h *gate.Handle, _ searchArgs) (gate.Output, error) {
			text, err := h.WebSearch(ctx)
			return gate.Output{Text: text}, err
		},
	})
}
