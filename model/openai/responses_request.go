package openai

import (
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/history"
	"github.com/belay/belay/model/internal/wire"
)

const minOutputTokens = 16

// writeResponses asks that nothing be stored, so reasoning travels encrypted in the conversation.
func writeResponses(w *wire.Body, req model.Request) {
	w.Raw(`{"model":`).String(req.Model).Raw(`,"stream":true,"store":false`)
	if req.MaxTokens > 0 {
		w.Raw(`,"max_output_tokens":`).Int(max(req.MaxTokens, minOutputTokens))
	}
	if reasons(req.Model) {
		w.Raw(`,"include":["reasoning.encrypted_content"]`)
	}
	if level := effort(req); level != "" {
		w.Raw(`,"reasoning":{"effort":`).String(level)
		if req.Thinking != "off" {
			w.Raw(`,"summary":"auto"`)
		}
		w.Raw(`}`)
	}
	writeCacheKey(w, req.CacheKey)
	if len(req.Tools) > 0 {
		w.Raw(`,"tools":[`)
		for _, tool := range req.Tools {
			// Strict, the default here, would make every optional argument required.
			w.Item(`{"type":"function","strict":false,"name":`).String(tool.Name).Raw(`,"description":`).String(tool.Description).
				Raw(`,"parameters":`).Raw(history.Schema(tool)).Raw(`}`)
		}
		w.Raw(`]`)
	}
	if req.System != "" {
		w.Raw(`,"instructions":`).String(req.System)
	}
	w.Raw(`,"input":[`)
	for _, m := range history.Tidy(req, true) {
		for i := range m.Blocks {
			writeItem(w, m.Role, &m.Blocks[i])
		}
	}
	w.Raw(`]}`)
}

func writeItem(w *wire.Body, role model.Role, b *model.Block) {
	switch b.Type {
	case model.Text:
		if role == model.User {
			w.Item(`{"type":"message","role":"user","content":[{"type":"input_text","text":`).String(b.Text).Raw(`}]}`)
			return
		}
		w.Item(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":`).String(b.Text).Raw(`}]`)
		if len(b.Opaque) > 0 {
			w.Raw(`,"phase":`).Raw(string(b.Opaque))
		}
		w.Raw(`}`)
	case model.Image:
		w.Item(`{"type":"message","role":"user","content":[`)
		writeInputImages(w, b.Images)
		w.Raw(`]}`)
	case model.Thinking:
		if len(b.Opaque) > 0 {
			w.Item(string(b.Opaque))
		}
	case model.Call:
		w.Item(`{"type":"function_call","call_id":`).String(b.ID).Raw(`,"name":`).String(b.Name).Raw(`,"arguments":`).String(b.Args).Raw(`}`)
	case model.Result:
		w.Item(`{"type":"function_call_output","call_id":`).String(b.ID).Raw(`,"output":`)
		if len(b.Images) == 0 {
			w.String(resultText(b)).Raw(`}`)
			return
		}
		w.Raw(`[{"type":"input_text","text":`).String(resultText(b)).Raw(`}`)
		writeInputImages(w, b.Images)
		w.Raw(`]}`)
	}
}

func writeInputImages(w *wire.Body, pictures []model.Picture) {
	for _, p := range pictures {
		w.Item(`{"type":"input_image","detail":"auto","image_url":`).DataURL(p).Raw(`}`)
	}
}
