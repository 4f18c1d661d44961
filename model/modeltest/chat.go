package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/model"
)

type chatPart struct {
	Type, Text string
	Image      struct{ URL dataURL } `json:"image_url"`
}

type chatMessage struct {
	Role      string
	Content   list[chatPart]
	Reasoning string `json:"reasoning_content"`
	CallID    string `json:"tool_call_id"`
	Calls     []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// functionTool is a tool in both of OpenAI's formats.
type functionTool struct {
	Name, Description string
	Schema            json.RawMessage `json:"parameters"`
}

func decodeChat(_ string, body []byte) (model.Request, error) {
	var in struct {
		Model         string
		MaxTokens     int    `json:"max_tokens"`
		MaxCompletion int    `json:"max_completion_tokens"`
		CacheKey      string `json:"prompt_cache_key"`
		Effort        string `json:"reasoning_effort"`
		Tools         []struct{ Function functionTool }
		Messages      []chatMessage
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return model.Request{}, err
	}
	req := model.Request{
		Model:     in.Model,
		MaxTokens: cmp.Or(in.MaxCompletion, in.MaxTokens),
		CacheKey:  in.CacheKey,
		Thinking:  in.Effort,
	}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, model.Tool(tool.Function))
	}
	for _, m := range in.Messages {
		if len(m.CallID) > 40 {
			return req, fmt.Errorf("tool_call_id %q is longer than 40 characters", m.CallID)
		}
		switch blocks := m.blocks(in.Model); m.Role {
		case "system", "developer":
			req.System += model.Message{Blocks: blocks}.Text()
		case "tool":
			add(&req, model.User, result(m.CallID, blocks))
		default:
			add(&req, model.Role(m.Role), blocks...)
		}
	}
	return req, nil
}

func (m chatMessage) blocks(id string) []model.Block {
	var blocks []model.Block
	if m.Reasoning != "" { // this format has no signatures: the text is all that must return
		blocks = append(blocks, model.Block{Type: model.Thinking, Text: m.Reasoning, Signature: sign(id, m.Reasoning)})
	}
	for _, p := range m.Content {
		if p.Type == "image_url" {
			blocks = append(blocks, image(p.Image.URL.MediaType, p.Image.URL.Data))
		} else {
			blocks = append(blocks, model.Block{Type: model.Text, Text: p.Text})
		}
	}
	for _, call := range m.Calls {
		f := call.Function
		blocks = append(blocks, model.Block{Type: model.Call, ID: call.ID, Name: f.Name, Args: f.Arguments})
	}
	return blocks
}

func chatChunk(s stream, a answer, layout string, args ...any) {
	s.data(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":%s,%s}`,
		quote(a.model), fmt.Sprintf(layout, args...))
}

func chatContent(s stream, a answer) {
	delta := func(layout string, args ...any) {
		chatChunk(s, a, `"choices":[{"index":0,"delta":{`+layout+`}}]`, args...)
	}
	delta(`"role":"assistant"`)
	for piece := range pieces(a.Thinking) {
		delta(`"reasoning_content":%s`, quote(piece))
	}
	for piece := range pieces(a.Text) {
		delta(`"content":%s`, quote(piece))
	}
	for i, call := range a.Calls {
		delta(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%s,"arguments":""}}]`,
			i, a.ids[i], quote(call.Name))
		for piece := range pieces(call.Args) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece))
		}
	}
}

func chatEnd(s stream, a answer) {
	reason := map[model.Stop]string{
		model.StopEnd:     "stop",
		model.StopCalls:   "tool_calls",
		model.StopLength:  "length",
		model.StopRefusal: "content_filter",
	}
	chatChunk(s, a, `"choices":[{"index":0,"delta":{},"finish_reason":%q}]`, reason[a.Stop])
	if u := a.Usage; !a.NoUsage {
		chatChunk(s, a, `"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,`+
			`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}`,
			u.Input+u.CacheRead+u.CacheWrite, u.Output, u.CacheRead, u.CacheWrite)
	}
	s.data("[DONE]")
}
