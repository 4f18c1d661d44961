package fence

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a connect that must not block is held for the host's answer. After
// that it succeeds, so that the program's other work goes on, and a failure comes as a reset.
const patience = 100 * time.Millisecond

// target returns the address of a struct sockaddr_in or sockaddr_in6.
func (c *connection) target() (netip.AddrPort, error) {
	family := int(binary.NativeEndian.Uint16(c.address))
	var ip netip.Addr
	switch {
	case family != c.family:
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	case family == unix.AF_INET && len(c.address) >= unix.SizeofSockaddrInet4:
		ip = netip.AddrFrom4([4]byte(c.address[4:]))
	case family == unix.AF_INET6 && len(c.address) >= 24:
		ip = netip.AddrFrom16([16]byte(c.address[8:])).Unmap()
	default:
		return netip.AddrPort{}, unix.EINVAL
	}
	if ip.IsUnspecified() {
		ip = loopbackLike(ip)
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(c.address[2:])), nil
}

func loopbackLike(ip netip.Addr) netip.Addr {
	if ip.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// to connects the socket to an address of Belay's choosing.
func (c *connection) to(target netip.AddrPort) error {
	address := binary.NativeEndian.AppendUint16(nil, uint16(c.family))
	address = binary.BigEndian.AppendUint16(address, target.Port())
	if c.family == unix.AF_INET {
		return connect(c.socket, slices.Concat(address, target.Addr().AsSlice(), make([]byte, 8)))
	}
	ip := target.Addr().As16()
	return connect(c.socket, slices.Concat(address, make([]byte, 4), ip[:], make([]byte, 4)))
}

// connectTCP answers the call, and returns when Belay has no more to do for the connection.
func (g *Gateway) connectTCP(c *connection) {
	target, err := c.target()
	if err != nil {
		c.finish(err)
		return
	}
	// Programs call connect again to learn how the first went.
	if _, err := unix.Getpeername(c.socket); err == nil {
		c.finish(c.to(netip.AddrPortFrom(loopbackLike(target.Addr()), 0)))
		return
	}
	host := g.names.hostOf(target)
	owner := nobody
	if host.Name == Loopback {
		owner = g.fence.listeners.ownerOfPort(target)
	}
	// A tool's own settings may name the user's proxy. Through the real one it could reach any host.
	wantsProxy := target.String() == DoorProxy.String() || slices.Contains(g.fence.upstream.proxies, host)
	hasNetwork := g.rules.Admit != nil
	switch {
	case owner == theSession:
		c.finish(c.to(target))
	case hasNetwork && host.Port == dnsPort:
		c.serveWith(target, g.serveNames)
	case hasNetwork && wantsProxy:
		c.serveWith(target, g.serveProxy)
	case host.Port == 0, host.Name == Loopback && owner == nobody: // a server that is not up yet is worth no question
		c.finish(unix.ECONNREFUSED)
	default:
		g.connectHost(c, target, host)
	}
}

func (g *Gateway) connectHost(c *connection, target netip.AddrPort, host Host) {
	permit, err := g.admit(host)
	switch {
	case err != nil:
		c.finish(unix.EACCES)
		return
	case host.Name == Loopback && permit.Private:
		c.finish(c.to(target))
		return
	}

	var opened route
	dialled := make(chan struct{})
	go func() {
		defer close(dialled)
		opened, err = g.dial(host, permit, host.Port == 80)
	}()
	var impatient <-chan time.Time
	if flags, _ := unix.FcntlInt(uintptr(c.socket), unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
		impatient = time.After(patience)
	}
	select {
	case <-dialled:
		if err != nil {
			c.finish(errnoOf(err))
			return
		}
	case <-impatient:
	}

	c.serveWith(target, func(command net.Conn) {
		defer command.Close()
		<-dialled
		switch {
		case err != nil:
			reset(command)
		case opened.proxy != nil:
			g.forwardPlain(command, host, opened)
		default:
			g.tunnel(command, opened.Conn, nil)
		}
	})
	<-dialled
	if err == nil {
		_ = opened.Close() // in case the command had gone
	}
}

func errnoOf(err error) unix.Errno {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return unix.EHOSTUNREACH
}

// serveWith connects the command to Belay itself, answers the call, and serves Belay's end.
func (c *connection) serveWith(target netip.AddrPort, serve func(net.Conn)) {
	// The listener lives for this one connection, so the fence has no port that others could use.
	loopback := net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopbackLike(target.Addr()), 0))
	listener, err := net.ListenTCP("tcp", loopback)
	if err != nil {
		c.finish(err)
		return
	}
	// With TCP_FASTOPEN_CONNECT nothing would be sent before the first write.
	_ = unix.SetsockoptInt(c.socket, unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT, 0)
	outcome := c.to(netip.AddrPortFrom(loopbackLike(target.Addr()), uint16(listener.Addr().(*net.TCPAddr).Port)))
	var ours net.Conn
	if outcome == nil || errors.Is(outcome, unix.EINPROGRESS) {
		if ours, err = c.acceptFrom(listener); err != nil {
			outcome = unix.ECONNREFUSED
		}
	}
	_ = listener.Close()
	c.finish(outcome)
	if ours != nil {
		serve(ours)
	}
}

// acceptFrom returns the other end of the command's socket, and not of another that got there first.
func (c *connection) acceptFrom(listener *net.TCPListener) (net.Conn, error) {
	name, err := unix.Getsockname(c.socket)
	if err != nil {
		return nil, err
	}
	var theirs netip.AddrPort
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		theirs = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		theirs = netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	}
	_ = listener.SetDeadline(time.Now().Add(drainTime))
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn.RemoteAddr().String() == theirs.String() {
			return conn, nil
		}
		reset(conn)
	}
}
