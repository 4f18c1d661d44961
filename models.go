package belay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/setup/endpoint"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/model"
)

const (
	defaultIdle  = 5 * time.Minute // reasoning models can be silent for minutes
	firstBackoff = 500 * time.Millisecond
)

var errNoModel = errors.New("the agent has no model; set Options.Connect or Options.Provider")

func providerOf(name string) string {
	provider, _, _ := strings.Cut(name, "/")
	return provider
}

func (a *Agent) namedEndpoints() map[string]endpoint.Named {
	named := map[string]endpoint.Named{}
	for name, e := range a.settings.Endpoints {
		named[name] = endpoint.Named(e)
	}
	return named
}

// keyVariables are those that may hold the key of a service that Belay itself uses.
func (a *Agent) keyVariables() []string {
	return append(endpoint.KeyVariables(a.namedEndpoints()), searchKeyVariable)
}

func (a *Agent) chooseModel(resumed string) (err error) {
	if a.options.Provider == nil && a.options.Connect == nil {
		a.model.Info.Name = resumed
		return nil
	}
	a.model, err = a.connect(cmp.Or(a.options.Model, resumed, a.settings.Model), a.options.BaseURL)
	a.options.Model = a.model.Info.Name // the provider that BaseURL belongs to
	return err
}

// connectOther reaches another model. It gets BaseURL only if that was given for its provider.
func (a *Agent) connectOther(name string) (loop.Model, error) {
	baseURL := ""
	if providerOf(name) == providerOf(a.options.Model) {
		baseURL = a.options.BaseURL
	}
	return a.connect(name, baseURL)
}

func (a *Agent) connect(name, baseURL string) (loop.Model, error) {
	m := loop.Model{Provider: a.options.Provider, Thinking: a.settings.Thinking, MaxOutput: a.settings.MaxOutputTokens}
	switch {
	case m.Provider != nil:
		name = cmp.Or(name, "custom/model")
		m.ID = strings.TrimPrefix(name, providerOf(name)+"/")
	case a.options.Connect == nil:
		return m, errNoModel
	default:
		place, id, full, err := endpoint.Resolve(name, baseURL, a.namedEndpoints(), a.getenv)
		if err != nil {
			return m, err
		}
		if m.Provider, err = a.options.Connect(place); err != nil {
			return m, err
		}
		m.ID, name = id, full
	}
	m.Info = a.info(name)
	m.Price = func(name string) *model.Price { return a.info(name).Price }
	return m, nil
}

// info is what the options, the settings and the catalogue know of a model, in that order.
func (a *Agent) info(name string) model.Info {
	if i := slices.IndexFunc(a.options.Models, func(m model.Info) bool { return m.Name == name }); i >= 0 {
		return a.options.Models[i]
	}
	return endpoint.Info(name, a.settings)
}

// SetModel changes the model from the next step on.
func (a *Agent) SetModel(name string) error {
	m, err := a.connectOther(name)
	if err == nil {
		err = a.ledger.Admit(m.Info)
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.model = m
	return a.settingsChanged()
}

func (a *Agent) currentModel() loop.Model {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.model
}

func (a *Agent) newClient(agent string, m loop.Model) loop.Client {
	return loop.Client{
		Model: m, Ledger: a.ledger, Agent: agent, CacheKey: a.log.Header.ID, Backoff: firstBackoff,
		Idle:    cmp.Or(time.Duration(a.settings.StreamIdleTimeout*float64(time.Second)), defaultIdle),
		OnDelta: (&textStream{agent: a, name: agent}).add,
		OnRetry: func(attempt int, wait time.Duration, err error) {
			a.events.emit(RetryEvent{Agent: agent, Attempt: attempt, Wait: wait, Err: err})
		},
	}
}

func (a *Agent) newLoop(caller *gate.Caller, m loop.Model) *loop.Loop {
	return &loop.Loop{
		Client: a.newClient(caller.Name, m),
		Host:   loop.Host{Record: a.record, Tools: caller.Tools, Perform: caller.Perform},
	}
}

// Compact replaces the older part of the conversation with a summary, as happens
// by itself when the context fills. focus, which may be empty, says what to dwell on.
func (a *Agent) Compact(ctx context.Context, focus string) error {
	ctx, leave, err := a.enter(ctx, true)
	if err != nil {
		return err
	}
	defer leave()
	if err := a.followModel(); err != nil {
		return err
	}
	return a.main.Compact(ctx, focus)
}

func (a *Agent) followModel() error {
	m := a.currentModel()
	if m.Provider == nil {
		return errNoModel
	}
	if m.Info.Name != a.main.Model.Info.Name {
		a.main.SetModel(m)
	}
	return nil
}
