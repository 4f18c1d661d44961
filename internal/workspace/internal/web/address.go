package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
)

// special holds the non-public ranges that netip has no name for.
var special = sync.OnceValue(func() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"168.63.129.16/32", // Azure's host agent
		"::/96", "64:ff9b:1::/48", "2001::/32", "fec0::/10",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

// isPublic reports whether an address is on the open internet.
func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	// NAT64 and 6to4 addresses stand for the IPv4 address inside them.
	if b := addr.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(addr) {
		addr = netip.AddrFrom4([4]byte(b[12:]))
	} else if netip.MustParsePrefix("2002::/16").Contains(addr) {
		addr = netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(addr) })
}

// RequirePublic returns an error, with the rule that would allow it, unless a host's address is on the open internet.
func RequirePublic(host string, addr netip.Addr) error {
	if isPublic(addr) {
		return nil
	}
	return fmt.Errorf(
		"%s is a loopback, private or link-local address; to reach it, allow WebFetch(domain:%s)",
		addr,
		host,
	)
}

// transportFor returns a transport for one request to u. Unless allowPrivate, the address
// is checked as it is dialled, so a name cannot change its meaning after the check.
func transportFor(ctx context.Context, u *url.URL, allowPrivate bool) (*http.Transport, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{}
	transport := &http.Transport{
		Proxy:             http.ProxyURL(proxy),
		DialContext:       dialer.DialContext,
		DisableKeepAlives: true,
		ForceAttemptHTTP2: true,
	}
	switch {
	case allowPrivate:
	case proxy == nil:
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return RequirePublic(u.Hostname(), target.Addr())
		}
	default: // the proxy dials, so all that can be checked is what the name means here
		if err := RequirePublicName(ctx, u.Hostname()); err != nil {
			return nil, err
		}
	}
	return transport, nil
}

// RequirePublicName is RequirePublic for every address that a name has here.
func RequirePublicName(ctx context.Context, host string) error {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return fmt.Errorf("%w; to leave the name to the proxy, allow WebFetch(domain:%s)", err, host)
	}
	for _, addr := range addrs {
		if err := RequirePublic(host, addr); err != nil {
			return err
		}
	}
	return nil
}
