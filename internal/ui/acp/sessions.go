package acp

import (
	"context"
	"errors"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/setup/endpoint"
	"github.com/belay/belay/internal/ui/commands"
)

var errGone = refusal(codeFailed, "the connection has ended")

// delayEnd keeps the connection's end waiting until busy.Done. It reports false if that has already come.
func (c *connection) delayEnd() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.threads != nil {
		c.busy.Add(1)
	}
	return c.threads != nil
}

func (c *connection) open(s sessionRequest) (*thread, error) {
	launch, err := c.host.options(s)
	if err != nil {
		return nil, err
	}
	var options belay.Options
	inherited := false
	if s.id == "" {
		options, inherited, err = c.inheritControls(launch)
	} else {
		options, err = c.host.optionsToResume(launch)
	}
	if err != nil {
		return nil, err
	}
	if !c.delayEnd() {
		return nil, errGone
	}
	defer c.busy.Done()
	if err := c.closeThread(s.id); err != nil {
		return nil, err
	}
	if c.host.sessions.Add(1) > int64(c.host.MaxSessions) {
		c.host.sessions.Add(-1)
		return nil, refusal(codeFailed,
			"%d sessions are open, which is the limit; close one, or raise --max-sessions", c.host.MaxSessions)
	}
	t, err := newThread(c, launch, options)
	if err != nil {
		c.host.sessions.Add(-1)
		if errors.Is(err, endpoint.ErrNoKey) {
			return nil, refusal(codeFailed, "%v\nAn editor may not pass your shell's variables on: "+
				"put the key under \"env\" in its settings for Belay, and flags after \"acp\" in \"args\".", err)
		}
		return nil, refusal(codeFailed, "%v", err)
	}
	t.inherited = inherited
	c.noteUse(t)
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

// noteUse remembers the controls of the session that was used last in its directory.
func (c *connection) noteUse(t *thread) {
	status := t.Agent.Status()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastUsed[t.dir] = status
}

// inheritControls does for a new thread what /clear does in the terminal, except that it only ever tightens.
func (c *connection) inheritControls(launch belay.Options) (options belay.Options, inherited bool, err error) {
	c.mu.Lock()
	before, exists := c.lastUsed[launch.Dir]
	c.mu.Unlock()
	if !exists {
		return launch, false, nil
	}
	if options, inherited, err = commands.Inherit(launch, before); err != nil {
		return options, false, refusal(codeFailed, "%v", err)
	}
	return options, inherited, nil
}

// closeThread closes a session, if this connection has it open.
func (c *connection) closeThread(id wire.SessionId) error {
	c.mu.Lock()
	t := c.threads[id]
	delete(c.threads, id)
	c.mu.Unlock()
	if t == nil {
		return nil
	}
	return t.asRefusal(t.close())
}

func (c *connection) thread(id wire.SessionId) (*thread, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.threads[id]; t != nil {
		return t, nil
	}
	return nil, refusal(codeNotFound,
		"session %q is not open on this connection; send session/new or session/load first", id)
}

// NewSession opens a session, which reaches the disk with its first prompt.
func (c *connection) NewSession(_ context.Context, r wire.NewSessionRequest) (wire.NewSessionResponse, error) {
	t, err := c.open(sessionRequest{"", r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.NewSessionResponse{}, err
	}
	c.out.afterMention(string(t.id), t.offerCommands)
	return wire.NewSessionResponse{SessionId: t.id, Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

// LoadSession takes a stored session over, and tells its story before it answers.
func (c *connection) LoadSession(_ context.Context, r wire.LoadSessionRequest) (wire.LoadSessionResponse, error) {
	t, err := c.reopen(sessionRequest{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.LoadSessionResponse{}, err
	}
	if err := t.replay(); err != nil {
		return wire.LoadSessionResponse{}, t.asRefusal(errors.Join(err, c.closeThread(t.id)))
	}
	return wire.LoadSessionResponse{Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

// ResumeSession is LoadSession for a client that already has the story.
func (c *connection) ResumeSession(
	_ context.Context, r wire.ResumeSessionRequest,
) (wire.ResumeSessionResponse, error) {
	t, err := c.reopen(sessionRequest{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers})
	if err != nil {
		return wire.ResumeSessionResponse{}, err
	}
	return wire.ResumeSessionResponse{Modes: t.modeState(), ConfigOptions: t.selectors()}, nil
}

func (c *connection) reopen(s sessionRequest) (*thread, error) {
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
	if _, err := c.thread(r.SessionId); err != nil || !c.delayEnd() {
		return wire.CloseSessionResponse{}, err
	}
	defer c.busy.Done()
	return wire.CloseSessionResponse{}, c.closeThread(r.SessionId)
}
