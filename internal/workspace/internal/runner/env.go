package runner

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// unattended keeps programs from waiting for a person who is not there. Git
// takes a prepared message as it is, and refuses an empty one.
var unattended = []string{
	"PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "EDITOR=false", "VISUAL=false", "GIT_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0", "TERM=dumb",
}

var coreVariables = []string{
	"HOME", "LOGNAME", "PATH", "SHELL", "USER", "USERNAME", "TMPDIR", "TEMP", "TMP", "LANG", "LC_*", "TZ",
	"SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name))
		return matched
	})
}

// apply returns the environment of commands, and what it withholds of environ.
func (p EnvPolicy) apply(environ []string) (env, withheld []string) {
	included := func(name string) bool { return len(p.IncludeOnly) == 0 || matchesAny(p.IncludeOnly, name) }
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		inherited := p.Inherit != "none" && (p.Inherit != "core" || matchesAny(coreVariables, name))
		secret := !p.IgnoreDefaultExcludes && (strings.Contains(upper, "KEY") || strings.Contains(upper, "SECRET") || strings.Contains(upper, "TOKEN"))
		if inherited && !secret && !matchesAny(p.Exclude, name) && included(name) {
			env = append(env, entry)
		} else {
			withheld = append(withheld, entry)
		}
	}
	// Git refuses to run if its count names a GIT_CONFIG_KEY_n that is not there.
	if slices.ContainsFunc(withheld, func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG_KEY_") }) {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG_COUNT=") })
	}
	env = append(env, unattended...) // of two entries for a name, a process gets the later
	for _, name := range slices.Sorted(maps.Keys(p.Set)) {
		if included(name) {
			env = append(env, name+"="+p.Set[name])
		}
	}
	return env, withheld
}
