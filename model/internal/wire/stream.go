package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/belay/belay/model"
)

const (
	// MaxStream bounds a reply on the wire. 128,000 tokens, one to an event, take about 40 MB.
	MaxStream = 128 << 20
	// maxErrorBody bounds what is read of a refusal.
	maxErrorBody = 16 << 10
	// drainWait bounds the wait for a finished stream's last bytes, which frees its connection for reuse.
	drainWait = 50 * time.Millisecond
	// staleWithin is how soon a connection must fail to count as closed beforehand.
	staleWithin = 2 * time.Second
)

// Client returns the HTTP client of all adapters. It follows no redirect, so a key goes
// only where the user sent it.
var Client = sync.OnceValue(func() *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 20 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     90 * time.Second,
			WriteBufferSize:     32 << 10,
		},
	}
})

// CheckStatus is middleware that turns any answer but a success into a *model.Error.
func CheckStatus(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	res, err := next(req)
	if err != nil || res.StatusCode < 300 {
		return res, err
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status alone will do
	if res.StatusCode < 400 {
		return nil, &model.Error{Kind: model.NotFound, Status: res.StatusCode,
			Message: "a redirect to " + res.Header.Get("Location") + ", which is not followed"}
	}
	failure := Classify(res.StatusCode, body)
	failure.RetryAfter = retryAfter(res.Header)
	return nil, failure
}

// CheckEndpoint refuses an endpoint that no request could be sent to.
func CheckEndpoint(e model.Endpoint) error {
	if u, err := url.Parse(e.BaseURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%s needs a base URL that starts with http:// or https://, not %q", e.Provider, e.BaseURL)
	}
	if strings.ContainsFunc(e.APIKey, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the key for %s holds a line break or another character that no key has: copy it again", e.Provider)
	}
	return nil
}

// Exchange is one request and its streamed answer.
type Exchange struct {
	Endpoint model.Endpoint
	Request  model.Request
	// Send makes the request, through CheckStatus.
	Send func(context.Context) (*http.Response, error)
	// Handle adds one event's data to the draft.
	Handle func(d *Draft, data []byte) error
}

// Run does what model.Provider's Stream promises.
func (x Exchange) Run(ctx context.Context, onDelta func(model.Delta)) (model.Reply, error) {
	if onDelta == nil {
		onDelta = func(model.Delta) {}
	}
	draft := &Draft{onDelta: onDelta}
	failure := x.read(ctx, draft)
	if failure == nil {
		return draft.reply(x.Request.Origin), nil
	}
	draft.Stop = ""
	if ctx.Err() != nil {
		return draft.reply(x.Request.Origin), ctx.Err()
	}
	return draft.reply(x.Request.Origin), explain(*failure, x.Endpoint, x.Request.Model)
}

func (x Exchange) read(ctx context.Context, draft *Draft) *model.Error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	res, err := x.send(ctx)
	if err != nil {
		return failureOf(err, model.Connection)
	}
	body := res.Body
	defer body.Close()
	watch := &watcher{ReadCloser: body, onDelta: draft.onDelta}
	events := ssestream.NewDecoder(&http.Response{Body: watch})
	for !draft.Closed && events.Next() {
		if data := bytes.TrimSpace(events.Event().Data); len(data) > 0 {
			if err := x.Handle(draft, data); err != nil {
				return failureOf(err, model.Dropped)
			}
		}
	}
	switch {
	case draft.Closed:
		defer time.AfterFunc(drainWait, cancel).Stop()
		_, _ = io.Copy(io.Discard, body) // at worst the connection is not reused
		return nil
	case watch.total > MaxStream || errors.Is(events.Err(), bufio.ErrTooLong):
		return &model.Error{Kind: model.Invalid, Message: "a reply over the limit of 128 MB, or 32 MB an event"}
	case draft.Stop != "":
		return nil
	case events.Err() != nil:
		return failureOf(events.Err(), model.Dropped)
	}
	return unfinished(bytes.TrimSpace(watch.head))
}

// send moves to another connection when a kept one turns out to have been closed, which
// shows at once and before any answer. Each such failure uses up one kept connection.
func (x Exchange) send(ctx context.Context) (*http.Response, error) {
	for {
		var stale atomic.Bool
		began := time.Now()
		res, err := x.Send(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn:              func(conn httptrace.GotConnInfo) { stale.Store(conn.Reused && !multiplexed(conn.Conn)) },
			GotFirstResponseByte: func() { stale.Store(false) },
		}))
		if err == nil || !stale.Load() || ctx.Err() != nil || time.Since(began) > staleWithin {
			return res, err
		}
	}
}

// multiplexed reports whether conn speaks HTTP/2, which announces its closing and outlives a failed request.
func multiplexed(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// unfinished explains a body that ended without a terminal event, given how it began.
func unfinished(head []byte) *model.Error {
	switch {
	case bytes.HasPrefix(head, []byte("{")) && bytes.Contains(head, []byte(`"error"`)):
		return Classify(0, head)
	case bytes.HasPrefix(head, []byte("{")), bytes.HasPrefix(head, []byte("<")):
		return &model.Error{Kind: model.NotFound, Message: "something other than an event stream: " + string(head)}
	}
	return &model.Error{Kind: model.Dropped, Message: "the stream ended before the reply did"}
}

func failureOf(err error, kind model.ErrorKind) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		kind = model.Invalid // waiting will not mend it
	}
	return &model.Error{Kind: kind, Message: err.Error()}
}

// watcher reports signs of life, keeps the body's first bytes and ends it at MaxStream.
type watcher struct {
	io.ReadCloser
	onDelta func(model.Delta)
	head    []byte
	total   int
}

func (w *watcher) Read(p []byte) (int, error) {
	if w.total > MaxStream {
		return 0, io.EOF
	}
	n, err := w.ReadCloser.Read(p)
	if n > 0 {
		w.head = append(w.head, p[:min(n, 1024-len(w.head))]...)
		w.total += n
		w.onDelta(model.Delta{})
	}
	return n, err
}
