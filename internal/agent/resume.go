package agent

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// resume mends what a crash left open, and rebuilds the conversation.
func (a *Agent) resume() error {
	recovered, err := a.gate.Recover()
	if err != nil {
		return err
	}
	finished, err := a.gate.FinishRestore(context.Background())
	if err != nil {
		return err
	}
	if finished != nil {
		notice := fmt.Sprintf("The last %s had been cut short, and is now finished.", finished.Action)
		a.startNotices = append(a.startNotices, notice)
		a.startNotices = append(a.startNotices, finished.Lost...)
	}
	if err := discardUnansweredEdits(a.log); err != nil {
		return err
	}
	damage, err := a.conversation.rebuild(recovered)
	a.startNotices = append(a.startNotices, damage...)
	return err
}

// discardUnansweredEdits forks before the first edit that the model took as made and nobody approved.
func discardUnansweredEdits(writer *store.Writer) error {
	log, err := writer.Log()
	if err != nil {
		return err
	}
	pending := session.Only(log.Branch(log.Leaf()), session.TypePending)
	if len(pending) == 0 {
		return nil
	}
	allowed := map[int]bool{}
	for entry, err := range log.Entries(session.Only(log.Refs, session.TypeCall)) {
		if err == nil && entry.Call.Decision == string(policy.Allow) {
			allowed[entry.Call.Number] = true
		}
	}
	for entry, err := range log.Entries(pending) {
		if err == nil && !allowed[entry.Call.Number] {
			return gate.DiscardUnanswered(writer, entry)
		}
	}
	return nil
}
