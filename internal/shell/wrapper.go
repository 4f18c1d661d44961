package shell

import (
	"slices"
	"strings"
)

// A wrapper is a program whose operands are another command.
type wrapper struct {
	values string // the options that take a value
	// harmless lists the options with which an allow rule sees through it. Empty means never.
	harmless string
	operands int    // how many operands come before the command
	chdir    string // the options that change directory
}

func wrapperFor(name string) (wrapper, bool) {
	switch name {
	case "timeout":
		return wrapper{
			values:   "-s --signal -k --kill-after",
			harmless: "-s --signal -k --kill-after --foreground --preserve-status -v --verbose",
			operands: 1,
		}, true
	case "time":
		return wrapper{values: "-f --format -o --output", harmless: "-p -v --verbose --portability -f --format"}, true
	case "nice":
		return wrapper{values: "-n --adjustment", harmless: "-n --adjustment -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"}, true
	case "nohup":
		return wrapper{harmless: "--"}, true
	case "stdbuf":
		return wrapper{values: "-i -o -e --input --output --error", harmless: "-i -o -e --input --output --error"}, true
	case "env":
		return wrapper{values: "-u --unset -C --chdir -S --split-string -a --argv0 -P", chdir: "-C --chdir"}, true
	case "sudo", "doas", "run0", "pkexec":
		return wrapper{values: "-u --user -g --group -C --close-from -D --chdir -h --host -p --prompt -R --chroot " +
			"-r --role -t --type -T --command-timeout -U --other-user", chdir: "-D --chdir -i --login"}, true
	case "xargs":
		return wrapper{values: "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s " +
			"--max-chars --process-slot-var"}, true
	case "command", "builtin", "setsid", "busybox", "unbuffer", "caffeinate":
		return wrapper{}, true
	case "exec":
		return wrapper{values: "-a"}, true
	case "ionice":
		return wrapper{values: "-c --class -n --classdata"}, true
	case "strace", "ltrace":
		return wrapper{values: "-e -o -p -s -u -E -P"}, true
	case "watch":
		return wrapper{values: "-n --interval"}, true
	case "flock":
		return wrapper{values: "-w --timeout --wait -E --conflict-exit-code", operands: 1}, true
	case "taskset", "chrt", "chroot":
		return wrapper{operands: 1}, true
	}
	return wrapper{}, false
}

// unwrapped is what a wrapper starts: a command or a script.
type unwrapped struct {
	command []arg
	script  *arg

	transparent bool // it needs no cover of its own
	obscure     bool // a run-time word may shift where the command starts
	elsewhere   bool // it starts in another directory
	readsInput  bool // it is a shell that reads its script from standard input
	moreArgs    bool
	placeholder string
}

func unwrap(args []arg) (unwrapped, bool) {
	name, rest := programName(args[0].text), args[1:]
	switch {
	case name == "eval":
		return unwrapped{script: joined(rest)}, true
	case name == "trap" && len(rest) > 1:
		if rest[0].text == "--" {
			rest = rest[1:]
		}
		return unwrapped{script: &rest[0]}, rest[0].text != "-"
	case listed("sh bash dash zsh ksh ash mksh su", name):
		return unwrapShell(name, rest)
	}
	spec, ok := wrapperFor(name)
	if !ok {
		return unwrapped{}, false
	}
	u := unwrapped{transparent: spec.harmless != "" && name == args[0].text, moreArgs: name == "xargs"}
	for len(rest) > 0 && strings.HasPrefix(rest[0].text, "-") {
		word := rest[0]
		rest = rest[1:]
		if word.text == "--" {
			break
		}
		for _, o := range spec.split(word.text) {
			v := literal(o.value)
			v.runTime = word.runTime
			if o.wantsNext && len(rest) > 0 {
				v = rest[0]
				rest = rest[1:]
			}
			u.transparent = u.transparent && listed(spec.harmless, o.name)
			u.elsewhere = u.elsewhere || listed(spec.chdir, o.name)
			switch {
			case name == "command" && listed("-v -V", o.name):
				return unwrapped{}, false
			case name == "env" && listed("-S --split-string", o.name):
				u.script = joined(append([]arg{v}, rest...))
				return u, true
			case name == "xargs" && listed("-I -J -i --replace", o.name):
				u.placeholder = v.text
				if v.text == "" {
					u.placeholder = "{}"
				}
			}
		}
	}
	u.command = rest[min(spec.operands, len(rest)):]
	own := args[1 : len(args)-len(u.command)]
	u.obscure = slices.ContainsFunc(
		own,
		func(a arg) bool { return a.splits || a.globs() && !strings.Contains(a.text, "{}") },
	)
	u.transparent = u.transparent && !u.obscure
	switch {
	case name == "watch":
		u.script = joined(u.command)
	case name == "flock" && len(u.command) > 1 && listed("-c --command", u.command[0].text):
		u.script = &u.command[1]
	}
	return u, true
}

type wrapperOption struct {
	name, value string
	wantsNext   bool
}

// split takes a cluster of options apart.
func (spec wrapper) split(word string) []wrapperOption {
	if strings.HasPrefix(word, "--") {
		name, value, hasValue := strings.Cut(word, "=")
		return []wrapperOption{{name, value, !hasValue && listed(spec.values, name)}}
	}
	var options []wrapperOption
	for i := 1; i < len(word); i++ {
		name := "-" + word[i:i+1]
		if listed(spec.values, name) {
			return append(options, wrapperOption{name, word[i+1:], i+1 == len(word)})
		}
		options = append(options, wrapperOption{name: name})
	}
	return options
}

func unwrapShell(name string, args []arg) (unwrapped, bool) {
	hasScript, fromInput := false, name == "su"
	for ; len(args) > 0; args = args[1:] {
		switch word := args[0].text; {
		case listed("-o +o -O +O --rcfile --init-file", word) && len(args) > 1:
			args = args[1:]
		case word == "--command":
			hasScript = true
		case strings.HasPrefix(word, "--command="):
			script := args[0]
			script.text = word[len("--command="):]
			return unwrapped{script: &script}, true
		case word == "--version", word == "--help":
			return unwrapped{}, false
		case strings.HasPrefix(word, "--"), word == "-":
		case strings.HasPrefix(word, "-"), strings.HasPrefix(word, "+"):
			hasScript = hasScript || strings.Contains(word, "c")
			fromInput = fromInput || strings.Contains(word, "s")
			if strings.HasSuffix(word, "o") && len(args) > 1 { // -euo pipefail
				args = args[1:]
			}
		case hasScript:
			return unwrapped{script: &args[0]}, true
		case word == "/dev/stdin":
			return unwrapped{readsInput: true}, true
		case !fromInput:
			return unwrapped{}, false
		}
	}
	return unwrapped{readsInput: true}, true
}

func joined(args []arg) *arg {
	return &arg{
		raw: strings.Join(raws(args), " "), text: strings.Join(texts(args), " "),
		runTime: slices.ContainsFunc(args, func(a arg) bool { return a.runTime }),
	}
}
