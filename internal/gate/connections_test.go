package gate

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/model"
)

// tryHosts has one call want many hosts, all of which must be refused. It returns what the model is told.
func (r *rig) tryHosts(patience time.Duration) string {
	hosts := r.NewCaller().newCall(model.Block{Name: "put"}).handle.newConnections("make")
	hosts.patience = patience
	for i := range 2 * maxHostQuestions {
		if hosts.admit(r.Context(), workspace.Host{Name: fmt.Sprint("n", i, ".test"), Port: 443}).Allowed {
			r.Error("a host was allowed")
		}
	}
	return strings.Join(hosts.takeNotes(), "\n")
}

func TestAHostQuestionThatIsNeverAnsweredIsTheCallsLast(t *testing.T) {
	asked := 0
	r := newRig(t, func(ctx context.Context, _ Question) (Answer, error) {
		asked++
		<-ctx.Done()
		return Answer{Allow: true}, nil
	})
	if told := r.tryHosts(50 * time.Millisecond); asked > 1 || !strings.Contains(told, "nobody answered in time") {
		t.Errorf("%d questions, and the model was told:\n%s", asked, told)
	}
}

func TestOneCallAsksAboutOnlySoManyHosts(t *testing.T) {
	asked := 0
	r := newRig(t, func(context.Context, Question) (Answer, error) {
		asked++
		return Answer{}, nil
	})
	if r.tryHosts(time.Hour); asked != maxHostQuestions {
		t.Errorf("%d questions", asked)
	}
}
