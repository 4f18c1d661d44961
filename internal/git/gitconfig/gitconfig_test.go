package gitconfig

import (
	"strings"
	"testing"
)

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

func FuzzAnUnchangedConfigIsLeftAlone(f *testing.F) {
	f.Add([]byte("[alias \"x\"] a = \"b\\\n\" ; c\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if cleaned, _ := WithoutNewPrograms(data, data); string(cleaned) != string(data) {
			t.Errorf("it became %q", cleaned)
		}
	})
}
