package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/policy"
)

func TestKeepingAModeChangesNothingElseInTheFile(t *testing.T) {
	const line = `mode = "reversible"`
	for before, want := range map[string]string{
		"":                           "[permission]\n" + line + "\n",
		"# mine\nmax_steps = 5":      "# mine\nmax_steps = 5\n\n[permission]\n" + line + "\n",
		"[permission]":               "[permission]\n" + line + "\n",
		"permission.speculate=false": "permission." + line + "\npermission.speculate=false",

		"[permission] # mine\n# mode = 'plan'\n[undo]\n": "[permission] # mine\n" + line + "\n# mode = 'plan'\n[undo]\n",
		"[Permission]\n  Mode  = 'plan' # why\n":         "[Permission]\n  Mode  = \"reversible\" # why\n",
		"\ufeff[permission]\r\nallow = []\r\n":           "\ufeff[permission]\r\n" + line + "\r\nallow = []\r\n",

		"[[permission.rule]]\ntool = 'Bash'\naction = 'ask'\n": "[[permission.rule]]\ntool = 'Bash'\naction = 'ask'\n" +
			"\n[permission]\n" + line + "\n",
		// These are refused, and stay as they are.
		"permission = { allow = [] }": "permission = { allow = [] }",
		"[permission":                 "[permission",
		"\xff\xfe#\x00\n\x00":         "\xff\xfe#\x00\n\x00",
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		path, err := config.KeepMode(home, policy.Reversible)
		after, _ := os.ReadFile(path)
		if string(after) != want || (err != nil) != (before == want) {
			t.Errorf("%q became %q: %v", before, after, err)
		}
	}
}

func TestKeepingAModeWritesThroughALink(t *testing.T) {
	home := t.TempDir()
	dotfile := filepath.Join(t.TempDir(), "belay.toml")
	if err := os.WriteFile(dotfile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(dotfile, filepath.Join(home, "config.toml")); err != nil {
		t.Skip("needs symbolic links")
	}
	_, err := config.KeepMode(home, policy.Reversible)
	if text, _ := os.ReadFile(dotfile); err != nil || !strings.Contains(string(text), "reversible") {
		t.Errorf("the linked file holds %q: %v", text, err)
	}
}

func TestAKeptRuleIsAddedOnceAndHoldsInAnyProject(t *testing.T) {
	home := t.TempDir()
	const before = "# mine\n[permission]\nallow = ['Read']"
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(before), 0o600); err != nil {
		t.Fatal(err)
	}
	rule := policy.Rule{Tool: "WebFetch", Specifier: "domain:example.test", Action: policy.Allow}
	for range 2 {
		path, err := config.KeepRule(home, rule)
		if after, _ := os.ReadFile(path); err != nil || !strings.HasPrefix(string(after), before) {
			t.Fatalf("the file holds %q: %v", after, err)
		}
	}
	settings, err := config.Load(config.Sources{Dir: t.TempDir(), BelayHome: home})
	if err != nil || len(settings.Rules) != 2 || settings.Rules[1].String() != rule.String() {
		t.Errorf("%+v: %v", settings, err)
	}
}
