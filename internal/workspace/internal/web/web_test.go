package web

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"
)

var local = Options{Check: func(*url.URL) (bool, error) { return true, nil }}

func serve(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func document(t *testing.T, contentType, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	})
}

func TestOnlyOpenInternetAddressesArePublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 224.0.0.1 " +
			"255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 ff02::1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::",
	} {
		for text := range strings.FieldsSeq(list) {
			if isPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("%s: want public = %t", text, want)
			}
		}
	}
}

func TestEachRedirectIsDecidedAnew(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the target was reached") })
	start := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target, http.StatusFound) })
	_, err := Fetch(t.Context(), start, Options{Check: func(u *url.URL) (bool, error) { return u.String() == start, nil }})
	if !strings.Contains(fmt.Sprint(err), "allow WebFetch(domain:127.0.0.1)") {
		t.Errorf("got %v", err)
	}
	denied := errors.New("denied")
	_, err = Fetch(t.Context(), start, Options{Check: func(u *url.URL) (bool, error) {
		return true, map[string]error{target: denied}[u.String()]
	}})
	if !errors.Is(err, denied) {
		t.Errorf("got %v", err)
	}
	if _, err := Fetch(t.Context(), target, Options{}); err == nil {
		t.Error("loopback was allowed by default")
	}
}

func TestPagesBecomeText(t *testing.T) {
	for _, c := range [][3]string{
		{"text/html", `<script>no()</script><h1>Title</h1><a href="/x">link</a>`, "# Title\n\n[link](BASE/x)"},
		{"text/html; charset=iso-8859-1", "caf\xe9", "café"},
		{"text/html", "<meta charset=shift_jis>\x93\xfa", "日"},
		{"application/json", strings.Repeat(" ", 2000) + `"é"`, strings.Repeat(" ", 2000) + `"é"`},
		{"text/plain", "<b>", "<b>"},
		{"text/html", "<table><tr><th colspan=999 rowspan=999>a_b*<th>c<tr><td>d<td><code>e</code></table>", "| a_b* | c |\n| d | `e` |"},
		{"text/html", strings.Repeat("<blockquote>", 99) + "deep", strings.Repeat("> ", maxIndents) + "deep"},
		{"text/plain", "", ""},
	} {
		address := document(t, c[0], c[1])
		if page, err := Fetch(t.Context(), address, local); err != nil || page.Text != strings.ReplaceAll(c[2], "BASE", address) {
			t.Errorf("%s: got %q, %v", c[0], page.Text, err)
		}
	}
}

func TestAFetchThatCannotSucceedSaysWhy(t *testing.T) {
	for address, want := range map[string]string{
		"go.dev":                         "starts with http://",
		document(t, "image/png", "\x89"): "not text",
		serve(t, http.NotFound):          "HTTP 404",
		serve(t, http.RedirectHandler("/", http.StatusFound).ServeHTTP):               "redirects",
		serve(t, http.RedirectHandler("file:///nothing", http.StatusFound).ServeHTTP): "starts with http://",
	} {
		if _, err := Fetch(t.Context(), address, local); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if _, err := Fetch(t.Context(), silent, Options{Check: local.Check, Timeout: 20 * time.Millisecond}); !strings.Contains(fmt.Sprint(err), "within 20ms") {
		t.Errorf("got %v", err)
	}
}

func TestAnEndlessPageIsCutAfterDecompression(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "gzip")
		for zip, chunk := gzip.NewWriter(w), []byte(strings.Repeat("a", 1<<20)); ; {
			if _, err := zip.Write(chunk); errors.Join(err, zip.Flush()) != nil {
				return
			}
		}
	})
	if page, err := Fetch(t.Context(), address, local); err != nil || !page.Truncated || len(page.Text) != maxBytes {
		t.Errorf("got %d bytes, %v", len(page.Text), err)
	}
}

func TestSearchSpeaksBraveAndSearXNG(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch token := r.Header.Get("X-Subscription-Token"); {
		case r.FormValue("q") == "a&b" && token == "k":
			fmt.Fprint(w, `{"web":{"results":[{"title":"T","url":"https://x.example","description":"A &amp;\nB"}]}}`)
		case r.FormValue("q") == "a&b" && token == "" && r.URL.Path == "/search" && r.FormValue("format") == "json":
			fmt.Fprint(w, `{"results":[{"title":"T","url":"https://x.example","content":"A & B"}]}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, config := range []SearchConfig{{"brave", address, "k"}, {"searxng", address + "/", "k"}, {"", address + "/search", ""}} {
		if got, err := Search(t.Context(), config, "a&b"); got != "1. T\n   https://x.example\n   A & B\n" {
			t.Errorf("%v: got %q, %v", config, got, err)
		}
	}
	for config, want := range map[SearchConfig]string{{"brave", address, "bad"}: "HTTP 403", {}: "not set up", {Provider: "bing"}: "brave or searxng"} {
		if _, err := Search(t.Context(), config, "a&b"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v", config, err)
		}
	}
}
