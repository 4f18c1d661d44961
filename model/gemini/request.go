package gemini

import (
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
	"github.com/belay/belay/model/internal/wire"
)

const (
	// foreignSignature is what Google prescribes for a call that Gemini did not make.
	foreignSignature = "skip_thought_signature_validator"
	// givenID is the Opaque of a call whose id came from the API. Other ids are not sent.
	givenID = `{"id":true}`
)

func writeRequest(w *wire.Body, req model.Request) {
	w.Raw(`{"generationConfig":{`)
	if req.MaxTokens > 0 {
		w.Raw(`"maxOutputTokens":`).Int(req.MaxTokens)
	}
	writeThinking(w, req)
	w.Raw(`}`)
	if len(req.Tools) > 0 {
		w.Raw(`,"tools":[{"functionDeclarations":[`)
		for _, tool := range req.Tools {
			w.Item(`{"name":`).String(tool.Name).Raw(`,"description":`).String(tool.Description).
				Raw(`,"parametersJsonSchema":`).Raw(history.Schema(tool)).Raw(`}`)
		}
		w.Raw(`]}]`)
	}
	if req.System != "" {
		w.Raw(`,"systemInstruction":{"parts":[{"text":`).String(req.System).Raw(`}]}`)
	}
	w.Raw(`,"contents":[`)
	var calls []model.Block
	for _, m := range history.Tidy(req, true) {
		if m.Role == model.Assistant {
			calls = m.Calls()
			writeModel(w, m, !strings.HasPrefix(req.Model, "gemini-2"))
		} else {
			writeUser(w, m, calls)
		}
	}
	w.Raw(`]}`)
}

func writeThinking(w *wire.Body, req model.Request) {
	if req.Thinking == "" {
		return
	}
	w.Item(`"thinkingConfig":{`)
	level := req.Thinking
	if level != "off" {
		w.Raw(`"includeThoughts":true`)
	}
	if strings.HasPrefix(req.Model, "gemini-2") {
		budget := map[string]int{"low": 2048, "medium": 8192, "high": 24576}[level]
		if strings.Contains(req.Model, "pro") { // it cannot be switched off
			budget = max(budget, 128)
		}
		w.Item(`"thinkingBudget":`).Int(budget).Raw(`}`)
		return
	}
	if level == "off" {
		level = "low"
	}
	w.Item(`"thinkingLevel":`).String(strings.ToUpper(level)).Raw(`}`)
}

// needsSignature is true of Gemini 3 and later, which demand one on a message's first call.
func writeModel(w *wire.Body, m model.Message, needsSignature bool) {
	w.Item(`{"role":"model","parts":[`)
	for i := range m.Blocks {
		b := &m.Blocks[i]
		signature := b.Signature
		if b.Type == model.Call {
			w.Item(`{"functionCall":{"name":`).String(b.Name).Raw(`,"args":`).Raw(b.Args)
			if len(b.Opaque) > 0 {
				w.Raw(`,"id":`).String(b.ID)
			}
			w.Raw(`}`)
			if needsSignature && signature == "" {
				signature = foreignSignature
			}
			needsSignature = false
		} else {
			w.Item(`{"text":`).String(b.Text)
			if b.Type == model.Thinking {
				w.Raw(`,"thought":true`)
			}
		}
		if signature != "" {
			w.Raw(`,"thoughtSignature":`).String(signature)
		}
		w.Raw(`}`)
	}
	w.Raw(`]}`)
}

// writeUser gives results in the order of their calls, which is all that pairs them when
// there are no ids, and in a content of their own, as Vertex demands.
func writeUser(w *wire.Body, m model.Message, calls []model.Block) {
	if m.Blocks[0].Type == model.Result {
		w.Item(`{"role":"user","parts":[`)
		for _, call := range calls {
			if i := slices.IndexFunc(m.Blocks, func(b model.Block) bool { return b.ID == call.ID }); i >= 0 {
				writeResult(w, &m.Blocks[i], len(call.Opaque) > 0)
			}
		}
		w.Raw(`]}`)
	}
	if !slices.ContainsFunc(m.Blocks, func(b model.Block) bool { return b.Type == model.Text || len(b.Images) > 0 }) {
		return
	}
	w.Item(`{"role":"user","parts":[`)
	for _, b := range m.Blocks {
		if b.Type == model.Text {
			w.Item(`{"text":`).String(b.Text).Raw(`}`)
		}
		for _, p := range b.Images {
			w.Item(`{"inlineData":{"mimeType":`).String(p.MediaType).Raw(`,"data":`).Base64("", p.Data).Raw(`}}`)
		}
	}
	w.Raw(`]}`)
}

func writeResult(w *wire.Body, b *model.Block, withID bool) {
	w.Item(`{"functionResponse":{"name":`).String(b.Name)
	if withID {
		w.Raw(`,"id":`).String(b.ID)
	}
	key := `,"response":{"output":`
	if b.IsError {
		key = `,"response":{"error":`
	}
	w.Raw(key).String(b.Text).Raw(`}}}`)
}
