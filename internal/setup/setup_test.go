package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/session"
)

// resolve sets up a scratch workspace whose user has this config.toml.
func resolve(t *testing.T, toml string, request Request) *Setup {
	t.Helper()
	request.Dir = t.TempDir()
	request.Home = t.TempDir()
	request.Env = append(request.Env, "HOME="+t.TempDir())
	request.LoadSettings = true
	if err := os.WriteFile(filepath.Join(request.Home, "config.toml"), []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Resolve(request)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestProfileComesFromTheNearestSource(t *testing.T) {
	const configured = "[sandbox]\nprofile = \"read-only\"\n"
	variable := []string{"BELAY_SANDBOX=off"}
	for _, c := range []struct {
		name, toml, resumed string
		request             Request
		want                string
		required            bool
	}{
		{name: "nothing", want: DefaultProfile},
		{name: "a resumed default", resumed: DefaultProfile, want: DefaultProfile},
		{name: "settings", toml: configured, want: "read-only", required: true},
		{name: "variable", toml: configured, request: Request{Env: variable}, want: "off", required: true},
		{name: "resumed", request: Request{Env: variable}, resumed: "strict", want: "strict", required: true},
		{name: "flag", request: Request{Sandbox: "off"}, resumed: "strict", want: "off", required: true},
	} {
		s := resolve(t, c.toml, c.request).Resume(session.Settings{Sandbox: c.resumed})
		if s.Controls.Profile != c.want || s.ProfileRequired != c.required {
			t.Errorf("%s: got %s, required %v", c.name, s.Controls.Profile, s.ProfileRequired)
		}
	}
}

func TestResumingKeepsTheCeilingAndLeavesTheOriginalAlone(t *testing.T) {
	fresh := resolve(t, "max_cost = 50.0", Request{})
	resumed := fresh.Resume(session.Settings{MaxCost: 5, Sandbox: "strict"})
	if resumed.Settings.MaxCost != 5 || len(resumed.Notices()) != 1 {
		t.Errorf("resumed with $%v and %q", resumed.Settings.MaxCost, resumed.Notices())
	}
	if fresh.Settings.MaxCost != 50 || fresh.Controls.Profile != DefaultProfile || len(fresh.Notices()) != 0 {
		t.Errorf("the original became %+v", fresh)
	}
	raised := resolve(t, "", Request{MaxCost: 9}).Resume(session.Settings{MaxCost: 5})
	if raised.Settings.MaxCost != 9 {
		t.Errorf("the flag gave $%v", raised.Settings.MaxCost)
	}
}

func TestRedactorKnowsEverySourceOfSecrets(t *testing.T) {
	s := resolve(t, "[guard]\ncanaries = [\"from-the-settings\"]\ncanary_env = [\"NAMED\"]\n", Request{
		Canaries: []string{"from-the-request"},
		Env:      []string{"NAMED=from-a-named-variable", "MY_TOKEN=from-a-withheld-variable", "PLAIN=from-a-plain-variable"},
	})
	got := s.Redactor().Redact("from-the-settings from-the-request from-a-named-variable " +
		"from-a-withheld-variable from-a-plain-variable")
	if strings.Count(got, guard.Marker) != 4 || !strings.HasSuffix(got, "from-a-plain-variable") {
		t.Errorf("got %q", got)
	}
}
