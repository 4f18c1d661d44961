package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
)

const maxResults = 10

// SearchConfig names a search service. It is the user's choice, so it may be on a private address.
type SearchConfig struct {
	// Provider is "brave" or "searxng". Empty means SearXNG if there is a URL, and otherwise Brave.
	Provider string
	// URL is the SearXNG instance, or replaces Brave's search address.
	URL string
	// Key is Brave's subscription token.
	Key string
}

func (c SearchConfig) request(query string) (*url.URL, http.Header, error) {
	brave := strings.EqualFold(c.Provider, "brave") || c.Provider == "" && c.URL == ""
	switch {
	case !brave && c.Provider != "" && !strings.EqualFold(c.Provider, "searxng"):
		return nil, nil, fmt.Errorf("unknown search provider %q: use brave or searxng", c.Provider)
	case brave && c.Key == "", !brave && c.URL == "":
		return nil, nil, errors.New("web search is not set up: it needs a Brave API key or the URL of a " +
			"SearXNG instance")
	}
	u, err := url.Parse(cmp.Or(c.URL, "https://api.search.brave.com/res/v1/web/search"))
	if err != nil || u.Host == "" {
		return nil, nil, fmt.Errorf("the search URL %q must start with http:// or https://", c.URL)
	}
	values, header := u.Query(), http.Header{"Accept": {"application/json"}}
	values.Set("q", query)
	if brave {
		values.Set("text_decorations", "false")
		header.Set("X-Subscription-Token", strings.TrimSpace(c.Key))
	} else {
		values.Set("format", "json")
		u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/search") + "/search"
	}
	u.RawQuery = values.Encode()
	return u, header, nil
}

// Search returns the first results as a numbered list of title, URL and excerpt.
func Search(ctx context.Context, config SearchConfig, query string) (string, error) {
	u, header, err := config.request(query)
	if err != nil {
		return "", err
	}
	res, err := get(ctx, u, header, true, 0)
	if err != nil {
		return "", err
	}
	type result struct{ Title, URL, Description, Content string }
	var found struct {
		Results []result                   // SearXNG
		Web     struct{ Results []result } // Brave
	}
	if res.status != http.StatusOK || json.Unmarshal(res.body, &found) != nil {
		return "", fmt.Errorf("%s answered HTTP %d without results: check Brave's key and quota, "+
			"or that SearXNG's search.formats has json", u.Host, res.status)
	}
	var list strings.Builder
	line := func(text string) string { return strings.Join(strings.Fields(html.UnescapeString(text)), " ") }
	found.Results = append(found.Results, found.Web.Results...)
	for i, r := range found.Results[:min(len(found.Results), maxResults)] {
		fmt.Fprintf(
			&list,
			"%d. %s\n   %s\n   %s\n",
			i+1,
			line(r.Title),
			strings.Join(strings.Fields(r.URL), ""),
			line(r.Description+r.Content),
		)
	}
	return cmp.Or(list.String(), "No results."), nil
}
