package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/policy"
)

// Approver puts a question, known by id, to the person.
type Approver func(ctx context.Context, id string, question gate.Question) (Answer, error)

// Answer is the person's answer. belay.Answer describes the fields.
type Answer struct {
	Allow    bool
	Feedback string
	Remember []policy.Rule
}

// approvals takes the gate's questions to the host, and keeps the rules that come back.
type approvals struct {
	agent     *Agent
	approve   Approver
	storeRule func(policy.Rule) error
	asked     atomic.Int64
}

func (p *approvals) ask(ctx context.Context, question gate.Question) (gate.Answer, error) {
	a := p.agent
	a.Events.flush() // the person sees all that led to the question
	id := a.log.Header.ID + "-" + strconv.FormatInt(p.asked.Add(1), 10)
	answer, err := p.approve(ctx, id, question)
	answered := err == nil && ctx.Err() == nil
	rememberable := question.Kind == gate.AboutCall || question.Kind == gate.AboutHost
	if answered && rememberable && len(answer.Remember) > 0 {
		err = p.remember(answer.Remember)
	}
	a.conversation.heard(answer.Feedback)
	return gate.Answer{Allow: answer.Allow, Feedback: answer.Feedback}, err
}

func (p *approvals) remember(rules []policy.Rule) error {
	rules = slices.Clone(rules)
	for i := range rules {
		rules[i].Grant = rules[i].Action == policy.Allow && !allowsHostEverywhere(rules[i])
		rules[i].Source = cmp.Or(rules[i].Source, "prompt")
	}
	if err := p.agent.Controls.AddRules(rules...); err != nil {
		return err
	}
	for _, rule := range rules {
		if err := p.store(rule); err != nil {
			const message = "%s holds for this session only, because it could not be stored: %v"
			return p.agent.gate.Notice(fmt.Sprintf(message, rule, err))
		}
	}
	return nil
}

// allowsHostEverywhere reports whether a rule belongs in the user's config. Grants hold for one project only.
func allowsHostEverywhere(rule policy.Rule) bool {
	return rule.Scope == policy.User && rule.Action == policy.Allow && strings.HasPrefix(rule.Specifier, "domain:")
}

func (p *approvals) store(rule policy.Rule) error {
	s := p.agent.setup
	switch {
	case cmp.Or(rule.Scope, policy.Session) == policy.Session:
		return nil
	case p.storeRule != nil:
		return p.storeRule(rule)
	case s.LoadSettings && allowsHostEverywhere(rule):
		_, err := config.KeepRule(s.Home.Dir, rule)
		return err
	case s.LoadSettings && rule.Grant:
		return config.Grants{BelayHome: s.Home.Dir, ProjectRoot: s.Settings.ProjectRoot}.Add(rule)
	}
	return nil
}
