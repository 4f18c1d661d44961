package shell

import (
	"slices"
	"strings"
)

// suggestion returns the specifier to offer for "always allow", or "".
func suggestion(args []arg, in invocation) string {
	const (
		destructive = "rm rmdir unlink mv cp ln dd shred truncate tee install chmod chown chgrp kill pkill killall mkfs mount umount shutdown reboot rsync scp curl wget nc " +
			"sed find tar crontab export declare alias set shopt hash"
		interpreters = "sh bash dash zsh ksh ash mksh fish pwsh node deno ruby perl php lua tclsh osascript Rscript awk gawk mawk psql mysql sqlite3 source . java"
		launchers    = "npx bunx pnpx uvx pipx sudo doas su env xargs exec command builtin ssh watch parallel trap timeout time nice nohup stdbuf setsid flock strace"
		risky        = "push reset clean restore checkout rebase config rm rmi prune delete destroy apply publish uninstall remove exec x dlx run tool filter-branch bisect submodule"
	)
	name := programName(args[0].text)
	words := texts(args)
	plain := func(i int) bool {
		return i < len(args) && args[i].raw == words[i] && words[i][0] != '-' && !strings.ContainsAny(words[i], "*?[$")
	}
	interpreter := listed(interpreters, name) || strings.HasPrefix(name, "python")
	switch {
	case in.moreArgs || !plain(0) || name == "eval":
		return ""
	case interpreter && (in.input != nil || !slices.ContainsFunc(words[1:], func(w string) bool { return !strings.HasPrefix(w, "-") || w == "--version" })):
		return "" // its program is on standard input, which no rule sees
	case interpreter || listed(destructive, name) || listed(launchers, name) || strings.HasPrefix(name, "mkfs."):
		return exactly(args)
	case !listed(withSubcommands, name):
		return words[0] + " *"
	case !plain(1):
		return exactly(args)
	}
	n := 2
	switch {
	case listed("npm pnpm yarn bun", name) && words[1] == "run",
		listed("gh glab aws gcloud az", name), listed("docker podman", name) && listed("compose container image volume system", words[1]),
		name == "git" && listed("stash remote worktree", words[1]), name == "go" && words[1] == "mod":
		if n = 3; !plain(2) || listed(risky+" drop clear", words[2]) {
			return exactly(args)
		}
	case listed(risky, words[1]), name == "git" && listed("branch tag", words[1]):
		return exactly(args)
	}
	return strings.Join(words[:n], " ") + " *"
}

// exactly returns the command as a specifier that matches nothing else, or "".
func exactly(args []arg) string {
	const longest = 300
	text := strings.Join(raws(args), " ")
	if len(text) > longest || strings.ContainsAny(text, "*\n") || slices.ContainsFunc(args, func(a arg) bool { return a.runTime }) {
		return ""
	}
	return text
}
