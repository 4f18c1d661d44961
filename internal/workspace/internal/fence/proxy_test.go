package fence

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// openProxy returns the address of a gateway's proxy, and the hosts that it is asked for.
func openProxy(t *testing.T, allowed bool, environ ...string) (address string, asked <-chan Host) {
	t.Helper()
	hosts := make(chan Host, 10)
	fence := New(Config{Environ: environ})
	gateway := fence.Open(Rules{Admit: func(_ context.Context, host Host) Permit {
		hosts <- host
		return Permit{Allowed: allowed, Private: true}
	}})
	t.Cleanup(func() {
		gateway.Close()
		fence.Wait()
	})
	listening, err := gateway.Listen()
	if err != nil {
		t.Fatal(err)
	}
	return listening.String(), hosts
}

// get returns the body, or else the error's text.
func get(t *testing.T, transport *http.Transport, via *url.URL, target string) string {
	t.Helper()
	transport = transport.Clone()
	transport.Proxy = http.ProxyURL(via)
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestTheProxyCarriesOnlyWhatIsAllowed(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	trusting := server.Client().Transport.(*http.Transport)
	want := Host{Loopback, server.Listener.Addr().(*net.TCPAddr).Port}
	for _, scheme := range []string{"http", "socks5"} {
		for _, allowed := range []bool{true, false} {
			address, asked := openProxy(t, allowed)
			got := get(t, trusting, &url.URL{Scheme: scheme, Host: address}, server.URL)
			if (got == "hello") != allowed {
				t.Errorf("%s, allowed %v: got %q", scheme, allowed, got)
			}
			if host := <-asked; host != want {
				t.Errorf("%s: the rules were asked for %v", scheme, host)
			}
		}
	}
}

func TestTheUsersProxyIsGivenTheNameUnresolved(t *testing.T) {
	for _, scheme := range []string{"http", "socks5", "socks5h"} {
		company, reached := openProxy(t, false)
		address, _ := openProxy(t, true, "ALL_PROXY="+scheme+"://"+company)
		got := get(t, &http.Transport{}, &url.URL{Scheme: "socks5", Host: address}, "https://registry.test/")
		if len(reached) != 1 || <-reached != (Host{"registry.test", 443}) || !strings.Contains(got, "unreachable") {
			t.Errorf("%s: got %q", scheme, got)
		}
	}
}

func TestAMalformedProxyRequestReachesNoRule(t *testing.T) {
	const greeting = "\x05\x01\x00"
	address, asked := openProxy(t, true)
	for name, request := range map[string]string{
		"nothing":                "",
		"no known method":        "\x05\x01\x02",
		"cut short":              greeting + "\x05\x01\x00\x03\x20ab",
		"a bind":                 greeting + "\x05\x02\x00\x03\x06a.test\x00\x50",
		"an unknown address":     greeting + "\x05\x01\x00\x09\x00\x50",
		"a pattern for a name":   greeting + "\x05\x01\x00\x03\x06*.test\x00\x50",
		"port zero":              greeting + "\x05\x01\x00\x03\x06a.test\x00\x00",
		"not HTTP":               "hello\r\n\r\n",
		"no host":                "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"a port that is too big": "CONNECT a.test:99999 HTTP/1.1\r\n\r\n",
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request)
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn) // until the proxy hangs up
		_ = conn.Close()
		if len(asked) > 0 {
			t.Errorf("%s: the rules were asked for %v", name, <-asked)
		}
	}
}
