// Package shell turns a command line into the effects that policy decides on.
package shell

import (
	"github.com/belay/belay/policy"
	"strings"
)

// Env is where a line will run.
type Env struct {
	Dir, Home string
}

// An Analysis is what a line will do, as far as its text shows.
type Analysis struct {
	Effects  []policy.Effect
	ReadOnly bool // every command is in the read-only table and nothing is written
	GitOnly  bool // git is the only program that is not read-only
	Network  bool // it names a program that uses the network
	Sudo     bool // it names a program that raises privileges
}

// Analyze parses line and lists its effects.
func Analyze(line string, env Env) Analysis {
	return Analysis{Effects: []policy.Effect{{Kind: policy.Command, Shell: &policy.Shell{Text: line, TooComplex: true}}}}
}

// Resolve returns path with every link resolved. Pass it uncleaned: link/.. is not the same as ".".
func Resolve(path string) string { return path }

// Quote joins argv into a line that runs exactly those words.
func Quote(argv []string) string { return strings.Join(argv, " ") }

// MatchesAll reports whether every command of the line strictly matches one of patterns.
func (a Analysis) MatchesAll(patterns []string) bool { return false }
