package gemini

import (
	"cmp"
	"encoding/json"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/wire"
)

type chunk struct {
	Error          json.RawMessage
	ModelVersion   string
	PromptFeedback struct{ BlockReason string }
	Candidates     []struct {
		Content      struct{ Parts []replyPart }
		FinishReason string
	}
	UsageMetadata struct {
		PromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int
	}
}

type replyPart struct {
	Text, ThoughtSignature string
	Thought                bool
	FunctionCall           *functionCall
}

func handle(d *wire.Draft, data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	if wire.Present(c.Error) {
		return wire.Classify(0, data)
	}
	d.Model = cmp.Or(c.ModelVersion, d.Model)
	if u := c.UsageMetadata; u.PromptTokenCount > 0 {
		d.CountPrompt(u.PromptTokenCount, u.CachedContentTokenCount, 0, u.CandidatesTokenCount+u.ThoughtsTokenCount)
	}
	if c.PromptFeedback.BlockReason != "" {
		d.Stop = model.StopRefusal
	}
	for _, candidate := range c.Candidates {
		for _, p := range candidate.Content.Parts {
			addPart(d, p)
		}
		switch reason := candidate.FinishReason; reason {
		case "", "FINISH_REASON_UNSPECIFIED":
		case "MAX_TOKENS":
			d.Stop = model.StopLength
		case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY":
			d.Stop = model.StopRefusal
		case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER":
			return &model.Error{Kind: model.Dropped, Message: "finish reason " + reason}
		default:
			d.Stop = model.StopEnd
		}
	}
	return nil
}

func addPart(d *wire.Draft, p replyPart) {
	var block *wire.Part
	switch {
	case p.FunctionCall != nil:
		block = d.Open(model.Call)
		block.ID = p.FunctionCall.ID
		block.Name = p.FunctionCall.Name
		block.Args = string(p.FunctionCall.Args)
		if block.ID != "" {
			block.Opaque = json.RawMessage(givenID)
		}
	case p.Thought:
		block = d.Tail(model.Thinking)
	default:
		block = d.Tail(model.Text)
	}
	d.Append(block, p.Text)
	block.Signature = cmp.Or(p.ThoughtSignature, block.Signature)
}
