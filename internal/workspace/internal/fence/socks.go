package fence

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"slices"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5

	socksNoPassword = 0
	socksNoMethod   = 0xff

	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksSucceeded   = 0
	socksFailed      = 1
	socksNotAllowed  = 2
	socksUnreachable = 4
)

func (g *Gateway) serveSOCKS(c *client) {
	reply := func(code byte) { _, _ = c.Write([]byte{socksVersion, code, 0, socksIPv4, 0, 0, 0, 0, 0, 0}) }
	if !c.greetSOCKS() {
		return
	}
	host, err := c.readSOCKSRequest()
	if err != nil {
		reply(socksFailed)
		return
	}
	c.requestRead()
	permit, err := g.admit(host)
	if err != nil {
		reply(socksNotAllowed)
		return
	}
	opened, err := g.dial(host, permit, false)
	if err != nil {
		reply(socksUnreachable)
		return
	}
	reply(socksSucceeded)
	g.tunnel(c.Conn, opened.Conn, c.early())
}

// take returns the next n bytes, with zeros for those that did not come. No sound request is all zeros.
func (c *client) take(n int) []byte {
	data := make([]byte, n)
	_, _ = io.ReadFull(c.reader, data)
	return data
}

// takeCounted returns as many bytes as the next one says.
func (c *client) takeCounted() []byte { return c.take(int(c.take(1)[0])) }

func (c *client) greetSOCKS() bool {
	c.take(1)
	method := byte(socksNoMethod)
	if slices.Contains(c.takeCounted(), socksNoPassword) {
		method = socksNoPassword
	}
	_, err := c.Write([]byte{socksVersion, method})
	return err == nil && method == socksNoPassword
}

func (c *client) readSOCKSRequest() (Host, error) {
	head := c.take(4) // the version, the command, a zero and the kind of address
	if head[0] != socksVersion || head[1] != socksConnect {
		return Host{}, errors.New("only CONNECT is served")
	}
	var name string
	switch head[3] {
	case socksName:
		name = string(c.takeCounted())
	case socksIPv4:
		name = netip.AddrFrom4([4]byte(c.take(4))).String()
	case socksIPv6:
		name = netip.AddrFrom16([16]byte(c.take(16))).String()
	}
	var port [2]byte
	if _, err := io.ReadFull(c.reader, port[:]); err != nil {
		return Host{}, err
	}
	return newHost(name, int(binary.BigEndian.Uint16(port[:])))
}
