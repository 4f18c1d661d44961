package shell

import (
	"slices"
	"strings"
)

// find records what find reads, changes and starts, and reports whether it is read-only.
func (w *walker) find(s *Command, args []arg, at dirs, in invocation) bool {
	const (
		flags = "! ( ) , -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -empty -readable " +
			"-writable -executable " +
			"-depth -xdev -mount -nouser -nogroup -noleaf -daystart -P -H -E"
		tests = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type " +
			"-xtype -size -perm -user -group -uid -gid " +
			"-links -inum -fstype -maxdepth -mindepth -mtime -atime -ctime -mmin -amin -cmin -newermt -newerat " +
			"-newerct -printf"
	)
	var own []arg
	var actions []string
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		word := rest[0].text
		if listed(tests, word) && len(rest) > 1 {
			own = append(own, rest[0], rest[1])
			rest = rest[1:]
			continue
		}
		if !listed("-exec -execdir -ok -okdir", word) {
			own = append(own, rest[0])
			continue
		}
		end := 1
		for end < len(rest) && rest[end].text != ";" && (rest[end].text != "+" || rest[end-1].text != "{}") {
			end++
		}
		actions = append(actions, word)
		if end > 1 {
			from := at
			if strings.HasSuffix(word, "dir") {
				from = dirs{unknownDir}
			}
			w.run(rest[1:end], from, invocation{moreArgs: true, placeholder: "{}"}.behind(s.Spellings))
		}
		rest = rest[min(end, len(rest)-1):]
	}
	readOnly := true
	for _, dir := range at {
		values, exact := w.expand(own, dir)
		var roots []value
		deletes, filtered := false, false
		for i := 0; i < len(values); i++ {
			switch word, more := values[i].text, i+1 < len(values); {
			case listed(tests, word):
				filtered = true
				i++
			case listed("-newer -anewer -cnewer -samefile", word) && more:
				i++
				w.touchAll(Read, values[i:i+1], dir)
			case listed("-fprint -fprint0 -fprintf -fls", word) && more:
				i++
				w.touchAll(Write, values[i:i+1], dir)
				actions = append(actions, word)
			case word == "-delete":
				deletes = true
				actions = append(actions, word)
			case listed(flags, word):
				filtered = filtered || word == "-empty"
			case strings.HasPrefix(word, "-"):
				readOnly = false
			default:
				roots = append(roots, values[i])
			}
		}
		if len(roots) == 0 {
			roots = []value{{text: "."}}
		}
		w.touchAll(Read, roots, dir)
		switch {
		case deletes && !filtered:
			w.removeAll(roots, dir)
		case deletes:
			w.touchAll(Write, roots, dir)
		}
		readOnly = readOnly && exact
	}
	if slices.ContainsFunc(own, func(a arg) bool { return a.splits }) {
		actions = append(actions, "-exec") // it may come out of the run-time word
	}
	slices.Sort(actions)
	for i := range s.Spellings {
		s.Spellings[i].Names = append(slices.Clip(s.Spellings[i].Names), slices.Compact(slices.Clone(actions))...)
	}
	if len(actions) > 0 && !in.moreArgs {
		s.Suggest = exactly(args)
	}
	return readOnly && len(actions) == 0
}
