package anthropic

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
	"github.com/belay/belay/model/internal/wire"
)

const (
	defaultMaxTokens = 8192
	minBudget        = 1024
	breakpoint       = `,"cache_control":{"type":"ephemeral"}`
)

// writeRequest writes everything after the model's name.
func writeRequest(w *wire.Body, req model.Request) {
	messages := history.Tidy(req, true)
	maxTokens := cmp.Or(req.MaxTokens, defaultMaxTokens)
	w.Raw(`,"stream":true,"max_tokens":`).Int(maxTokens)
	writeThinking(w, req, maxTokens, messages)
	if len(req.Tools) > 0 {
		w.Raw(`,"tools":[`)
		for _, tool := range req.Tools {
			w.Item(`{"name":`).String(tool.Name).Raw(`,"description":`).String(tool.Description).
				Raw(`,"input_schema":`).Raw(history.Schema(tool)).Raw(`}`)
		}
		w.Raw(`]`)
	}
	if strings.TrimSpace(req.System) != "" {
		w.Raw(`,"system":[{"type":"text","text":`).String(req.System).Raw(breakpoint + `}]`)
	}
	w.Raw(`,"messages":[`)
	for i, m := range messages {
		w.Item(`{"role":`).String(string(m.Role)).Raw(`,"content":[`)
		for j := range m.Blocks {
			writeBlock(w, &m.Blocks[j])
			// The cache is written at this request's end and read at the previous one's,
			// which may lie further back than the API looks by itself.
			if m.Role == model.User && i >= len(messages)-3 && j == len(m.Blocks)-1 {
				w.Raw(breakpoint)
			}
			w.Raw(`}`)
		}
		w.Raw(`]}`)
	}
	w.Raw(`]}`)
}

// writeBlock leaves its last object open for a breakpoint.
func writeBlock(w *wire.Body, b *model.Block) {
	switch b.Type {
	case model.Text:
		w.Item(`{"type":"text","text":`).String(b.Text)
	case model.Image:
		writeImages(w, b.Images)
	case model.Thinking:
		if len(b.Opaque) > 0 {
			w.Item(`{"type":"redacted_thinking","data":`).Raw(string(b.Opaque))
		} else {
			w.Item(`{"type":"thinking","thinking":`).String(b.Text).Raw(`,"signature":`).String(b.Signature)
		}
	case model.Call:
		w.Item(`{"type":"tool_use","id":`).String(b.ID).Raw(`,"name":`).String(b.Name).Raw(`,"input":`).Raw(b.Args)
	case model.Result:
		w.Item(`{"type":"tool_result","tool_use_id":`).String(b.ID).Raw(`,"content":[{"type":"text","text":`).String(b.Text).Raw(`}`)
		if len(b.Images) > 0 {
			writeImages(w, b.Images)
			w.Raw(`}`)
		}
		w.Raw(`]`)
		if b.IsError {
			w.Raw(`,"is_error":true`)
		}
	}
}

// writeImages leaves its last object open.
func writeImages(w *wire.Body, pictures []model.Picture) {
	for i, p := range pictures {
		if i > 0 {
			w.Raw(`}`)
		}
		w.Item(`{"type":"image","source":{"type":"base64","media_type":`).String(p.MediaType).Raw(`,"data":`).Base64("", p.Data).Raw(`}`)
	}
}

func writeThinking(w *wire.Body, req model.Request, maxTokens int, messages []model.Message) {
	is := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(req.Model, part) })
	}
	// Claude 4.6 and later take an effort; earlier ones, and other makers' models, a budget.
	adaptive := is("claude") && !is("claude-3", "-4-0", "-4-1", "-4-5", "-4-2025", "-4@")
	switch {
	case req.Thinking == "", req.Thinking == "off" && !adaptive:
	case req.Thinking == "off" && is("opus", "sonnet", "haiku"):
		w.Raw(`,"thinking":{"type":"disabled"}`)
	case req.Thinking == "off": // the others may not allow it to be switched off
		w.Raw(`,"output_config":{"effort":"low"}`)
	case adaptive:
		w.Raw(`,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":`).String(req.Thinking).Raw(`}`)
	default:
		budget := min(map[string]int{"low": 2048, "medium": 8192, "high": 24576}[req.Thinking], maxTokens*3/4)
		if budget >= minBudget && !turnBeganUnthinking(messages) {
			w.Raw(`,"thinking":{"type":"enabled","budget_tokens":`).Int(budget).Raw(`}`)
		}
	}
}

// turnBeganUnthinking reports whether the turn in progress has no thinking at its start,
// as after a change of model. A budget may not be switched on in the middle of one.
func turnBeganUnthinking(messages []model.Message) bool {
	unthinking := false
	for _, m := range slices.Backward(messages) {
		if m.Role == model.Assistant {
			unthinking = m.Blocks[0].Type != model.Thinking
		} else if m.Blocks[0].Type != model.Result {
			break
		}
	}
	return unthinking
}
