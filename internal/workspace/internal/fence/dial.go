package fence

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/belay/belay/internal/environ"
	"github.com/belay/belay/internal/workspace/internal/web"
)

const dialTimeout = 30 * time.Second

// upstream is the user's own proxy settings.
type upstream struct {
	choose  func(*url.URL) (*url.URL, error)
	proxies []Host
}

func newUpstream(env []string) upstream {
	get := func(name string) string {
		return cmp.Or(environ.Get(env, strings.ToLower(name)), environ.Get(env, name))
	}
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	u := upstream{choose: settings.ProxyFunc()}
	settings.NoProxy = ""
	for _, scheme := range []string{"http", "https"} {
		via, _ := settings.ProxyFunc()(&url.URL{Scheme: scheme, Host: "any.invalid"}) // a bad one fails when it is used
		if via == nil {
			continue
		}
		if host, err := newHost(via.Hostname(), proxyPort(via)); err == nil {
			u.proxies = append(u.proxies, host)
		}
	}
	return u
}

func isSOCKS(via *url.URL) bool { return strings.HasPrefix(via.Scheme, "socks") }

func proxyPort(via *url.URL) int {
	port, err := strconv.Atoi(via.Port())
	switch {
	case err == nil:
		return port
	case isSOCKS(via):
		return 1080
	case via.Scheme == "https":
		return 443
	}
	return 80
}

// route is an open way to a host.
type route struct {
	net.Conn
	// proxy is set if the connection ends at the user's proxy, which expects a plain HTTP request for the host.
	proxy *url.URL
}

// dial connects to a host that was admitted. Company proxies tunnel to few ports, so
// with plainHTTP the route may end at the proxy instead.
func (g *Gateway) dial(host Host, permit Permit, plainHTTP bool) (route, error) {
	ctx, cancel := context.WithTimeout(g.ctx, dialTimeout)
	defer cancel()
	opened, err := g.fence.upstream.dial(ctx, host, permit, plainHTTP)
	if err != nil && g.ctx.Err() == nil {
		g.report("%s is allowed, but could not be reached: %v", host, err)
	}
	return opened, err
}

func (u upstream) dial(ctx context.Context, host Host, permit Permit, plainHTTP bool) (route, error) {
	target := &url.URL{Scheme: "https", Host: host.String()}
	if plainHTTP {
		target.Scheme = "http"
	}
	via, err := u.choose(target)
	if err != nil {
		return route{}, errors.New("the proxy variables are malformed") // the error would repeat a password
	}
	if via == nil {
		conn, err := dialDirectly(ctx, host, permit)
		return route{Conn: conn}, err
	}
	if !permit.Private { // the proxy dials, so all that can be checked is what the name means here
		if err := web.RequirePublicName(ctx, host.Name); err != nil {
			return route{}, err
		}
	}
	if isSOCKS(via) {
		conn, err := dialBySOCKS(ctx, via, host)
		return route{Conn: conn}, err
	}
	conn, err := dialProxy(ctx, via)
	if err != nil || plainHTTP {
		return route{Conn: conn, proxy: via}, err
	}
	if err := askForTunnel(ctx, conn, via, host); err != nil {
		_ = conn.Close()
		return route{}, fmt.Errorf("the proxy %s: %w", via.Host, err)
	}
	return route{Conn: conn}, nil
}

// dialDirectly checks each address as it is dialled, so a name cannot change its meaning after the check.
func dialDirectly(ctx context.Context, host Host, permit Permit) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil || permit.Private {
			return err
		}
		return web.RequirePublic(host.Name, target.Addr())
	}}
	return dialer.DialContext(ctx, "tcp", host.String())
}

func dialBySOCKS(ctx context.Context, via *url.URL, host Host) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", host.String())
}

func dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	address := Host{via.Hostname(), proxyPort(via)}.String()
	if via.Scheme == "https" {
		return new(tls.Dialer).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// signIn adds the password in a proxy's URL to a request. The command never sees it.
func signIn(header http.Header, via *url.URL) {
	if via.User != nil {
		password, _ := via.User.Password()
		pair := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		header.Set("Proxy-Authorization", "Basic "+pair)
	}
}

func askForTunnel(ctx context.Context, conn net.Conn, via *url.URL, host Host) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: host.String()},
		Host:   host.String(),
		Header: http.Header{},
	}
	signIn(request.Header, via)
	if err := request.Write(conn); err != nil {
		return err
	}
	// A byte at a time, since a server that speaks first, as ssh does, may be right behind the answer.
	head := bufio.NewReader(byteByByte{io.LimitReader(conn, maxRequestHead)})
	response, err := http.ReadResponse(head, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
