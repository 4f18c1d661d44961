package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/belay/belay/model"
)

type messagesPart struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input                                     json.RawMessage
	Content                                   list[messagesPart]
	ToolUseID                                 string `json:"tool_use_id"`
	IsError                                   bool   `json:"is_error"`
	Source                                    model.Picture
}

func messagesBlocks(parts []messagesPart) []model.Block {
	var blocks []model.Block
	for _, p := range parts {
		b := model.Block{Type: model.Text, Text: p.Text}
		switch p.Type {
		case "thinking":
			b = model.Block{Type: model.Thinking, Text: p.Thinking, Signature: p.Signature}
		case "image":
			b = image(p.Source.MediaType, p.Source.Data)
		case "tool_use":
			b = model.Block{Type: model.Call, ID: p.ID, Name: p.Name, Args: string(p.Input)}
		case "tool_result":
			b = result(p.ToolUseID, messagesBlocks(p.Content))
			b.IsError = p.IsError
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func decodeMessages(urlPath string, body []byte) (model.Request, error) {
	var in struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    list[messagesPart]
		Tools     []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    model.Role
			Content list[messagesPart]
		}
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return model.Request{}, err
	}
	if in.MaxTokens < 1 {
		return model.Request{}, errors.New("max_tokens is required")
	}
	req := model.Request{
		Model: cmp.Or(in.Model, modelInPath(urlPath)), MaxTokens: in.MaxTokens,
		System: model.Message{Blocks: messagesBlocks(in.System)}.Text(),
	}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, model.Tool(tool))
	}
	used := map[string]bool{}
	for _, m := range in.Messages {
		for _, p := range m.Content {
			if p.Type == "tool_use" && (p.ID == "" || used[p.ID] || strings.ContainsAny(p.ID, ".:|/ ")) {
				return req, fmt.Errorf("tool_use id %q must be unique and match ^[a-zA-Z0-9_-]+$", p.ID)
			}
			used[p.ID] = true
		}
		add(&req, m.Role, messagesBlocks(m.Content)...)
	}
	return req, nil
}

// modelInPath reads ".../models/ID:method".
func modelInPath(urlPath string) string {
	id, _, _ := strings.Cut(path.Base(urlPath), ":")
	return id
}

func messagesContent(s stream, a answer) {
	s.event("message_start", `"message":{"id":"msg_1","type":"message","role":"assistant","model":%s,"content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":0}}`,
		quote(a.model), a.Usage.Input, a.Usage.CacheRead, a.Usage.CacheWrite)
	blocks := a.blocks()
	for i, b := range blocks {
		start, delta := `{"type":"text","text":""}`, `"text_delta","text"`
		switch b.Type {
		case model.Thinking:
			start, delta = `{"type":"thinking","thinking":"","signature":""}`, `"thinking_delta","thinking"`
		case model.Call:
			start = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":{}}`, b.ID, quote(b.Name))
			delta = `"input_json_delta","partial_json"`
		}
		s.event("content_block_start", `"index":%d,"content_block":%s`, i, start)
		for piece := range pieces(b.Text + b.Args) {
			s.event("content_block_delta", `"index":%d,"delta":{"type":%s:%s}`, i, delta, quote(piece))
		}
		if b.Signature != "" {
			s.event("content_block_delta", `"index":%d,"delta":{"type":"signature_delta","signature":%q}`,
				i, b.Signature)
		}
		if !a.broken() || i < len(blocks)-1 {
			s.event("content_block_stop", `"index":%d`, i)
		}
	}
}

func messagesEnd(s stream, a answer) {
	reason := map[model.Stop]string{
		model.StopEnd:     "end_turn",
		model.StopCalls:   "tool_use",
		model.StopLength:  "max_tokens",
		model.StopRefusal: "refusal",
	}
	s.event("message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, reason[a.Stop], a.Usage.Output)
	fmt.Fprint(s.w, "event: message_stop\n")
	s.data(`{"type":"message_stop"}`)
}
