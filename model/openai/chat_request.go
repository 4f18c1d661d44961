package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
	"github.com/belay/belay/model/internal/wire"
)

// chatReasoning is the Opaque of a Thinking block: how the reasoning came, so that it
// goes back the same way.
type chatReasoning struct {
	// Field is set unless it was reasoning_content.
	Field   string          `json:"field,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
}

func writeChat(w *wire.Body, req model.Request, e model.Endpoint) {
	w.Raw(`{"model":`).String(req.Model).Raw(`,"stream":true,"stream_options":{"include_usage":true}`)
	limit := `,"max_completion_tokens":`
	if e.Provider == "openai-compatible" {
		limit = `,"max_tokens":`
		if req.Thinking == "off" { // a model that cannot think would refuse an effort
			req.Thinking = ""
		}
	}
	if req.MaxTokens > 0 {
		w.Raw(limit).Int(req.MaxTokens)
	}
	if level := effort(req); level != "" {
		w.Raw(`,"reasoning_effort":`).String(level)
	}
	if e.Provider == "openai-chat" {
		writeCacheKey(w, req.CacheKey)
	}
	if strings.HasPrefix(e.BaseURL, "https://openrouter.ai/") && strings.HasPrefix(req.Model, "anthropic/") {
		w.Raw(`,"cache_control":{"type":"ephemeral"}`) // Claude caches only when asked
	}
	if len(req.Tools) > 0 {
		w.Raw(`,"tools":[`)
		for _, tool := range req.Tools {
			w.Item(`{"type":"function","function":{"name":`).String(tool.Name).Raw(`,"description":`).String(tool.Description).
				Raw(`,"parameters":`).Raw(history.Schema(tool)).Raw(`}}`)
		}
		w.Raw(`]`)
	}
	w.Raw(`,"messages":[`)
	if req.System != "" {
		w.Raw(`{"role":"system","content":`).String(req.System).Raw(`}`)
	}
	needsReasoning := strings.HasPrefix(req.Model, "deepseek-")
	for _, m := range history.Tidy(req, false) {
		if m.Role == model.Assistant {
			writeChatAssistant(w, m, needsReasoning)
		} else {
			writeChatUser(w, m)
		}
	}
	w.Raw(`]}`)
}

// writeChatUser puts the results' images in the user message, as tool messages hold only text.
func writeChatUser(w *wire.Body, m model.Message) {
	var pictures []model.Picture
	for i := range m.Blocks {
		b := &m.Blocks[i]
		pictures = append(pictures, b.Images...)
		if b.Type == model.Result {
			w.Item(`{"role":"tool","tool_call_id":`).String(b.ID).Raw(`,"content":`).String(resultText(b)).Raw(`}`)
		}
	}
	text := m.Text()
	if len(pictures) > 0 {
		w.Item(`{"role":"user","content":[{"type":"text","text":`).String(cmp.Or(text, "Attached images:")).Raw(`}`)
		for _, p := range pictures {
			w.Raw(`,{"type":"image_url","image_url":{"url":`).DataURL(p).Raw(`}}`)
		}
		w.Raw(`]}`)
	} else if text != "" {
		w.Item(`{"role":"user","content":`).String(text).Raw(`}`)
	}
}

// needsReasoning is for DeepSeek, which wants the field even on another model's calls.
func writeChatAssistant(w *wire.Body, m model.Message, needsReasoning bool) {
	w.Item(`{"role":"assistant"`)
	if text := m.Text(); text != "" {
		w.Raw(`,"content":`).String(text)
	} else {
		w.Raw(`,"content":null`)
	}
	var thought string
	var how chatReasoning
	calls := 0
	for i := range m.Blocks {
		b := &m.Blocks[i]
		switch b.Type {
		case model.Thinking:
			thought += b.Text
			if len(b.Opaque) > 0 {
				_ = json.Unmarshal(b.Opaque, &how) // another shape leaves the usual field
			}
		case model.Call:
			if calls++; calls == 1 {
				w.Raw(`,"tool_calls":[`)
			}
			w.Item(`{"id":`).String(b.ID).Raw(`,"type":"function","function":{"name":`).String(b.Name).Raw(`,"arguments":`).String(b.Args).Raw(`}`)
			if len(b.Opaque) > 0 {
				w.Raw(`,"extra_content":`).Raw(string(b.Opaque))
			}
			w.Raw(`}`)
		}
	}
	if calls > 0 {
		w.Raw(`]`)
	}
	if len(how.Details) > 0 {
		w.Raw(`,"reasoning_details":`).Raw(string(how.Details))
	} else if thought != "" || needsReasoning && calls > 0 {
		w.Raw(`,`).String(cmp.Or(how.Field, "reasoning_content")).Raw(`:`).String(thought)
	}
	w.Raw(`}`)
}
