package gate

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/workspace"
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
		return h.gate.policy.Load().NamesHost(host, portOf(next)) || h.personAllowedAddress(host), err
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

// portOf returns the port that an http or https URL leads to.
func portOf(address *url.URL) int {
	if port, err := strconv.Atoi(address.Port()); err == nil {
		return port
	}
	if address.Scheme == "https" {
		return 443
	}
	return 80
}

// WebSearch sends the call's query to the configured service.
func (h *Handle) WebSearch(ctx context.Context) (string, error) {
	if h.call.effects.Query == "" {
		return "", errors.New("no search was approved for this call")
	}
	return h.gate.workspace.WebSearch(ctx, h.call.effects.Query)
}
