package gate

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/policy"
)

// Fetch gets the call's URL. Each redirect is decided anew.
func (h *Handle) Fetch(ctx context.Context) (string, error) {
	address := h.call.effects.URL
	if address == "" {
		return "", errors.New("no URL was approved for this call")
	}
	redirected := false
	page, err := workspace.Fetch(ctx, address, func(next *url.URL) (allowPrivate bool, err error) {
		if redirected {
			err = h.Request(ctx, Intent{Subject: next.String(), URL: next.String()})
		}
		redirected = true
		host := next.Hostname()
		return h.gate.policy.Load().namesHost(host) || h.personAllowedAddress(host), err
	})
	if err != nil {
		return "", err
	}
	if page.URL != address {
		page.Text = "[from " + page.URL + "]\n" + page.Text
	}
	if page.Truncated {
		h.note("[the page is longer; only its start was read]")
	}
	return page.Text, nil
}

// personAllowedAddress reports whether the person said yes to the latest URL, and could see from it where
// it leads. A yes to a name such as example.com is no yes to a private address that it resolves to.
func (h *Handle) personAllowedAddress(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	_, err := netip.ParseAddr(host)
	showsAddress := err == nil || host == "localhost" || strings.HasSuffix(host, ".localhost")
	return showsAddress && h.approved[len(h.approved)-1].verdict.By == byUser
}

// namesHost reports whether a rule that can let a fetch through names this very host.
func (p *activePolicy) namesHost(host string) bool {
	bare := func(host string) string { return strings.ToLower(strings.Trim(host, "[].")) }
	return slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool {
		domain, ok := strings.CutPrefix(strings.ToLower(rule.Specifier), "domain:")
		return ok && rule.Action != policy.Deny && bare(domain) == bare(host)
	})
}

// WebSearch sends the call's query to the configured service.
func (h *Handle) WebSearch(ctx context.Context) (string, error) {
	if h.call.effects.Query == "" {
		return "", errors.New("no search was approved for this call")
	}
	return h.gate.workspace.WebSearch(ctx, h.call.effects.Query)
}
