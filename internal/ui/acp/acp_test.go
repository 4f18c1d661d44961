package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
)

func TestSessionsOfOneConnectionKeepTheirAnswersApart(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	provider := modeltest.NewProvider(func(request model.Request) modeltest.Step {
		if len(request.Messages) > 1 {
			return modeltest.Step{Text: "Done."}
		}
		args := fmt.Sprintf(`{"path":%q,"content":"x"}`, request.Messages[0].Text())
		return modeltest.Step{Calls: []modeltest.Call{{Name: "write", Args: args}}}
	})
	host := &Host{
		Options:     belay.Options{Provider: provider, Env: []string{"HOME=" + home}},
		Home:        store.At(home),
		MaxSessions: 8,
		Log:         slog.New(slog.DiscardHandler),
	}
	near, far := net.Pipe()
	ended := make(chan error)
	go func() { ended <- host.Speak(t.Context(), far, far) }()
	var answers sync.Map
	client := wire.NewConnection(func(_ context.Context, _ string, params json.RawMessage) (any, *wire.RequestError) {
		var about struct{ SessionID wire.SessionId }
		if err := json.Unmarshal(params, &about); err != nil {
			t.Error(err)
		}
		answer, _ := answers.LoadOrStore(about.SessionID, wire.PermissionOptionId(""))
		outcome := wire.NewRequestPermissionOutcomeSelected(answer.(wire.PermissionOptionId))
		return wire.RequestPermissionResponse{Outcome: outcome}, nil
	}, near, near)
	client.SetLogger(host.Log)
	var sessions sync.WaitGroup
	for i := range host.MaxSessions {
		sessions.Go(func() {
			opened, err := wire.SendRequest[wire.NewSessionResponse](client, t.Context(), "session/new",
				wire.NewSessionRequest{Cwd: dir, McpServers: []wire.McpServer{}})
			if err != nil {
				t.Error(err)
				return
			}
			id, answer := opened.SessionId, []wire.PermissionOptionId{"allow", "reject", "edits", "always"}[i%4]
			answers.Store(id, answer)
			err = client.SendRequestNoResult(t.Context(), "session/prompt",
				wire.PromptRequest{SessionId: id, Prompt: []wire.ContentBlock{wire.TextBlock(string(id))}})
			_, missing := os.Stat(filepath.Join(dir, string(id)))
			if err != nil || (missing == nil) != (answer == "allow" || answer == "edits") {
				t.Errorf("after %s: %v, %v", answer, err, missing)
			}
			load := wire.LoadSessionRequest{SessionId: id, Cwd: dir, McpServers: []wire.McpServer{}}
			if err := client.SendRequestNoResult(t.Context(), "session/load", load); err != nil {
				t.Error(err)
			}
		})
	}
	sessions.Wait()
	near.Close()
	if err := <-ended; err != nil || host.sessions.Load() != 0 {
		t.Errorf("%d sessions are still open: %v", host.sessions.Load(), err)
	}
}
