package fence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/internal/intercept"
)

const dnsPort = 53

// DoorWorks returns why a Door cannot be used here, or nil.
func DoorWorks() error { return doorWorks() }

var doorWorks = sync.OnceValue(func() error {
	if err := intercept.CanHold(); err != nil {
		return err
	}
	_, tcpErr := tcpListener(netip.MustParseAddrPort("127.0.0.1:0"))
	_, unixErr := unixListeners()
	if err := errors.Join(tcpErr, unixErr); err != nil {
		return fmt.Errorf("the kernel does not list its sockets (the modules tcp_diag and unix_diag): %w", err)
	}
	return nil
})

// Socket gives the command a socket, of a kind that cannot get past the fence.
func (d *Door) Socket(call *intercept.Held, family, kind, protocol int) {
	style := kind &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	internet := family == unix.AF_INET || family == unix.AF_INET6
	tcp := internet && style == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
	localStream := family == unix.AF_UNIX && (style == unix.SOCK_STREAM || style == unix.SOCK_SEQPACKET)
	listsSockets := family == unix.AF_NETLINK && protocol == unix.NETLINK_SOCK_DIAG // as ss does
	switch {
	case tcp, localStream, listsSockets:
		d.giveHostSocket(call, family, kind, protocol)
	case internet && style == unix.SOCK_STREAM: // Go tries MPTCP first, and falls back on this error
		call.Return(unix.EPROTONOSUPPORT)
	case family == unix.AF_UNIX, family == unix.AF_NETLINK, internet && d.isolated:
		call.Continue()
	default:
		call.Return(unix.EACCES)
	}
}

func (d *Door) giveHostSocket(call *intercept.Held, family, kind, protocol int) {
	socket, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		call.Return(err)
		return
	}
	defer unix.Close(socket)
	if family == unix.AF_INET || family == unix.AF_INET6 {
		// Undoing this takes CAP_NET_RAW, which no fenced command has.
		if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackDevice); err != nil {
			call.Return(err)
			return
		}
	}
	d.fence.listeners.noteMade(socket)
	call.ReturnDescriptor(socket, kind&unix.SOCK_CLOEXEC != 0)
}

// connection is one connect call.
type connection struct {
	call    *intercept.Held
	socket  int    // Belay's copy of the command's
	address []byte // a struct sockaddr
	family  int    // of the socket
}

// finish answers the call. Belay's copy goes first, lest it keep open what the command then closes.
func (c *connection) finish(err error) {
	_ = unix.Close(c.socket)
	c.call.Return(err)
}

// asWished connects the socket to the address that the command gave.
func (c *connection) asWished() error { return connect(c.socket, c.address) }

func connect(socket int, address []byte) error {
	for {
		pointer := unsafe.Pointer(unsafe.SliceData(address))
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(pointer), uintptr(len(address)))
		switch errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// Connect decides a connection, and makes it.
func (d *Door) Connect(call *intercept.Held, descriptor int, address []byte) {
	g := d.gateway.Load()
	socket, err := call.Borrow(descriptor)
	if err != nil {
		call.Return(err)
		return
	}
	c := &connection{call: call, socket: socket, address: address}
	c.family, _ = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN) // the next fails too
	style, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE)
	internet := c.family == unix.AF_INET || c.family == unix.AF_INET6
	switch {
	case err != nil:
		c.finish(err)
	case len(address) < 2:
		c.finish(unix.EINVAL)
	case internet && style != unix.SOCK_STREAM:
		c.finish(d.connectDatagrams(c))
	case c.family == unix.AF_NETLINK, binary.NativeEndian.Uint16(address) == unix.AF_UNSPEC: // which disconnects
		c.finish(c.asWished())
	case g == nil || !g.enter():
		c.finish(unix.ECONNREFUSED)
	case internet:
		defer g.leave()
		g.connectTCP(c)
	case c.family == unix.AF_UNIX:
		defer g.leave()
		c.finish(g.connectUnix(c, style))
	default:
		g.leave()
		c.finish(unix.EACCES)
	}
}

// connectDatagrams serves a socket that lies in the sandbox's own network namespace.
func (d *Door) connectDatagrams(c *connection) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !d.isolated:
		return unix.EACCES
	case !d.wantResolver:
		return c.asWished()
	}
	d.wantResolver = false
	// Belay owns the sandbox's user namespace, so it may bind a low port in there.
	if err := unix.Bind(c.socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: dnsPort}); err != nil {
		return err
	}
	copied, err := unix.FcntlInt(uintptr(c.socket), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(copied), "resolver")
	defer file.Close()
	resolver, err := net.FilePacketConn(file)
	if err != nil {
		return err
	}
	d.resolver = resolver
	go d.serveNames(resolver)
	return nil
}

func (d *Door) serveNames(resolver net.PacketConn) {
	query := make([]byte, 1500)
	for {
		n, from, err := resolver.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		g := d.gateway.Load()
		if err != nil || g == nil {
			continue
		}
		if reply := g.resolve(query[:n]); reply != nil {
			_, _ = resolver.WriteTo(reply, from) // the command asks again
		}
	}
}
