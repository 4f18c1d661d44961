package workspace

import (
	"context"
	"net/url"

	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workspace/internal/web"
)

// Page is a fetched web page.
type Page = web.Page

// Fetch gets a page. check is asked before each request, the first one and every redirect.
func Fetch(ctx context.Context, address string, check func(*url.URL) (allowPrivate bool, err error)) (Page, error) {
	return web.Fetch(ctx, address, web.Options{Check: check})
}

// WebSearch sends a query to the configured service.
func (w *Workspace) WebSearch(ctx context.Context, query string) (string, error) {
	service := w.setup.Settings.WebSearch
	key := w.setup.Getenv(setup.SearchKeyVariable)
	return web.Search(ctx, web.SearchConfig{Provider: service.Provider, URL: service.URL, Key: key}, query)
}
