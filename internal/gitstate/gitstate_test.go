package gitstate

import (
	"crypto/sha1" //nolint:gosec // git's file format
	"strings"
	"testing"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/session"
)

// Comparing and restoring are tested with real git, beside the runner.

func TestNewSettingsThatRunAProgramAreFoundHoweverTheyAreWritten(t *testing.T) {
	const before = "[core]\n\tpager = less\n"
	for added, want := range map[string]string{
		"[branch \"a]b\"]\n\tremote = origin\n# pager = x\n": "",
		"[core]\n\tfsmonitor = true\n":                       "",
		"[CORE] FsMonitor=./x\r\n":                           "core.fsmonitor",
		"[user]\nname = \"a\\\n[x]\"\n[core]\nsshCommand=x":  "core.sshcommand",
		"[user]\nname = a # \\\n[core]\nhooksPath=x":         "core.hookspath",
		"[filter.x]\nclean = x\n[include]\npath = y\n":       "filter.x.clean include.path",
		"[submodule \"s\"]\nupdate = \"!x\"\n":               "submodule.s.update",
	} {
		cleaned, keys := WithoutNewPrograms([]byte(before), []byte(before+added))
		if _, left := WithoutNewPrograms([]byte(before), cleaned); strings.Join(keys, " ") != want || left != nil {
			t.Errorf("%q: found %q, left %q", added, keys, left)
		}
	}
}

func TestPlanRefusesNamesThatAreNoValues(t *testing.T) {
	for _, name := range []string{"config", "hooks/pre-commit", "refs/../config", `refs/..\config`, "/refs/x", "packed-refs"} {
		if _, err := Plan(t.TempDir(), []session.GitValue{{Name: name, Before: "x"}}, blob.New(t.TempDir())); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestMissingCopyOfTheIndexIsAnError(t *testing.T) {
	if _, err := Plan(t.TempDir(), []session.GitValue{{Name: "index", Before: blob.Sum([]byte("x"))}}, blob.New(t.TempDir())); err == nil {
		t.Error("planned without it")
	}
}

func FuzzIndexAndConfig(f *testing.F) {
	one, _ := mergeIndex(index{}, index{}, index{entries: []entry{{"f", make([]byte, statSize+sha1.Size+2)}}}, sha1.Size)
	f.Add(one)
	f.Add([]byte("[alias \"x\"] a = \"b\\\n\" ; c\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if ix := parseIndex(data, sha1.Size); ix.whole {
			if merged, _ := mergeIndex(ix, index{}, index{}, sha1.Size); len(parseIndex(merged, sha1.Size).entries) != len(ix.entries) {
				t.Error("entries were lost")
			}
		}
		if cleaned, _ := WithoutNewPrograms(data, data); string(cleaned) != string(data) {
			t.Error("an unchanged config was changed")
		}
	})
}
