package gate

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/internal/web"
	"github.com/belay/belay/policy"
)

// Fetch gets the call's URL. Each redirect is decided anew.
func (h *Handle) Fetch(ctx context.Context) (string, error) {
	c, first := h.call, true
	if c.intent.URL == "" {
		return "", errors.New("no URL was approved for this call")
	}
	page, err := web.Fetch(ctx, c.intent.URL, web.Options{Check: func(address *url.URL) (allowPrivate bool, err error) {
		if !first {
			err = h.Request(ctx, Intent{Subject: address.String(), URL: address.String()})
		}
		first = false
		return c.rules.Load().namesHost(address.Hostname()), err
	}})
	if err != nil {
		return "", err
	}
	if page.URL != c.intent.URL {
		page.Text = "[from " + page.URL + "]\n" + page.Text
	}
	if page.Truncated {
		h.note("[the page is longer; only its start was read]")
	}
	return page.Text, nil
}

// namesHost reports whether a rule that can let a fetch through names this very host.
func (r *rules) namesHost(host string) bool {
	bare := func(host string) string { return strings.ToLower(strings.Trim(host, "[].")) }
	return slices.ContainsFunc(r.list, func(rule policy.Rule) bool {
		domain, ok := strings.CutPrefix(strings.ToLower(rule.Specifier), "domain:")
		return ok && rule.Action != policy.Deny && bare(domain) == bare(host)
	})
}

// WebSearch sends the call's query to the configured service.
func (h *Handle) WebSearch(ctx context.Context) (string, error) {
	c := h.call
	if c.entry.Tool != "websearch" {
		return "", errors.New("no search was approved for this call")
	}
	service := c.cfg.Settings.WebSearch
	return web.Search(ctx, web.SearchConfig{Provider: service.Provider, URL: service.URL, Key: c.cfg.SearchKey}, c.intent.Subject)
}
