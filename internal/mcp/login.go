package mcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	signInTimeout = 5 * time.Minute
	// maxSignIns keeps a server that is never satisfied from opening tabs without end.
	maxSignIns = 3
)

// login is one session's auth.OAuthHandler.
type login struct {
	conn   *conn
	client *http.Client
	tokens atomic.Pointer[savedTokens]
	waiter atomic.Pointer[waiter]

	mu       sync.Mutex // held through a sign-in
	flow     *auth.AuthorizationCodeHandler
	callback *http.Server
	signIns  int
	refusal  error
}

// waiter is a sign-in that waits for the browser to come back.
type waiter struct {
	state  string
	answer chan url.Values
}

func newLogin(c *conn, client *http.Client) *login {
	l := &login{conn: c, client: client}
	if c.server.OAuth {
		l.tokens.Store(loadTokens(tokenFile(c), client))
	}
	return l
}

func (l *login) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callback != nil {
		_ = l.callback.Close() // nothing is waiting for it
	}
}

// TokenSource gives no source when the token cannot be renewed, so that the server's
// refusal starts a new sign-in.
func (l *login) TokenSource(context.Context) (source oauth2.TokenSource, _ error) {
	if tokens := l.tokens.Load(); tokens != nil {
		if token, err := tokens.Token(); err == nil {
			source = oauth2.StaticTokenSource(token)
		}
	}
	return source, nil
}

// Authorize signs in after the server has refused a request.
func (l *login) Authorize(ctx context.Context, req *http.Request, res *http.Response) error {
	defer res.Body.Close()
	before := l.tokens.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.tokens.Load() != before: // another request signed in meanwhile
		return nil
	case !l.conn.server.OAuth:
		return fmt.Errorf("it answered %s; check its headers, or set oauth = true", res.Status)
	case l.conn.opts.OpenURL == nil:
		return errors.New("it needs a sign-in; run belay interactively once")
	case l.refusal != nil:
		return l.refusal
	case l.signIns == maxSignIns:
		return fmt.Errorf("it still answers %s after %d sign-ins; check the account's access", res.Status, maxSignIns)
	case l.flow == nil:
		if err := l.prepare(); err != nil {
			return err
		}
	}
	return l.flow.Authorize(ctx, req, res)
}

func (l *login) prepare() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	l.callback = &http.Server{Handler: http.HandlerFunc(l.receive), ReadHeaderTimeout: connectTimeout}
	go func(server *http.Server) { _ = server.Serve(listener) }(l.callback) // it ends at close
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL:              "http://" + listener.Addr().String() + "/callback",
		AuthorizationCodeFetcher: l.fetchCode,
		Client:                   l.client,
		RequestRefreshToken:      true,
		AcceptUnadvertisedIss:    true,
		NewTokenSource: func(_ context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			tokens := &savedTokens{file: tokenFile(l.conn), client: l.client, grant: grant{config, token}}
			l.tokens.Store(tokens)
			return tokens, tokens.save()
		},
	}
	if server := l.conn.server; server.ClientID != "" {
		config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: server.ClientID}
		if server.ClientSecret != "" {
			config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: server.ClientSecret}
		}
	} else {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{
				ClientName: "Belay", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
				GrantTypes: []string{"authorization_code", "refresh_token"},
			},
		}
	}
	l.flow, err = auth.NewAuthorizationCodeHandler(config)
	return err
}

func (l *login) fetchCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(args.URL)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return nil, fmt.Errorf("its sign-in page %q is not a web address", args.URL)
	}
	l.signIns++
	w := &waiter{state: page.Query().Get("state"), answer: make(chan url.Values, 1)}
	l.waiter.Store(w)
	defer l.waiter.Store(nil)
	if err := l.conn.opts.OpenURL(l.conn.name, page.String()); err != nil {
		return nil, err
	}
	select {
	case answer := <-w.answer:
		if answer.Get("code") != "" {
			return &auth.AuthorizationResult{
				Code:  answer.Get("code"),
				State: answer.Get("state"),
				Iss:   answer.Get("iss"),
			}, nil
		}
		l.refusal = fmt.Errorf("the sign-in was refused: %q", answer.Get("error"))
	case <-time.After(signInTimeout):
		l.refusal = fmt.Errorf("nobody signed in within %s", signInTimeout)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.conn.life.Done():
		return nil, context.Canceled
	}
	return nil, l.refusal
}

// receive takes the browser's return. Any page can reach this port, so only the state counts.
func (l *login) receive(w http.ResponseWriter, r *http.Request) {
	waiting := l.waiter.Load()
	if waiting == nil || r.URL.Query().Get("state") != waiting.state || !l.waiter.CompareAndSwap(waiting, nil) {
		http.Error(w, "Belay is not waiting for this sign-in.", http.StatusBadRequest)
		return
	}
	const page = "Belay has the answer. You can close this tab.\n"
	w.Header().Set("Content-Length", fmt.Sprint(len(page)))
	fmt.Fprint(w, page)
	_ = http.NewResponseController(w).Flush() // before the session, which may fail at once, closes the server
	waiting.answer <- r.URL.Query()
}
