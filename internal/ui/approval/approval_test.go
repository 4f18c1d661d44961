package approval_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ui/approval"
	"github.com/belay/belay/policy"
)

func TestFactsStartWithWhatLastsAndRepeatNothing(t *testing.T) {
	const taint = `it echoes "x" from untrusted content`
	for repeated, request := range map[string]belay.Request{
		"git push": {Tool: "bash", Subject: "git push", Description: "no rule allows `git push`",
			Uncovered: []string{"`git push`"}},
		"src/a.go": {Tool: "edit", Subject: "src/a.go", Description: "no rule allows writing src/a.go",
			Uncovered: []string{"writing src/a.go"}},
		taint: {Tool: "bash", Subject: "x", Description: taint, Taint: taint},
	} {
		request.Kind = belay.RequestCall
		request.Lasting = "it lasts"
		facts := approval.Facts(request)
		shown := request.Subject + fmt.Sprint(facts)
		if !strings.HasSuffix(facts[0].Text, "it lasts") || strings.Count(shown, repeated) != 1 {
			t.Errorf("it shows %s", shown)
		}
	}
}

func TestOffersLeadWithReversibleModeAndAreAtMostThree(t *testing.T) {
	rules := []policy.Rule{{Tool: "WebFetch", Specifier: "domain:example.test"}}
	for _, c := range []struct {
		request belay.Request
		mode    policy.Mode
		want    []approval.OfferKind
	}{
		{belay.Request{Tool: "bash", Spared: true}, policy.Default,
			[]approval.OfferKind{approval.Reversible, approval.ForSession, approval.ForProject}},
		{belay.Request{Tool: "edit", Spared: true}, policy.Default,
			[]approval.OfferKind{approval.Reversible, approval.AllEdits, approval.ForProject}},
		{belay.Request{Tool: "fetch"}, policy.Default, []approval.OfferKind{approval.ForSession, approval.ForProject}},
		{belay.Request{Tool: "fetch"}, policy.Reversible,
			[]approval.OfferKind{approval.ForProject, approval.Everywhere}},
	} {
		c.request.Suggest = rules
		circumstances := approval.Circumstances{Mode: c.mode, MaySwitch: true, RulesFit: true, MayStore: true}
		var got []approval.OfferKind
		for _, offer := range approval.Offers(c.request, circumstances) {
			got = append(got, offer.Kind)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s in %s mode: got %v, want %v", c.request.Tool, c.mode, got, c.want)
		}
	}
}
