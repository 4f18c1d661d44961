package fence

import (
	"net"
	"sync"
	"sync/atomic"
)

// DoorProxy is where a command finds the proxy behind a Door. Nothing listens there.
var DoorProxy = Host{"127.63.0.1", 3128}

// Door makes the socket and connect calls of one sandbox, which may serve several commands in turn.
//
// The command's stream sockets are made by Belay, on the host and tied to its loopback
// device. So they cannot leave the machine, and a listener is reached by the session's
// other commands and by the user's browser. Belay connects them too, and never lets
// the kernel read an address that the command could have changed since the decision.
type Door struct {
	fence   *Fence
	gateway atomic.Pointer[Gateway]
	// isolated says that the sandbox has an empty network namespace, where datagrams are harmless.
	isolated bool

	mu           sync.Mutex
	wantResolver bool
	resolver     net.PacketConn
}

// DoorOptions describe a sandbox.
type DoorOptions struct {
	// Isolated says that it has an empty network namespace.
	Isolated bool
	// Resolves says that its first act is to run HandOverSocket.
	Resolves bool
}

// HandOverSocket is a line of bash that gives Belay a socket inside the sandbox's network namespace.
// The Door does not connect that socket, but binds it there and serves DNS on it.
const HandOverSocket = `{ : <>/dev/udp/127.0.0.1/53; } 2>/dev/null`

// NewDoor returns a door, which must be closed when its sandbox has ended.
func (f *Fence) NewDoor(options DoorOptions) *Door {
	return &Door{fence: f, isolated: options.Isolated, wantResolver: options.Resolves}
}

// LeadTo gives later connections to a command's gateway.
func (d *Door) LeadTo(g *Gateway) { d.gateway.Store(g) }

// Close ends the resolver.
func (d *Door) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wantResolver = false
	if d.resolver != nil {
		_ = d.resolver.Close()
	}
}
