package workspace

import (
	"context"
	"net"
	"net/netip"

	"github.com/belay/belay/internal/workspace/internal/fence"
	"github.com/belay/belay/internal/workspace/internal/web"
)

type (
	// Host is where a fenced command wants to connect.
	Host = fence.Host
	// Permit is the answer about a Host.
	Permit = fence.Permit
)

// Loopback is the name of a Host on this machine.
const Loopback = fence.Loopback

// ErrCommandEnded is why a question about a Host is withdrawn.
var ErrCommandEnded = fence.ErrCommandEnded

// PrivateAddress returns an address of a name that is not on the open internet. It
// asks the real resolver, so the name must have been allowed.
func PrivateAddress(ctx context.Context, name string) (address netip.Addr, found bool) {
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // the dial says why a name has none
	for _, address := range addresses {
		if web.RequirePublic(name, address) != nil {
			return address.Unmap(), true
		}
	}
	return netip.Addr{}, false
}
