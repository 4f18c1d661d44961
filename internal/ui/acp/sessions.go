package acp

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/setup/endpoint"
	"github.com/belay/belay/internal/ui/controls"
	"github.com/belay/belay/session"
)

const sessionsPerPage = 50

var errGone = refusal(codeFailed, "the connection has ended")

// hold keeps the connection's end waiting until busy.Done.
func (c *connection) hold() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.threads != nil {
		c.busy.Add(1)
	}
	return c.threads != nil
}

func (c *connection) open(s setup) (*thread, error) {
	options, err := c.host.options(s)
	if err != nil {
		return nil, err
	}
	if !c.hold() {
		return nil, errGone
	}
	defer c.busy.Done()
	if err := c.drop(s.id); err != nil {
		return nil, err
	}
	if c.host.sessions.Add(1) > int64(c.host.MaxSessions) {
		c.host.sessions.Add(-1)
		return nil, refusal(codeFailed, "%d sessions are open, which is the limit; close one, or raise --max-sessions", c.host.MaxSessions)
	}
	t, err := newThread(c, options)
	if err != nil {
		c.host.sessions.Add(-1)
		if errors.Is(err, endpoint.ErrNoKey) {
			return nil, refusal(codeFailed, "%v\nAn editor may not pass your shell's variables on: put the key under \"env\" in its settings for Belay, and flags after \"acp\" in \"args\".", err)
		}
		return nil, refusal(codeFailed, "%v", err)
	}
	c.mu.Lock()
	gone := c.threads == nil
	if !gone {
		c.threads[t.id] = t
	}
	c.mu.Unlock()
	if gone {
		return nil, errors.Join(errGone, t.close())
	}
	return t, nil
}

// drop closes a session, if this connection has it open.
func (c *connection) drop(id wire.SessionId) error {
	c.mu.Lock()
	t := c.threads[id]
	delete(c.threads, id)
	c.mu.Unlock()
	if t == nil {
		return nil
	}
	return t.failure(t.close())
}

func (c *connection) thread(id wire.SessionId) (*thread, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.threads[id]; t != nil {
		return t, nil
	}
	return nil, refusal(codeNotFound, "session %q is not open on this connection; send session/new or session/load first", id)
}

// NewSession opens a session, which reaches the disk with its first prompt.
func (c *connection) NewSession(_ context.Context, r wire.NewSessionRequest) (wire.NewSessionResponse, error) {
	t, err := c.open(setup{"", r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.NewSessionResponse{}, err
	}
	c.out.afterMention(string(t.id), t.offerCommands)
	return wire.NewSessionResponse{SessionId: t.id, Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

// LoadSession takes a stored session over, and tells its story before it answers.
func (c *connection) LoadSession(_ context.Context, r wire.LoadSessionRequest) (wire.LoadSessionResponse, error) {
	t, err := c.reopen(setup{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.LoadSessionResponse{}, err
	}
	if err := t.replay(); err != nil {
		return wire.LoadSessionResponse{}, t.failure(errors.Join(err, c.drop(t.id)))
	}
	return wire.LoadSessionResponse{Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

// ResumeSession is LoadSession for a client that already has the story.
func (c *connection) ResumeSession(_ context.Context, r wire.ResumeSessionRequest) (wire.ResumeSessionResponse, error) {
	t, err := c.reopen(setup{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.ResumeSessionResponse{}, err
	}
	return wire.ResumeSessionResponse{Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

func (c *connection) reopen(s setup) (*thread, error) {
	if s.id == "" {
		return nil, refusal(codeInvalid, "the request names no session")
	}
	t, err := c.open(s)
	if err == nil {
		t.offerCommands()
	}
	return t, err
}

// CloseSession cancels a session's turn and gives up its log.
func (c *connection) CloseSession(_ context.Context, r wire.CloseSessionRequest) (wire.CloseSessionResponse, error) {
	if _, err := c.thread(r.SessionId); err != nil || !c.hold() {
		return wire.CloseSessionResponse{}, err
	}
	defer c.busy.Done()
	return wire.CloseSessionResponse{}, c.drop(r.SessionId)
}

// ListSessions names the stored sessions within the root, newest first.
func (c *connection) ListSessions(_ context.Context, r wire.ListSessionsRequest) (page wire.ListSessionsResponse, err error) {
	dir, from := "", 0
	if r.Cwd != nil {
		if dir, err = c.host.confine(*r.Cwd); err != nil {
			return page, err
		}
	}
	if r.Cursor != nil {
		if from, err = strconv.Atoi(*r.Cursor); err != nil || from < 0 {
			return page, refusal(codeInvalid, "%q is not a cursor that session/list gave", *r.Cursor)
		}
	}
	all, err := c.host.Home.List(dir)
	if err != nil {
		return page, refusal(codeFailed, "%v", err)
	}
	options := c.host.Options
	options.Home, options.Dir = c.host.Home.Dir, cmp.Or(dir, c.host.Root)
	redact := controls.Redactor(options)
	page.Sessions = []wire.SessionInfo{}
	for i := from; i < len(all); i++ {
		if header, err := session.ReadHeader(all[i].Path); err != nil || header.Exec || !c.host.Holds(header.Dir) {
			continue
		}
		if len(page.Sessions) == sessionsPerPage {
			page.NextCursor = new(strconv.Itoa(i))
			break
		}
		summaries, _ := c.host.Home.Summarise(all[i], false) // `belay sessions` names the logs that cannot be read
		for _, s := range summaries {
			page.Sessions = append(page.Sessions, wire.SessionInfo{
				SessionId: wire.SessionId(s.ID), Cwd: s.Dir, Title: new(plain.Line(redact(s.Prompt), 100)), UpdatedAt: new(s.Updated.UTC().Format(time.RFC3339)),
			})
		}
	}
	return page, nil
}
