package acp

import (
	"context"
	"errors"
	"sync"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// thread is one open session.
type thread struct {
	id    wire.SessionId
	dir   string
	conn  *connection
	host  *Host
	agent *belay.Agent
	view  *view

	firstMode    policy.Mode
	firstSandbox string

	turn    sync.Mutex // held through a prompt
	greeted bool

	mu        sync.Mutex
	toldMode  policy.Mode
	toldModel string
	offered   []wire.AvailableCommand
}

func newThread(c *connection, options belay.Options) (t *thread, err error) {
	t = &thread{conn: c, host: c.host}
	options.Approve = t.approve
	if t.agent, err = belay.New(options); err != nil {
		return nil, err
	}
	status := t.agent.Status()
	if !c.host.Holds(status.Dir) { // it has become a link since it was checked
		return nil, errors.Join(errors.New("the directory now leads outside the served root"), t.agent.Close())
	}
	t.id, t.dir, t.firstMode, t.firstSandbox = wire.SessionId(status.SessionID), status.Dir, status.Mode, status.Sandbox
	t.toldMode, t.toldModel = status.Mode, status.Model.Name
	t.view = newView(t.dir, c.host.Home.Blobs, t.agent.Redact, t.send)
	t.agent.Subscribe(t.follow)
	return t, nil
}

func (t *thread) close() error {
	defer t.host.sessions.Add(-1)
	return t.agent.Close()
}

func (t *thread) send(update wire.SessionUpdate) {
	// A client that cannot be written to is gone, and the connection's end closes the session.
	_ = t.conn.rpc.SessionUpdate(context.Background(), wire.SessionNotification{SessionId: t.id, Update: update})
}

func (t *thread) failure(err error) error {
	if _, told := errors.AsType[*wire.RequestError](err); told || err == nil {
		return err
	}
	return refusal(codeFailed, "%s", t.agent.Redact(err.Error()))
}

func (t *thread) follow(event belay.Event) {
	t.view.show(event)
	switch entry, _ := event.(belay.EntryEvent); entry.Type {
	case session.TypeSettings:
		t.tellSettings()
	case session.TypeReply, session.TypeCompaction:
		t.tellUsage()
	}
}

func (t *thread) tellUsage() {
	status := t.agent.Status()
	if status.Model.ContextWindow == 0 {
		return
	}
	usage := &wire.SessionUsageUpdate{Used: int64(status.ContextTokens), Size: int64(status.Model.ContextWindow)}
	if status.Model.Price != nil && !status.Spent.Unpriced {
		usage.Cost = &wire.Cost{Amount: status.Spent.USD, Currency: "USD"}
	}
	t.send(wire.SessionUpdate{UsageUpdate: usage})
}

// Prompt runs a turn or a slash command. The library cancels a session's earlier prompt, and this one waits for it.
func (c *connection) Prompt(ctx context.Context, r wire.PromptRequest) (wire.PromptResponse, error) {
	t, err := c.thread(r.SessionId)
	if err != nil {
		return wire.PromptResponse{}, err
	}
	t.turn.Lock()
	defer t.turn.Unlock()
	stop, err := t.run(ctx, r.Prompt)
	t.view.endTurn()
	t.tellSettings()
	t.offerCommands()
	reason := wire.StopReasonEndTurn
	switch {
	case ctx.Err() != nil || errors.Is(err, context.Canceled):
		reason = wire.StopReasonCancelled
	case errors.Is(err, belay.ErrLimit):
		t.view.notice(err.Error())
		reason = wire.StopReasonMaxTurnRequests
	case err != nil:
		return wire.PromptResponse{}, t.failure(err)
	case stop == model.StopLength:
		reason = wire.StopReasonMaxTokens
	}
	// The protocol's "refusal" would promise that the prompt has left the conversation. It has not; a notice says what happened.
	return wire.PromptResponse{StopReason: reason}, nil
}

func (t *thread) run(ctx context.Context, blocks []wire.ContentBlock) (model.Stop, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	t.greet()
	p, err := t.readPrompt(blocks)
	if err != nil {
		return "", err
	}
	if t.slash(ctx, p.typed) {
		return "", nil
	}
	if err := t.showLinked(ctx, p.linked); err != nil {
		return "", err
	}
	result, err := t.agent.Prompt(ctx, p.typed+p.attached, p.images...)
	return result.Stop, err
}

// greet gives the session's notices with its first turn: not every client shows a message outside one.
func (t *thread) greet() {
	if t.greeted {
		return
	}
	t.greeted = true
	status := t.agent.Status()
	for _, notice := range status.Notices {
		t.view.notice(notice)
	}
	if status.DryRun {
		t.view.notice("This is a dry run: /diff shows its changes, /apply lands them, /discard drops them.")
	}
}
