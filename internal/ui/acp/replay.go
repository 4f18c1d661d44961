package acp

import (
	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// replay tells the current branch of a log. What cannot be read is left out; the session's notices name it.
func (v *view) replay(log *session.Log) {
	v.mu.Lock()
	defer v.mu.Unlock()
	// A refused edit forks the log, and can leave the changes of an allowed one on the other branch.
	changes := map[int][]session.Changed{}
	for entry, err := range log.Entries(session.Only(log.Refs, session.TypeChanges)) {
		if err == nil {
			changes[entry.Changed.Call] = append(changes[entry.Changed.Call], *entry.Changed)
		}
	}
	for entry, err := range log.Entries(log.Branch(log.Leaf())) {
		switch {
		case err != nil, entry.Type == session.TypeChanges:
			continue
		case entry.Type == session.TypePending: // taking the session over has cut off those that nobody allowed
			v.announce(entry.Agent, *entry.Call, wire.ToolCallStatusInProgress)
			continue
		case entry.Agent != "":
		case entry.Type == session.TypePrompt:
			v.closeOpenCalls()
			v.replayMessage(*entry.Message)
		case entry.Type == session.TypeReply, entry.Steering:
			v.replayMessage(*entry.Message)
		}
		v.entry(entry)
		if entry.Type == session.TypeResult {
			for _, changed := range changes[entry.Result.Call] {
				v.changed(changed)
			}
		}
	}
	v.closeOpenCalls()
}

func (v *view) replayMessage(message model.Message) {
	for _, block := range message.Blocks {
		switch text := v.redact(block.Text); {
		case block.Type == model.Image:
			for _, image := range block.Images {
				v.send(wire.UpdateUserMessage(imageBlock(image)))
			}
		case text == "":
		case message.Role == model.User:
			v.send(wire.UpdateUserMessageText(text))
		default:
			v.text(text, block.Type == model.Thinking)
		}
	}
}

// replay tells the current branch of the log as it was told when it happened.
func (t *thread) replay() error {
	t.turn.Lock()
	defer t.turn.Unlock()
	log, err := t.host.Home.Read(t.Agent.Status().SessionFile)
	if err != nil {
		return err
	}
	defer log.Close()
	t.view.replay(log)
	t.sendUsage()
	return nil
}
