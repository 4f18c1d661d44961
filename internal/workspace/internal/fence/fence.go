// Package fence is a fenced command's only way to other hosts. It decides nothing
// itself: each connection is put to the command's [Rules], and carried if they allow it.
//
// There are two doors. On Linux a [Door] makes the command's connect calls in its
// place, so programs need know nothing. The other is a proxy, for HTTP and SOCKS5.
// Both admit and dial in the same way. No TLS is opened, and no name goes to the real
// resolver before its host is allowed.
package fence

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// maxConnections bounds those that one command has open or waiting, each of which costs Belay descriptors.
	maxConnections = 512
	// maxProblems bounds what is remembered of a command that fails over and over.
	maxProblems = 10
)

// Loopback is the name of every address by which this machine reaches itself.
const Loopback = "localhost"

// Host is where a command wants to connect. Its name is in lower case, and may be an IP address.
type Host struct {
	Name string
	Port int
}

func (h Host) String() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

// newHost checks a name that a command gave, and spells it in the one way that rules see.
func newHost(name string, port int) (Host, error) {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	address, notAddress := netip.ParseAddr(name)
	switch {
	case port < 1 || port > 0xffff:
		return Host{}, errors.New("the port is not between 1 and 65535")
	case notAddress == nil && address.Zone() == "":
		return hostAt(netip.AddrPortFrom(address, uint16(port))), nil
	case !isHostName(name):
		return Host{}, errors.New("the host's name is malformed")
	case namesLoopback(name):
		name = Loopback
	}
	return Host{name, port}, nil
}

func hostAt(address netip.AddrPort) Host {
	ip := address.Addr().Unmap()
	if ip.IsLoopback() || ip.IsUnspecified() {
		return Host{Loopback, int(address.Port())}
	}
	return Host{ip.String(), int(address.Port())}
}

func namesLoopback(name string) bool {
	return name == Loopback || strings.HasSuffix(name, "."+Loopback)
}

// isHostName admits nothing that could be read as a pattern in a rule, or as an escape in a terminal.
func isHostName(name string) bool {
	const maxName, maxLabel = 253, 63
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabel || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	// A C resolver reads 0x7f.1 or 2130706433 as an address, which a rule about that address would miss.
	_, notNumber := strconv.ParseUint(labels[len(labels)-1], 0, 64)
	return len(name) <= maxName && notNumber != nil
}

// Permit is the answer about one host.
type Permit struct {
	Allowed bool
	// Private lets the name stand for a loopback, private or link-local address.
	Private bool
}

// Rules are one command's.
type Rules struct {
	// Admit decides a connection, and may wait for a person. It is called concurrently, and must
	// return when ctx ends. nil means that the command reaches only the session's own listeners.
	Admit func(ctx context.Context, host Host) Permit
	// Refused, if set, hears of each host that was refused for want of Admit.
	Refused func(host Host)
	// Socket decides a connection to a Unix socket that is not the session's: a path, or "@name".
	Socket func(path string) bool
}

// Config describes a session.
type Config struct {
	// Environ is Belay's own, which names the user's proxy.
	Environ []string
	// Processes lists those of the session's commands. Their listeners need no leave.
	Processes func() []int
}

// Fence serves one session. It is safe for concurrent use.
type Fence struct {
	upstream  upstream
	listeners *listeners
	serving   sync.WaitGroup
}

// New returns a Fence. It does no I/O.
func New(cfg Config) *Fence {
	return &Fence{upstream: newUpstream(cfg.Environ), listeners: newListeners(cfg.Processes)}
}

// Wait returns when the connections of closed gateways have ended.
func (f *Fence) Wait() { f.serving.Wait() }

// Gateway is one command's way through the fence.
type Gateway struct {
	fence *Fence
	rules Rules
	names names
	ctx   context.Context // ends with the command
	end   context.CancelCauseFunc

	mu          sync.Mutex
	connections int
	problems    []string
}

// Open returns a gateway, which must be closed when the command's last process has ended.
func (f *Fence) Open(rules Rules) *Gateway {
	g := &Gateway{fence: f, rules: rules}
	g.ctx, g.end = context.WithCancelCause(context.Background())
	return g
}

// ErrCommandEnded is why the context of a Rules.Admit ends.
var ErrCommandEnded = errors.New("the command ended before an answer came")

// Close withdraws the open questions and ends the connections.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end(ErrCommandEnded)
}

// Problems says why connections failed other than by the Rules' answer.
func (g *Gateway) Problems() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.problems)
}

func (g *Gateway) report(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.problems) < maxProblems && !slices.Contains(g.problems, problem) {
		g.problems = append(g.problems, problem)
	}
}

// enter counts a connection in, unless there are too many or the command is over. Call leave after a true.
func (g *Gateway) enter() bool {
	g.mu.Lock()
	full := g.connections >= maxConnections
	admitted := !full && g.ctx.Err() == nil
	if admitted {
		g.connections++
		g.fence.serving.Add(1)
	}
	g.mu.Unlock()
	if full {
		g.report("the fence refused connections past %d at a time; make fewer at once", maxConnections)
	}
	return admitted
}

func (g *Gateway) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.connections--
	g.fence.serving.Done()
}

// errRefused is the Rules' no. Whoever gave it explains it.
var errRefused = errors.New("Belay's fence does not allow this host")

// admit puts a host to the command's rules.
func (g *Gateway) admit(host Host) (Permit, error) {
	if g.rules.Admit == nil {
		if g.rules.Refused != nil {
			g.rules.Refused(host)
		}
		return Permit{}, errRefused
	}
	permit := g.rules.Admit(g.ctx, host)
	if !permit.Allowed {
		return permit, errRefused
	}
	return permit, nil
}
