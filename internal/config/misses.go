package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/policy"
)

// Misses returns a notice for each deny or ask rule that is well formed, yet hardly matches what its author had in
// mind.
func Misses(rules []policy.Rule, projectRoot string) (notices []string) {
	for _, r := range rules {
		if r.Action == policy.Allow {
			continue
		}
		if advice := miss(r, cmp.Or(r.Base, projectRoot)); advice != "" {
			notices = append(
				notices,
				printable(fmt.Sprintf("the %s rule %s (%s) may stop nothing: %s", r.Action, r, r.Source, advice)),
			)
		}
	}
	return notices
}

func miss(r policy.Rule, base string) string {
	text := r.Specifier
	if _, rest, closed := strings.Cut(text, ")"); closed && strings.Index(text, "(") >= len(text)-len(rest) {
		if _, err := policy.ParseRule(strings.TrimLeft(rest, ", ")+")", r.Action); err == nil {
			return "it reads as one rule, not several rules; give each on its own"
		}
	}
	if !slices.Contains([]string{"read", "edit", "write", "grep", "glob"}, strings.ToLower(r.Tool)) {
		return ""
	}
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	top, _, _ := strings.Cut(strings.TrimPrefix(text, "/"), "/")
	switch _, braced, _ := strings.Cut(text, "{"); {
	case strings.Contains(braced, ","):
		return "braces are not expanded; write one rule for each name"
	case top == "$HOME" || top == "${HOME}":
		return "variables are not expanded; write ~"
	case strings.HasPrefix(text, "/") && top != "" && exists("/"+top) && !exists(filepath.Join(base, top)):
		return "one slash starts at " + base + "; for an absolute path, start it with //"
	}
	return ""
}
