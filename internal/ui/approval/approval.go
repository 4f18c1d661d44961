// Package approval says what a question shows and offers, for the terminal and for editors alike.
// Its texts come from the model, so a front end must redact them and make them safe to show.
package approval

import (
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ui/toolview"
	"github.com/belay/belay/policy"
)

// Fact is a line below a question's subject.
type Fact struct {
	Label, Text string
	Alarming    bool
}

// Facts say first what cannot be undone, and then why the person is asked. None repeats the subject or another fact.
func Facts(request belay.Request) []Fact {
	undo := Fact{Label: "Undo", Text: "/rewind takes back what it changes in the workspace"}
	if !request.Undoable {
		lasting := "/rewind cannot take back all of it: " + request.Lasting
		undo = Fact{Label: "Undo", Text: lasting, Alarming: true}
	}
	why := Fact{Label: "Why", Text: withoutSubject(request.Description, request), Alarming: request.Taint != ""}
	facts := []Fact{undo, why}
	if request.Taint != "" && !strings.Contains(request.Description, request.Taint) {
		facts = append(facts, Fact{Label: "Tainted", Text: request.Taint, Alarming: true})
	}
	others := slices.DeleteFunc(slices.Clone(request.Uncovered), func(part string) bool {
		return strings.Contains(request.Description, part) || part == quoted(request.Subject)
	})
	if len(others) > 0 && request.Kind == belay.RequestCall {
		facts = append(facts, Fact{Label: "Also", Text: strings.Join(others, "; ")})
	}
	if request.Sandbox == belay.SandboxOff && request.Kind == belay.RequestCall {
		facts = append(facts, Fact{Label: "Sandbox", Text: "none", Alarming: true})
	}
	return facts
}

func quoted(command string) string { return "`" + strings.TrimSpace(command) + "`" }

// withoutSubject has a reason refer to the subject, which stands above it, where it would spell it out again.
func withoutSubject(reason string, request belay.Request) string {
	if request.Kind == belay.RequestHost && len(request.Uncovered) == 1 {
		return strings.Replace(reason, request.Uncovered[0], "it", 1)
	}
	if toolview.Of(request.Tool).NamesFile {
		return strings.Replace(reason+" ", "ing "+request.Subject+" ", "ing it ", 1)
	}
	return strings.Replace(reason, quoted(request.Subject), "it", 1)
}

// OfferKind is a way to say yes for more than this once.
type OfferKind int

// The kinds of offer, in the order in which they are made.
const (
	Reversible OfferKind = iota // switch to reversible mode
	AllEdits                    // switch to acceptEdits mode
	ForSession                  // remember the rules until the session ends
	ForProject                  // store them as grants for this project
	Everywhere                  // store them in the user's config
)

// Offer is a choice between a question's "Yes" and its "No".
type Offer struct {
	Kind OfferKind
	// Mode, if set, is to be put in force before the answer is given.
	Mode     policy.Mode
	Remember []policy.Rule
}

// Circumstances say what a front end is able to offer.
type Circumstances struct {
	Mode policy.Mode
	// MaySwitch is false where reversible mode may not be chosen.
	MaySwitch bool
	// RulesFit is false where the suggested rules are too long to show whole.
	RulesFit bool
	// MayStore allows what outlasts the session.
	MayStore bool
}

// Offers returns the choices between "Yes" and "No" for a call or a host. There are at most three.
func Offers(request belay.Request, c Circumstances) []Offer {
	var offers []Offer
	remember := func(kind OfferKind, scope policy.Scope) {
		rules := slices.Clone(request.Suggest)
		for i := range rules {
			rules[i].Scope = scope
		}
		if len(rules) > 0 && c.RulesFit {
			offers = append(offers, Offer{Kind: kind, Remember: rules})
		}
	}
	if AboutHost(request, c.Mode) && c.MayStore {
		remember(ForProject, policy.Project)
		remember(Everywhere, policy.User)
		return offers
	}
	if request.Spared && c.MaySwitch {
		offers = append(offers, Offer{Kind: Reversible, Mode: policy.Reversible})
	}
	if toolview.Of(request.Tool).Kind == toolview.Edit && c.Mode == policy.Default {
		offers = append(offers, Offer{Kind: AllEdits, Mode: policy.AcceptEdits})
	} else {
		remember(ForSession, policy.Session)
	}
	if c.MayStore {
		remember(ForProject, policy.Project)
	}
	return offers
}

// AboutHost reports whether a request is the fence's question, which a fetch shares in reversible mode.
func AboutHost(request belay.Request, mode policy.Mode) bool {
	fetches := toolview.Of(request.Tool).Kind == toolview.Fetch &&
		slices.ContainsFunc(request.Suggest, func(rule policy.Rule) bool { return rule.Specifier != "" })
	return request.Kind == belay.RequestHost || fetches && mode == policy.Reversible
}

// RuleNames lists a request's suggested rules.
func RuleNames(request belay.Request) string {
	var names []string
	for _, rule := range request.Suggest {
		names = append(names, rule.String())
	}
	return strings.Join(names, ", ")
}
