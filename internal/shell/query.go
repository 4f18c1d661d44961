package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// reportsVersion are the programs that, asked for their version, run nothing that a project supplies.
// Yarn, pnpm, Cargo, Maven and Gradle are not among them: a file in the project can name what they start.
const reportsVersion = "node npm deno bun python python3 pip pip3 uv ruby perl php java javac gcc g++ cc clang make " +
	"cmake git gh docker curl jq rg bash zsh sqlite3 psql"

// queriesToolchain reports whether a command only asks a toolchain about itself or about the project's packages.
func (w *walker) queriesToolchain(name string, args []arg, at dirs) bool {
	if len(args) == 0 || slices.ContainsFunc(args, func(a arg) bool { return a.runTime || a.globs() }) {
		return false
	}
	words := texts(args)
	if name == "go" {
		return w.queriesGo(words, at)
	}
	asksVersion := words[0] == "--version" || words[0] == "-v" && listed("node npm", name) ||
		words[0] == "-V" && listed("python python3", name) || words[0] == "-version" && listed("java javac", name)
	return len(words) == 1 && asksVersion && listed(reportsVersion, name)
}

func (w *walker) queriesGo(words []string, at dirs) bool {
	var options string
	switch words[0] {
	case "version":
		return len(words) == 1
	case "doc":
		options = "-all -c -cmd -short -src -u"
	case "list":
		options = "-deps -e -f -find -json -m -test -tags"
	default:
		return false
	}
	for _, word := range words[1:] {
		option, _, _ := strings.Cut(word, "=")
		unlisted := strings.HasPrefix(word, "-") && !listed(options, option)
		leavesProject := rooted(word) || strings.HasPrefix(word, "~") || strings.Contains(word, "@") ||
			slices.Contains(strings.Split(word, "/"), "..")
		if unlisted || leavesProject {
			return false
		}
	}
	// Go asks git for the version of a main package.
	return !slices.ContainsFunc(at, func(dir string) bool { return dir == unknownDir || w.gitRunsPrograms(dir) })
}

// reachingJQ finds the words with which a jq program reads the environment or other files.
// A field may have such a name.
var reachingJQ = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^.\w]|\.\.)(env|ENV|import|include|modulemeta|get_search_list)\b`)
})

// sortJQ records jq's files, and reports whether its program only filters them.
func sortJQ(p *parsed) bool {
	operands := p.operands
	if p.has("-f --from-file") || len(operands) == 0 {
		p.reads = append(p.reads, operands...)
		return false
	}
	// --arg NAME VALUE has a second value, which passed for an operand. Any of them may then be the program or a file.
	programs, files := operands[:1], operands[1:]
	if p.has("--arg --argjson") {
		programs = operands
	}
	p.reads = append(p.reads, files...)
	return !p.unknown && !slices.ContainsFunc(programs, func(v value) bool { return reachingJQ().MatchString(v.text) })
}
