package loop

import (
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Unknown is the result of a call whose end is not on the record.
const Unknown = "This call was interrupted and its effects are unknown. Check before you repeat it."

// ResultBlock is a result as the model receives it.
func ResultBlock(result *session.Result) model.Block {
	return model.Block{
		Type:    model.Result,
		ID:      result.ID,
		Text:    result.Text,
		Images:  result.Images,
		IsError: result.Status != session.StatusOK,
	}
}

// Rebuilder turns a branch's entries back into the messages that were sent,
// byte for byte. Whatever is missing from the log, each call gets one result.
type Rebuilder struct {
	messages []model.Message
	calls    []model.Block // of the last reply
	results  []model.Block // their results, in the same order; part of messages
	answered []bool
}

// Add takes the main agent's next entry.
func (r *Rebuilder) Add(entry session.Entry) {
	switch entry.Type {
	case session.TypeCompaction:
		*r = Rebuilder{messages: entry.Compaction.Messages}
	case session.TypePrompt, session.TypeContext:
		r.messages = append(r.messages, *entry.Message)
	case session.TypeReply:
		r.addReply(*entry.Message)
	case session.TypeResult:
		for i, call := range r.calls {
			if call.ID == entry.Result.ID && !r.answered[i] {
				r.results[i] = ResultBlock(entry.Result)
				r.answered[i] = true
				break
			}
		}
	default:
	}
}

func (r *Rebuilder) addReply(reply model.Message) {
	if len(r.messages) == 0 {
		r.messages = append(r.messages, Note("The start of this conversation was lost."))
	}
	r.messages = append(r.messages, reply)
	r.calls = reply.Calls()
	if len(r.calls) == 0 {
		return
	}
	r.results = make([]model.Block, len(r.calls))
	r.answered = make([]bool, len(r.calls))
	for i, call := range r.calls {
		r.results[i] = model.Block{Type: model.Result, ID: call.ID, Text: Unknown, IsError: true}
	}
	r.messages = append(r.messages, model.Message{Role: model.User, Blocks: r.results})
}

// Unanswered returns the last reply's calls that have no result yet.
func (r *Rebuilder) Unanswered() []model.Block {
	var open []model.Block
	for i, call := range r.calls {
		if !r.answered[i] {
			open = append(open, call)
		}
	}
	return open
}

// Messages returns the conversation.
func (r *Rebuilder) Messages() []model.Message { return r.messages }
