package shell

import (
	"slices"
	"strings"
)

// What the suggestions go by. Lists are separated by blanks.
const (
	destructive = "rm rmdir unlink mv cp ln dd shred truncate tee install chmod chown chgrp kill pkill killall mkfs " +
		"mount umount shutdown reboot rsync scp curl wget nc http https xh sed find tar crontab export declare alias " +
		"set shopt hash rimraf"
	interpreters = "sh bash dash zsh ksh ash mksh fish pwsh node deno ruby perl php lua tclsh osascript Rscript " +
		"awk gawk mawk psql mysql mariadb mongosh redis-cli sqlite3 source . java tsx ts-node zx"
	launchers = "npx bunx pnpx uvx pipx sudo doas su env xargs exec command builtin ssh watch parallel trap timeout " +
		"time nice nohup stdbuf setsid flock strace"
	riskySubcommands = "push reset clean restore checkout rebase config rm rmi prune delete destroy apply publish " +
		"uninstall remove exec x dlx run tool filter-branch bisect submodule drop clear"
	// subcommandGroups say nothing without the word that follows them.
	subcommandGroups = "npm/run pnpm/run yarn/run bun/run git/stash git/remote git/worktree go/mod " +
		"docker/compose docker/container docker/image docker/volume docker/system " +
		"podman/compose podman/container podman/image podman/volume podman/system"
	// packageSelectors choose a package of a monorepo, before the script's name.
	packageSelectors = "pnpm/--filter pnpm/-F pnpm/-C pnpm/--dir bun/--filter npm/-w npm/--workspace npm/--prefix " +
		"yarn/workspace yarn/--cwd"
)

// suggestion returns the specifier to offer for "always allow", or "".
func suggestion(args []arg, in invocation) string {
	name := programName(args[0].text)
	readsProgram := in.input != nil || !slices.ContainsFunc(texts(args[1:]), func(word string) bool {
		return !strings.HasPrefix(word, "-") || word == "--version"
	})
	switch {
	case in.moreArgs || !plainWord(args, 0) || name == "eval":
		return ""
	case isInterpreter(name) && readsProgram:
		return "" // its program is on standard input, which no rule sees
	}
	length := prefixLength(args)
	if length == 0 {
		return exactly(args)
	}
	return strings.Join(texts(args[:length]), " ") + " *"
}

func isInterpreter(name string) bool {
	return listed(interpreters, name) || strings.HasPrefix(name, "python")
}

// plainWord reports whether the word at i is no option, and means the same in a rule as in the line.
func plainWord(args []arg, i int) bool {
	return i < len(args) && unquoted(args[i]) && args[i].text[0] != '-'
}

func unquoted(a arg) bool {
	return a.raw == a.text && a.text != "" && !strings.ContainsAny(a.text, "*?[$")
}

// prefixLength returns how many words say what a command does whatever follows them, or 0 if only all of them do.
func prefixLength(args []arg) int {
	name, words := programName(args[0].text), texts(args)
	if runner := runnerLength(words); runner > 0 {
		return prefixBehind(args, runner)
	}
	switch {
	case isInterpreter(name), listed(destructive, name), listed(launchers, name), strings.HasPrefix(name, "mkfs."),
		apiCallMayWrite(args):
		return 0
	case len(words) > 3 && listed(packageSelectors, name+"/"+words[1]) && unquoted(args[2]):
		if length := prefixLength(append(args[:1:1], args[3:]...)); length > 1 {
			return length + 2
		}
		return 0
	case name == "git" && len(words) > 2 && words[1] == "checkout" && words[2] == "-b":
		return 3
	case listed(serviceClients, name):
		return servicePrefix(args)
	case !listed(withSubcommands, name):
		return 1
	case !plainWord(args, 1):
		return 0
	case listed(subcommandGroups, name+"/"+words[1]):
		if !plainWord(args, 2) || listed(riskySubcommands, words[2]) {
			return 0
		}
		return 3
	case listed(riskySubcommands, words[1]), name == "git" && listed("branch tag", words[1]):
		return 0
	}
	return 2
}

// prefixBehind keeps a runner together with the program that it starts.
func prefixBehind(args []arg, runner int) int {
	if !plainWord(args, runner) || slices.ContainsFunc(args[:runner], func(a arg) bool { return !unquoted(a) }) {
		return 0
	}
	if length := prefixLength(args[runner:]); length > 0 {
		return runner + length
	}
	return 0
}

// servicePrefix runs up to the verb, so that a grant for a read covers no write.
func servicePrefix(args []arg) int {
	name := programName(args[0].text)
	if callsAPI(name, args[1:]) && plainWord(args, 2) {
		return 3
	}
	for i := 1; plainWord(args, i); i++ {
		word := args[i].text
		verb, _, _ := strings.Cut(word[strings.LastIndexByte(word, ':')+1:], "-")
		switch {
		case listed(verbsAsNouns, name+"/"+word):
		case listed(riskySubcommands, verb):
			return 0
		case listed(readingVerbs, verb), listed(writingVerbs, verb), i == 1 && listed(localVerbs, verb):
			return i + 1
		}
	}
	return 0
}

// exactly returns the command as a specifier that matches nothing else, or "".
func exactly(args []arg) string {
	const longest = 300
	text := strings.Join(raws(args), " ")
	if len(text) > longest || strings.ContainsAny(text, "*\n") ||
		slices.ContainsFunc(args, func(a arg) bool { return a.runTime }) {
		return ""
	}
	return text
}
