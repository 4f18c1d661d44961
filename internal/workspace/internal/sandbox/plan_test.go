//go:build unix

package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/internal/intercept"
)

// The back ends that can run here are tested with real commands, beside the runner.

func scratch(t *testing.T) *Sandbox {
	base, _ := filepath.EvalSymlinks(t.TempDir())
	workspace := filepath.Join(base, `w") (allow default`)
	return New(Config{
		Roots: []string{workspace}, BelayHome: filepath.Join(workspace, "state"), UserHome: filepath.Join(base, "home"), Temp: filepath.Join(base, "tmp"),
		Environ: []string{"PATH=/nonexistent"},
	})
}

func TestSeatbeltProfileDeniesAfterItAllowsAndKeepsPathsOutOfItsText(t *testing.T) {
	s := scratch(t)
	for profile, network := range map[string]bool{WorkspaceWrite: true, ReadOnly: false, Strict: false} {
		args := s.Plan(Seatbelt, profile, false).seatbeltArgs()
		text := args[len(args)-2]
		at := func(rule, path string) int {
			i := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "="+path) })
			name, _, _ := strings.Cut(args[max(i, 0)], "=")
			return strings.Index(text, fmt.Sprintf("(%s (subpath (param %q)))", rule, name))
		}
		workspace := at("allow file-read-data file-write*", s.Roots[0])
		for what, holds := range map[string]bool{
			"no path is in the text":     !strings.Contains(text, s.Roots[0]) && strings.Count(text, "(") == strings.Count(text, ")"),
			"the workspace is writable":  workspace > 0 == (profile != ReadOnly),
			"temp is writable":           at("allow file-read-data file-write*", s.Temp) > 0,
			"settings are protected":     at("deny file-write*", filepath.Join(s.Roots[0], ".claude")) > workspace || profile == ReadOnly,
			"Belay's home is closed":     at("deny file-read-data file-write*", s.BelayHome) > max(workspace, 0),
			"only strict hides the rest": at("allow file-read-data", "/") > 0 == (profile != Strict),
			"the network is as promised": strings.Contains(text, `(deny network-outbound (remote ip "*:*"))`) != network,
		} {
			if !holds {
				t.Errorf("%s: not so: %s\n%s", profile, what, text)
			}
		}
	}
}

func TestGuardRefusesOtherHostsOnlyWithoutANetwork(t *testing.T) {
	for profile, want := range map[string]bool{WorkspaceWrite: true, ReadOnly: false, Strict: false} {
		g := (&Backend{Name: Landlock}).Guard(scratch(t).Plan(Seatbelt, profile, false))
		if g.Allow(intercept.Event{Op: intercept.Dial}) != want || strings.Contains(fmt.Sprint(g.Refusals(true)), "--sandbox") == want {
			t.Errorf("%s: %q", profile, g.Refusals(true))
		}
	}
}
