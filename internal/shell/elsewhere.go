package shell

import (
	"slices"
	"strings"
)

// This file applies the tables in elsewhere_table.go. They only spare the person an attempt that the
// fence would refuse, so a miss costs a failed command and never lets anything through.

// A Consequence is what a command does that no rewind takes back. It completes the sentence "It …".
type Consequence string

// The consequences.
const (
	changesRepository Consequence = "changes a remote repository"
	changesService    Consequence = "can change things on a remote service"
	changesRegistry   Consequence = "changes a package registry"
	changesDatabase   Consequence = "can change a database on another machine"
	sendsData         Consequence = "sends data to another machine"
	runsRemotely      Consequence = "acts on another machine"
	raisesPrivileges  Consequence = "runs with another user's privileges"
	drivesContainers  Consequence = "drives containers or virtual machines, which the sandbox does not hold"
	installsGlobally  Consequence = "changes what is installed outside the workspace"
	changesMachine    Consequence = "acts on this machine outside the workspace"
	changesLogin      Consequence = "changes your stored logins or settings"
)

// consequenceOf looks a command up in the tables. It returns "" for one that is not known to act elsewhere.
func consequenceOf(args []arg) Consequence {
	args = behindRunners(args)
	name, rest := packageName(args[0].text), args[1:]
	words := texts(rest)
	if onlyAsksForHelp(words) {
		return ""
	}
	for _, entry := range alwaysElsewhere {
		if listed(entry.programs, name) {
			return entry.consequence
		}
	}
	if consequence, decided := consequenceByArguments(name, rest); decided {
		return consequence
	}
	if name == "git" {
		words = words[gitSubcommand(words):]
	}
	if rehearses(name, words) {
		return ""
	}
	for _, entry := range elsewhereBySubcommand {
		if listed(entry.programs, name) && entry.matches(words) {
			return entry.consequence
		}
	}
	if listed(serviceClients, name) && serviceWrites(name, words) {
		return changesService
	}
	return ""
}

func onlyAsksForHelp(words []string) bool {
	if len(words) == 1 && listed("-h -v -V version help", words[0]) {
		return true
	}
	return len(words) > 0 && len(words) <= 4 && listed("--help --version", words[len(words)-1])
}

// rehearses reports whether a command is told to change nothing, or only a local copy of its service.
func rehearses(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return listed("--dry-run --dry-run=client --dry-run=true --dryrun", word) ||
			word == "--local" && listed(haveLocalCopy, name)
	})
}

// packageName is a program's name without its directory, its scope or its version: firebase-tools@13 is firebase.
func packageName(program string) string {
	if version := strings.LastIndexByte(program, '@'); version > 0 && !strings.Contains(program[version:], "/") {
		program = program[:version]
	}
	if scope, name, scoped := strings.Cut(program, "/"); scoped && strings.HasPrefix(scope, "@") && name == "cli" {
		return scope[1:]
	}
	name := programName(program)
	if listed("firebase-tools netlify-cli eas-cli aws-cdk vercel-cli", name) {
		return strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(name, "-tools"), "-cli"), "aws-")
	}
	if strings.HasPrefix(name, "pip3") {
		return "pip"
	}
	return name
}

// leadingWords returns the first words that are not options. The value of an option may be among them.
func leadingWords(words []string, most int) []string {
	var leading []string
	for _, word := range words {
		if word == "--" || len(leading) == most {
			break
		}
		if !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "+") {
			leading = append(leading, word)
		}
	}
	return leading
}

// subcommandStarts returns where the subcommand may start: at the first word, or after an option's value.
func subcommandStarts(words []string) (starts []int) {
	for i, word := range words {
		if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") {
			continue
		}
		starts = append(starts, i)
		if i == 0 || !strings.HasPrefix(words[i-1], "-") || strings.Contains(words[i-1], "=") {
			break
		}
	}
	return starts
}

// A subcommandEntry says that some programs act elsewhere under some of their subcommands.
type subcommandEntry struct {
	programs string
	// subcommands lists the first words. Where it takes two, they are joined by a slash.
	subcommands string
	// with, if set, lists options of which one must be given too.
	with string
	// anywhere is for build tools, which take any number of tasks. A task may be qualified, as in :lib:publish.
	anywhere    bool
	consequence Consequence
}

func (e subcommandEntry) matches(words []string) bool {
	if e.with != "" && !slices.ContainsFunc(words, func(word string) bool { return listed(e.with, word) }) {
		return false
	}
	if e.anywhere {
		return slices.ContainsFunc(words, func(word string) bool {
			return listed(e.subcommands, word) || listed(e.subcommands, word[strings.LastIndexByte(word, ':')+1:])
		})
	}
	return slices.ContainsFunc(subcommandStarts(words), func(start int) bool {
		firstTwo := strings.Join(leadingWords(words[start:], 2), "/")
		return listed(e.subcommands, words[start]) || listed(e.subcommands, firstTwo)
	})
}

// serviceWrites judges a service's client by the first verb among its words. Such clients
// have too many verbs to list, so one that is not known to read or to stay here counts as a write.
func serviceWrites(name string, words []string) bool {
	const deepest = 6 // as in: gcloud --project p compute instances list
	leading := leadingWords(words, deepest)
	if len(leading) == 0 {
		return listed(actWithoutSubcommand, name)
	}
	for i, word := range leading {
		if listed(harmlessSubcommands, name+"/"+word) {
			return false
		}
		if i+1 < len(leading) && listed(harmlessSubcommands, name+"/"+word+"/"+leading[i+1]) {
			return false
		}
		if listed(verbsAsNouns, name+"/"+word) {
			continue
		}
		// describe-instances starts with its verb, and config:set ends with it.
		verb, _, _ := strings.Cut(word[strings.LastIndexByte(word, ':')+1:], "-")
		switch {
		case listed(writingVerbs, verb):
			return true
		case listed(readingVerbs, verb), i == 0 && listed(localVerbs, verb):
			return false
		}
	}
	return true
}

// behindRunners returns the command that npx, uv run and their like would start, or else args.
func behindRunners(args []arg) []arg {
	for range maxDepth {
		start := runnerLength(texts(args))
		if start == 0 {
			break
		}
		args = args[start:]
		if u, wraps := unwrap(args); wraps && len(u.command) > 0 && programName(args[0].text) != "sudo" {
			args = u.command
		}
	}
	return args
}

// runnerLength returns how many words come before the program that a runner starts, or 0 if there is no runner.
func runnerLength(words []string) int {
	name := programName(words[0])
	at := skipRunnerOptions(words, 1)
	switch {
	case strings.HasPrefix(name, "python") || name == "py":
		if len(words) > 2 && words[1] == "-m" {
			return 2
		}
		return 0
	case listed(runnersUpToDashes, name):
		at = slices.Index(words, "--") + 1
	case listed(runners, name):
	case at < len(words) && listed(runners, name+"/"+words[at]):
		at = skipRunnerOptions(words, at+1)
	case at+1 < len(words) && listed(runners, name+"/"+words[at]+"/"+words[at+1]):
		at = skipRunnerOptions(words, at+2)
	case at < len(words) && listed("pnpm yarn bun", name) && listed(serviceClients, words[at]):
	default:
		return 0
	}
	if at >= len(words) {
		return 0
	}
	return at
}

func skipRunnerOptions(words []string, at int) int {
	for at < len(words) && (strings.HasPrefix(words[at], "-") || isAssignment(words[at])) {
		if listed(runnerOptionsWithValue, words[at]) {
			at++
		}
		at++
	}
	return at
}
