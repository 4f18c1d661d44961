package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

const (
	// maxHosts bounds the decisions that one call can put into the log.
	maxHosts = 500
	// maxHostQuestions bounds what one call can ask of the person.
	maxHostQuestions = 20
	// maxHostNotes bounds the refusals that the model is told of at a time.
	maxHostNotes = 5
	// hostPatience is how long a connection is held for an answer.
	hostPatience = 5 * time.Minute
)

var errNoAnswerInTime = errors.New("nobody answered in time")

// connection is a fenced command's wish to reach a host.
type connection struct {
	host workspace.Host
	line string // the command's
	// private is set for the second question about a name: the address that it turned out to have.
	private netip.Addr
	// allowedBefore says that the person has allowed this host for the call.
	allowedBefore bool
	// unaskable says why the person is not to be asked, if so.
	unaskable string
}

// connections decides those of one call, for as long as any of its processes lives.
type connections struct {
	gate     *Gate
	call     *call
	line     string
	during   *workspace.Change
	patience time.Duration

	mu         sync.Mutex
	hosts      map[string]*hostState // by what a question covers
	overflowed bool
	questions  int
	unanswered bool
	reached    bool
	notes      []string // for the model, not yet told
	untold     int      // refusals past maxHostNotes
	turnEnd    error
}

// hostState is what has been decided about one host. Its connections take turns, and so share a question.
type hostState struct {
	turn chan struct{}
	// Whoever has the turn may use these.
	permits     map[int]workspace.Permit // by port
	under       *activePolicy            // the rules that gave the permits
	allowedOnce bool
	privateOnce bool
	declined    bool
}

func (h *Handle) newConnections(line string) *connections {
	return &connections{
		gate:     h.gate,
		call:     h.call,
		line:     line,
		during:   h.change,
		patience: hostPatience,
		hosts:    map[string]*hostState{},
	}
}

// questionKey is the same for the connections that one answer covers. The web's two ports go together.
func questionKey(host workspace.Host) string {
	if host.Name != workspace.Loopback && (host.Port == 80 || host.Port == 443) {
		return host.Name
	}
	return host.String()
}

// admit decides one connection. It is called concurrently, and for a job after its call has returned.
func (c *connections) admit(ctx context.Context, host workspace.Host) workspace.Permit {
	state := c.stateOf(host)
	if state == nil {
		return workspace.Permit{}
	}
	select {
	case state.turn <- struct{}{}:
		defer func() { <-state.turn }()
	case <-ctx.Done():
		return workspace.Permit{}
	}
	if active := c.gate.policy.Load(); state.under != active {
		state.under = active
		state.permits = map[int]workspace.Permit{}
	}
	permit, decided := state.permits[host.Port]
	if !decided && !state.declined {
		permit = c.decide(ctx, host, state)
		state.permits[host.Port] = permit
	}
	return permit
}

// stateOf returns nil once the call has tried too many hosts.
func (c *connections) stateOf(host workspace.Host) *hostState {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := questionKey(host)
	switch {
	case c.hosts[key] != nil:
	case len(c.hosts) < maxHosts:
		c.hosts[key] = &hostState{turn: make(chan struct{}, 1)}
	case !c.overflowed:
		c.overflowed = true
		c.notes = append(c.notes, fmt.Sprintf("it tried more than %d hosts, and the rest were refused", maxHosts))
	}
	return c.hosts[key]
}

func (c *connections) decide(ctx context.Context, host workspace.Host, state *hostState) workspace.Permit {
	admitted := c.submit(ctx, &connection{host: host, allowedBefore: state.allowedOnce}, state)
	if admitted == nil {
		return workspace.Permit{}
	}
	byPerson := admitted.By == byUser
	state.allowedOnce = state.allowedOnce || byPerson

	// As for a fetch, a private address needs a rule that names the host, or a yes that was given in sight of it.
	_, notAddress := netip.ParseAddr(host.Name)
	showsAddress := notAddress == nil || host.Name == workspace.Loopback
	private := showsAddress && byPerson || state.privateOnce || c.gate.policy.Load().namesHostAt(host)
	if !private && byPerson {
		if address, found := workspace.PrivateAddress(ctx, host.Name); found {
			if c.submit(ctx, &connection{host: host, private: address}, state) == nil {
				return workspace.Permit{}
			}
			state.privateOnce = true
			private = true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reached = true
	return workspace.Permit{Allowed: true, Private: private}
}

// submit takes a connection through the gate, and returns nil if it is refused.
func (c *connections) submit(ctx context.Context, wish *connection, state *hostState) *admission {
	wish.line = c.line
	subject := c.gate.Redact(wish.host.String())
	r := &request{
		agent:      c.call.agent,
		during:     c.during,
		connection: wish,
		effects:    resolvedEffects{Intent: Intent{Subject: wish.host.String()}},
		entry: session.Call{
			Number:  c.call.entry.Number,
			ID:      c.call.entry.ID,
			Tool:    c.call.entry.Tool,
			Subject: subject,
			More:    true,
		},
	}
	if v := c.gate.decide(r); v.Action == policy.Ask && c.gate.canAsk(v) {
		wish.unaskable = c.countQuestion()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.patience, errNoAnswerInTime)
	defer cancel()
	admitted, refusal := c.gate.admit(ctx, r)
	if refusal != nil {
		state.declined = refusal.verdict.By == byUser || refusal.Kind == Overtaken
		c.noteRefusal(subject, wish.host, refusal)
	}
	return admitted
}

// countQuestion returns why the call may ask no more, or else counts a question.
func (c *connections) countQuestion() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.unanswered:
		return "an earlier question of this command's got no answer"
	case c.questions >= maxHostQuestions:
		return fmt.Sprintf("this command has asked about %d hosts already", maxHostQuestions)
	}
	c.questions++
	return ""
}

func (c *connections) noteRefusal(subject string, host workspace.Host, refusal *Refusal) {
	v := refusal.verdict
	note := "the fence refused " + subject + ": " + strings.TrimSuffix(v.Reason, ".") + "."
	switch {
	case v.feedback != "":
		note += " They say: " + v.feedback
	case v.By == byUser, v.By == byGuard, v.Rule != nil:
		note += " Do not try to get round this."
	default:
		note += " If it is needed, ask the user to allow " + hostRule(host).String() + "."
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered = c.unanswered || refusal.Kind == Overtaken
	if refusal.Kind == Unworkable {
		c.turnEnd = refusal.turnEnd
	}
	if len(c.notes) < maxHostNotes {
		c.notes = append(c.notes, note)
	} else {
		c.untold++
	}
}

// reportTo puts what has happened since the last report into a call's result.
func (c *connections) reportTo(h *Handle) {
	for _, note := range c.takeNotes() {
		h.note("[" + note + "]")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	h.untrusted = h.untrusted || c.reached
	if c.turnEnd != nil {
		_ = h.endTurn(c.turnEnd) // which returns it
	}
}

// takeNotes returns the refusals that have not been told yet.
func (c *connections) takeNotes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	notes := c.notes
	if c.untold > 0 {
		notes = append(notes, fmt.Sprintf("%d more hosts were refused; `belay log` lists them", c.untold))
	}
	c.notes = nil
	c.untold = 0
	return notes
}
