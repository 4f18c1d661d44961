// Package web fetches pages and runs searches for the gate.
package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html/charset"
)

const (
	maxBytes       = 5 << 20
	maxRedirects   = 10
	defaultTimeout = 30 * time.Second
	userAgent      = "Belay (coding agent)"
)

// Options control a fetch.
type Options struct {
	// Check decides the first URL and each redirect, before anything is sent to it.
	// Its error ends the fetch and is returned as it is. Nil allows any public address.
	Check func(*url.URL) (allowPrivate bool, err error)
	// Timeout bounds each request, not the time spent in Check. The default is 30 s.
	Timeout time.Duration
}

// Page is a fetched document.
type Page struct {
	// URL is where the redirects ended.
	URL string
	// Text is Markdown for HTML, and otherwise the document's own text.
	Text string
	// Truncated says that only the first 5 MB were read.
	Truncated bool
}

// Fetch gets a text document over HTTP or HTTPS.
func Fetch(ctx context.Context, address string, opts Options) (Page, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return Page{}, fmt.Errorf("%w; give a URL such as https://go.dev/doc", err)
	}
	for range maxRedirects + 1 {
		if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return Page{}, fmt.Errorf("cannot fetch %q: give a URL that starts with http:// or https://", u.Redacted())
		}
		allowPrivate := false
		if opts.Check != nil {
			allowPrivate, err = opts.Check(u)
			if err != nil {
				return Page{}, err
			}
		}
		header := http.Header{"Accept": {"text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"}}
		res, err := get(ctx, u, header, allowPrivate, opts.Timeout)
		if err != nil {
			return Page{}, err
		}
		location := res.header.Get("Location")
		if res.status/100 != 3 || location == "" {
			return res.page(ctx, u)
		}
		u, err = u.Parse(location)
		if err != nil {
			return Page{}, fmt.Errorf("the server redirected to a malformed URL: %w", err)
		}
	}
	return Page{}, fmt.Errorf("gave up after %d redirects, at %s", maxRedirects, u.Redacted())
}

type response struct {
	status    int
	header    http.Header
	body      []byte
	truncated bool
}

// get makes one request and follows no redirect.
func get(
	ctx context.Context,
	u *url.URL,
	header http.Header,
	allowPrivate bool,
	timeout time.Duration,
) (got response, err error) {
	timeout = cmp.Or(timeout, defaultTimeout)
	slow := fmt.Errorf("%s did not finish answering within %s; try again later", u.Host, timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, slow)
	defer cancel()
	transport, err := transportFor(ctx, u, allowPrivate)
	if err != nil {
		return got, err
	}
	defer transport.CloseIdleConnections()
	header.Set("User-Agent", userAgent)
	res, err := transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: u, Header: header}).WithContext(ctx))
	if err == nil {
		defer res.Body.Close()
		got.status = res.StatusCode
		got.header = res.Header
		got.body, err = io.ReadAll(io.LimitReader(res.Body, maxBytes+1))
	}
	if err != nil {
		return got, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot fetch from %s: %w", u.Host, err))
	}
	got.truncated = len(got.body) > maxBytes
	got.body = got.body[:min(len(got.body), maxBytes)]
	return got, nil
}

func (r response) page(ctx context.Context, u *url.URL) (Page, error) {
	page := Page{URL: u.Redacted(), Truncated: r.truncated}
	if r.status >= http.StatusMultipleChoices {
		return page, fmt.Errorf("%s answered HTTP %d %s", page.URL, r.status, http.StatusText(r.status))
	}
	contentType := cmp.Or(r.header.Get("Content-Type"), http.DetectContentType(r.body))
	kind, params, _ := mime.ParseMediaType(contentType) // a bad parameter still leaves the type
	if !slices.ContainsFunc(
		[]string{"text/", "json", "+xml", "/xml", "javascript", "yaml", "toml"},
		func(s string) bool { return strings.Contains(kind, s) },
	) {
		return page, fmt.Errorf("%s is %q, not text; download it with a shell command instead", page.URL, contentType)
	}
	isHTML, text := strings.Contains(kind, "html"), r.body
	var err error
	if isHTML || params["charset"] != "" { // other text is UTF-8 unless it says otherwise
		encoding, _, _ := charset.DetermineEncoding(r.body, contentType)
		text, err = encoding.NewDecoder().Bytes(r.body)
	}
	if err == nil && isHTML {
		text, err = markdown(ctx, text, u)
	}
	if err != nil {
		return page, fmt.Errorf("cannot read %s: %w; download it with a shell command instead", page.URL, err)
	}
	page.Text = string(text)
	return page, nil
}
