package acp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// Path is where the WebSocket is served.
	Path = "/acp"

	maxMessage = 8 << 20
	// clientTimeout is how long a client may take over its handshake, a message of ours, or a ping.
	clientTimeout = 30 * time.Second

	// A browser cannot set a header, so it offers the subprotocols "acp" and "bearer.TOKEN".
	subprotocol      = "acp"
	tokenSubprotocol = "bearer."
)

// Server serves a Host on WebSockets.
type Server struct {
	Host  *Host
	Token string
	// Origins are the web pages that may connect, each as scheme://host[:port].
	Origins        []string
	MaxConnections int

	mu      sync.Mutex
	open    int
	closing bool
	clients sync.WaitGroup
}

// Serve takes connections until ctx ends, and returns when their sessions are closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handle(ctx, w, r) }),
		ReadHeaderTimeout: clientTimeout,
		ReadTimeout:       clientTimeout,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(s.Host.Log.Handler(), slog.LevelWarn),
	}
	server.SetKeepAlivesEnabled(false)
	context.AfterFunc(ctx, func() { server.Close() })
	err := server.Serve(listener)
	cancel()
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.clients.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) handle(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.trustsOrigin(r):
		http.Error(w, "this Origin may not connect; name it with --allow-origin", http.StatusForbidden)
	case !s.hasToken(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send the server's token as Authorization: Bearer TOKEN", http.StatusUnauthorized)
	case r.URL.Path != Path:
		http.Error(w, "connect to "+Path, http.StatusNotFound)
	case !s.takeSlot():
		const full = "%d connections are open, which is the limit; close one, or raise --max-connections"
		http.Error(w, fmt.Sprintf(full, s.MaxConnections), http.StatusServiceUnavailable)
	default:
		defer s.releaseSlot()
		// The library's own Origin check, which trusts the Host header, is replaced by the one above.
		options := &websocket.AcceptOptions{Subprotocols: []string{subprotocol}, InsecureSkipVerify: true}
		socket, err := websocket.Accept(w, r, options)
		if err == nil { // else Accept has answered
			s.speak(ctx, socket)
		}
	}
}

// trustsOrigin takes a client that is no web page, a listed page, and the socket's own address, which some
// libraries send.
func (s *Server) trustsOrigin(r *http.Request) bool {
	own := fmt.Sprint("http://", r.Context().Value(http.LocalAddrContextKey))
	return !slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool {
		return origin != own && !slices.Contains(s.Origins, strings.ToLower(origin))
	})
}

func (s *Server) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
		for protocol := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
			if offered, ok := strings.CutPrefix(strings.TrimSpace(protocol), tokenSubprotocol); ok {
				token = offered
			}
		}
	}
	// Hashes are of one length, so the time taken does not tell the token's either.
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	wanted := sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && s.Token != ""
}

func (s *Server) takeSlot() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || s.open >= s.MaxConnections {
		return false
	}
	s.open++
	s.clients.Add(1)
	return true
}

func (s *Server) releaseSlot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
	s.clients.Done()
}

func (s *Server) speak(ctx context.Context, conn *websocket.Conn) {
	conn.SetReadLimit(maxMessage)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	socket := &socket{conn: conn}
	go socket.watch(ctx)
	if err := s.Host.Speak(ctx, socket, socket); err != nil {
		s.Host.Log.Error("a connection ended badly", "err", err)
	}
	_ = conn.Close(websocket.StatusGoingAway, "") // it may be closed already
}

// socket makes lines of a WebSocket's messages, and messages of lines.
type socket struct {
	conn *websocket.Conn
	line bytes.Buffer
}

func (s *socket) Read(p []byte) (int, error) {
	for s.line.Len() == 0 {
		kind, message, err := s.conn.Read(context.Background())
		if err != nil {
			return 0, err
		}
		if kind != websocket.MessageText {
			continue // the protocol has no use for binary frames
		}
		s.line.Reset()
		if json.Compact(&s.line, message) != nil {
			_ = s.conn.Close(websocket.StatusInvalidFramePayloadData, "send one JSON-RPC message in each text frame")
			return 0, io.EOF
		}
		s.line.WriteByte('\n')
	}
	return s.line.Read(p)
}

// Write closes the connection if the client does not take the message in time.
func (s *socket) Write(line []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), clientTimeout)
	defer cancel()
	if err := s.conn.Write(ctx, websocket.MessageText, bytes.TrimSuffix(line, []byte("\n"))); err != nil {
		return 0, err
	}
	return len(line), nil
}

// watch closes a connection whose client has vanished without a word.
func (s *socket) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(clientTimeout):
		}
		ping, cancel := context.WithTimeout(context.Background(), clientTimeout)
		err := s.conn.Ping(ping)
		cancel()
		if err != nil {
			_ = s.conn.CloseNow() // the reader reports the end
			return
		}
	}
}
