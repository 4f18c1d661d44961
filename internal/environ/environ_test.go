package environ

import (
	"strings"
	"testing"
)

func TestPolicyAppliesInOrder(t *testing.T) {
	environ := []string{"HOME=/h", "CI_JOB=1", "my_Token=t", "PLAIN=p"}
	for want, policy := range map[string]Policy{
		"HOME=/h CI_JOB=1 PLAIN=p":            {},
		"HOME=/h CI_JOB=1 my_Token=t PLAIN=p": {IgnoreDefaultExcludes: true},
		"HOME=/h":                             {Inherit: "core"},
		"API_KEY=set":                         {Inherit: "none", Set: map[string]string{"API_KEY": "set"}},
		"HOME=/h PLAIN=p CI_X=1":              {Exclude: []string{"ci_*"}, Set: map[string]string{"CI_X": "1"}},
		"PLAIN=p":                             {IncludeOnly: []string{"PL?IN", "MY_TOKEN"}, Set: map[string]string{"A": "1"}},
	} {
		env, _ := policy.Apply(environ)
		chosen := strings.Replace(strings.Join(env, " "), strings.Join(unattended, " "), "", 1)
		if got := strings.Join(strings.Fields(chosen), " "); got != want {
			t.Errorf("%+v gives %q, want %q", policy, got, want)
		}
	}
}

func TestLaterEntryWins(t *testing.T) {
	if got := Get([]string{"A=1", "AB=2", "A=3"}, "A"); got != "3" {
		t.Errorf("got %q", got)
	}
}
