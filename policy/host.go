package policy

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const badPort = -1

func isIPv6(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && address.Is6()
}

// cutPort splits host:port. The port is zero if there is none. An IPv6 address needs brackets to have one.
func cutPort(text string) (host string, port int) {
	i := strings.LastIndexByte(text, ':')
	if i < 0 || isIPv6(text) || strings.Contains(text, "/") {
		return text, 0
	}
	host, digits := text[:i], text[i+1:]
	if digits == "*" {
		return host, 0
	}
	if strings.Trim(digits, "0123456789") != "" {
		return text, 0
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return host, badPort
	}
	return host, int(number)
}

// hostPort returns the port that a WebFetch rule names, or zero.
func hostPort(r Rule) int {
	host, labelled := strings.CutPrefix(strings.ToLower(r.Specifier), "domain:")
	if !labelled {
		return 0
	}
	_, port := cutPort(strings.TrimSpace(host))
	return port
}

// matchesPort takes an unknown port for one that is not allowed, and may be denied.
func (c *compiled) matchesPort(port int) bool {
	return c.port == 0 || c.port == port || port == 0 && c.Action != Allow
}

// NamesHost reports whether an allow or ask rule names this very host, without a wildcard.
// Only such a rule lets a name lead to a loopback, private or link-local address.
func (p *Policy) NamesHost(host string, port int) bool {
	return slices.ContainsFunc(p.rules.other, func(c *compiled) bool {
		if c.tool != "fetch" || c.Action == Deny || !strings.HasPrefix(strings.ToLower(c.Specifier), "domain:") {
			return false
		}
		named, _ := hostPattern(c.Rule)
		return named == cleanHost(host) && c.matchesPort(port)
	})
}
