package shell_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/policy"
)

// fenceLets closes the home to reads, and all but the workspace and the temp directory to writes.
func (s site) fenceLets(kind policy.Kind, path string) bool {
	if kind == policy.Write {
		return fspath.Within(path, s.ws) || fspath.Within(path, s.temp)
	}
	return !fspath.Within(path, s.home)
}

func (s site) fencedCall(tool, subject string) policy.Call {
	subject, withCredentials := strings.CutPrefix(subject, "(with_credentials) ")
	call := s.call(tool, strings.ReplaceAll(subject, "{home}", s.home))
	call.Confined = true
	call.FenceLets = s.fenceLets
	call.WithCredentials = withCredentials
	return call
}

// outcome names a decision by the words of reversible.txt.
func outcome(d policy.Decision) string {
	switch {
	case d.Action == policy.Allow && d.RemoteRead:
		return "reads"
	case d.Action == policy.Allow && d.Fenced:
		return "fenced"
	case d.Fenced:
		return "ask-fenced"
	}
	return string(d.Action)
}

func TestReversibleModeAsksOnlyAboutWhatLeavesTheFence(t *testing.T) {
	s := newSite(t)
	for _, c := range casesIn(t, "reversible.txt") {
		c.Mode = policy.Reversible
		if d := s.policy(t, c).Decide(s.fencedCall(c.Tool, c.Subject)); outcome(d) != c.Want {
			t.Errorf("%q (allow %q, ask %q): want %s, got %s: %s",
				c.Subject, c.Allow, c.Ask, c.Want, outcome(d), d.Reason)
		}
	}
}

func TestWithoutAFenceReversibleModeDecidesAsAcceptEdits(t *testing.T) {
	s := newSite(t)
	for _, c := range append(casesIn(t, "reversible.txt"), commandCases(t)...) {
		call := s.fencedCall(c.Tool, c.Subject)
		call.FenceLets = nil
		c.Mode = policy.AcceptEdits
		want := outcome(s.policy(t, c).Decide(call))
		c.Mode = policy.Reversible
		if got := outcome(s.policy(t, c).Decide(call)); got != want {
			t.Errorf("%q: got %s, want %s", c.Subject, got, want)
		}
	}
}

func TestAQuestionShowsThePartThatLeavesTheFence(t *testing.T) {
	s := newSite(t)
	p := s.policy(t, testCase{Mode: policy.Reversible})
	d := p.Decide(s.fencedCall("bash", "make && git commit -m x && git push origin main"))
	if got := fmt.Sprint(d.Uncovered); got != "[`git push origin main`]" || d.Suggest != nil {
		t.Errorf("it shows %s, and offers %v", got, d.Suggest)
	}
}

func TestTheGrantsOfferedInReversibleModeAnswerTheirQuestion(t *testing.T) {
	s := newSite(t)
	for _, c := range casesIn(t, "reversible.txt") {
		c.Mode = policy.Reversible
		call := s.fencedCall(c.Tool, c.Subject)
		grants := s.policy(t, c).Decide(call).Suggest
		if after := s.policy(t, c, grants...).Decide(call); len(grants) > 0 && after.Action != policy.Allow {
			t.Errorf("%q after granting %v: %s", c.Subject, grants, after.Reason)
		}
	}
}

func TestAGrantForAReadCoversNoWrite(t *testing.T) {
	s := newSite(t)
	for read, writes := range map[string][]string{
		"gh api graphql -f query='{ viewer { id } }'": {
			"gh api graphql -f query='mutation { x }'", "gh api graphql -F query=@q", `gh api graphql -f query="$Q"`,
		},
		"gh api repos/a/b/issues": {
			"gh api repos/a/b/issues -f title=x", "gh api repos/a/b/issues -XDELETE", "gh api repos/a/b/issues $MORE",
			"timeout 9 gh api repos/a/b/issues --input body.json",
		},
		"heroku logs --tail":              {"heroku apps:destroy x"},
		"aws ec2 describe-instances":      {"aws ec2 terminate-instances"},
		"gcloud compute instances list":   {"gcloud compute instances delete x"},
		"kubectl config current-context":  {"kubectl config delete-context x"},
		"curl https://example.test/items": {"curl https://example.test/items -X DELETE"},
	} {
		grants := s.policy(t, testCase{}).Decide(s.call("bash", read)).Suggest
		granted := s.policy(t, testCase{}, grants...)
		if d := granted.Decide(s.call("bash", read)); d.Action != policy.Allow {
			t.Errorf("%v does not cover %q", grants, read)
		}
		for _, write := range writes {
			if d := granted.Decide(s.call("bash", write)); d.Action != policy.Ask {
				t.Errorf("%v covers %q", grants, write)
			}
		}
	}
}

func TestADenialInPlanModeNamesThePartAndWhatWouldPass(t *testing.T) {
	s := newSite(t)
	d := s.policy(t, testCase{Mode: policy.Plan}).Decide(s.call("bash", "ls && make lint | head"))
	if !strings.Contains(d.Reason, "`make lint`") || !strings.Contains(d.Reason, "git log") {
		t.Error(d.Reason)
	}
}
