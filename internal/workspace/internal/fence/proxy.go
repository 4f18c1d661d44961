package fence

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	maxRequestHead = 64 << 10
	// requestTimeout is for saying where a connection is to go.
	requestTimeout = 30 * time.Second
)

// Listen opens the proxy on a loopback port, until the gateway is closed. It has no
// password, since Java and BSD's nc cannot send one.
func (g *Gateway) Listen() (Host, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return Host{}, fmt.Errorf("opening the fence's proxy: %w", err)
	}
	context.AfterFunc(g.ctx, func() { _ = listener.Close() })
	g.fence.serving.Go(func() {
		for g.ctx.Err() == nil {
			conn, err := listener.Accept()
			switch {
			case err != nil: // closed, or out of descriptors for now
				time.Sleep(time.Millisecond)
			case !g.enter():
				reset(conn)
			default:
				go func() {
					defer g.leave()
					g.serveProxy(conn)
				}()
			}
		}
	})
	return Host{"127.0.0.1", listener.Addr().(*net.TCPAddr).Port}, nil
}

// client is a command's connection, while its request is read.
type client struct {
	net.Conn
	reader    *bufio.Reader
	limit     *io.LimitedReader
	unguarded func() bool
}

// newClient bounds the size of what is read, and the time for it, until requestRead.
func (g *Gateway) newClient(conn net.Conn) *client {
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout)) // a closed connection fails at its next read
	limit := &io.LimitedReader{R: conn, N: maxRequestHead}
	unguarded := context.AfterFunc(g.ctx, func() { _ = conn.Close() })
	return &client{Conn: conn, reader: bufio.NewReader(limit), limit: limit, unguarded: unguarded}
}

func (c *client) requestRead() {
	c.unguarded()
	c.limit.N = math.MaxInt64
	_ = c.SetReadDeadline(time.Time{})
}

// early returns what the command sent behind its request.
func (c *client) early() []byte {
	data, _ := c.reader.Peek(c.reader.Buffered())
	return data
}

func (c *client) answer(status int, text string) {
	const format = "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n"
	fmt.Fprintf(c.Conn, format, status, http.StatusText(status), len(text)+1, text)
}

// serveProxy serves one connection in HTTP or SOCKS5, and closes it.
func (g *Gateway) serveProxy(conn net.Conn) {
	defer conn.Close()
	c := g.newClient(conn)
	defer c.unguarded()
	first, err := c.reader.Peek(1)
	switch {
	case err != nil:
	case first[0] == socksVersion:
		g.serveSOCKS(c)
	default:
		g.serveHTTP(c)
	}
}

func (g *Gateway) serveHTTP(c *client) {
	request, err := http.ReadRequest(c.reader)
	if err != nil {
		c.answer(http.StatusBadRequest, "Belay's fence cannot read this request.")
		return
	}
	c.requestRead()
	host, err := requestedHost(request)
	if err != nil {
		c.answer(http.StatusBadRequest, "Belay's fence cannot serve this request: "+err.Error()+".")
		return
	}
	permit, err := g.admit(host)
	if err != nil {
		c.answer(http.StatusForbidden, fmt.Sprintf("Belay's fence does not allow %s.", host))
		return
	}
	tunnels := request.Method == http.MethodConnect
	opened, err := g.dial(host, permit, !tunnels)
	switch {
	case err != nil:
		c.answer(http.StatusBadGateway, fmt.Sprintf("Belay's fence could not reach %s.", host))
	case tunnels:
		fmt.Fprint(c.Conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		g.tunnel(c.Conn, opened.Conn, c.early())
	default:
		g.forward(c, request, host, opened)
	}
}

func requestedHost(request *http.Request) (Host, error) {
	if request.Method != http.MethodConnect && request.URL.Scheme != "http" {
		return Host{}, errors.New("a proxy takes CONNECT, or a whole http:// URL")
	}
	port, _ := strconv.Atoi(cmp.Or(request.URL.Port(), "80")) // newHost refuses what is out of range
	return newHost(request.URL.Hostname(), port)
}

// forward sends one plain HTTP request on. The next could be for another host, so it needs a new connection.
func (g *Gateway) forward(c *client, request *http.Request, host Host, opened route) {
	// The user's proxy goes by these, so they must name the host that was admitted.
	request.URL.Scheme = "http"
	request.URL.Opaque = ""
	request.URL.Host = host.String()
	request.Host = host.String()
	if host.Port == 80 && isHostName(host.Name) {
		request.Host = host.Name
	}
	request.Close = true
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization"} {
		request.Header.Del(name)
	}
	request.Header.Set("User-Agent", request.UserAgent()) // an empty one keeps Go from adding its own
	write := request.Write
	if opened.proxy != nil {
		signIn(request.Header, opened.proxy)
		write = request.WriteProxy
	}
	g.relay(c.Conn, opened.Conn, func() error {
		err := write(opened.Conn)
		if err != nil {
			closeWrite(opened.Conn)
			return err
		}
		// The command's hanging up is what ends a response that has no end.
		_, err = io.Copy(io.Discard, c.reader)
		_ = opened.SetReadDeadline(time.Now().Add(drainTime))
		return err
	})
}

// forwardPlain serves a command that speaks plain HTTP to a host, where the route ends at the user's proxy.
func (g *Gateway) forwardPlain(conn net.Conn, host Host, opened route) {
	defer opened.Close()
	c := g.newClient(conn)
	request, err := http.ReadRequest(c.reader)
	c.requestRead()
	if err != nil || request.Method == http.MethodConnect {
		c.answer(http.StatusBadRequest, "Behind a proxy, Belay's fence carries only HTTP to port 80.")
		return
	}
	g.forward(c, request, host, opened)
}
