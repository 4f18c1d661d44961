package shell

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/policy"
)

// A syntaxOf describes a program's options, in the manner of getopt: after a
// letter or a name, ":" takes a value, "<" a file that is read, ">" a file that
// is written, and "?" the rest of the word, if any. Long names are separated by blanks.
type syntaxOf struct{ short, long string }

// parsed is a command's words, sorted into options and operands.
type parsed struct {
	options       []option
	operands      []value
	reads, writes []value
	unknown       bool // an option is not in the table
}

type option struct{ name, value string }

func (p parsed) has(names string) bool {
	return slices.ContainsFunc(p.options, func(o option) bool { return listed(names, o.name) })
}

func (s syntaxOf) parse(values []value) parsed {
	var p parsed
	for i := 0; i < len(values); i++ {
		v := values[i]
		record := func(name string, mark byte, attached string, isAttached bool) {
			given := value{attached, v.guess}
			if !isAttached && strings.IndexByte(":<>", mark) >= 0 && i+1 < len(values) {
				i++
				given = values[i]
			}
			p.options = append(p.options, option{name, given.text})
			switch mark {
			case '<':
				p.reads = append(p.reads, given)
			case '>':
				p.writes = append(p.writes, given)
			case 0:
				p.unknown = true
			}
		}
		switch {
		case v.text == "--":
			p.operands = append(p.operands, values[i+1:]...)
			return p
		case strings.HasPrefix(v.text, "--"):
			name, attached, isAttached := strings.Cut(v.text, "=")
			record(name, s.longMark(name[2:]), attached, isAttached)
		case len(v.text) > 1 && v.text[0] == '-':
			for j := 1; j < len(v.text); j++ {
				mark := s.shortMark(v.text[j])
				if mark != ' ' && mark != 0 {
					record("-"+v.text[j:j+1], mark, v.text[j+1:], j+1 < len(v.text))
					break
				}
				record("-"+v.text[j:j+1], mark, "", false)
			}
		default:
			p.operands = append(p.operands, v)
		}
	}
	return p
}

const marks = ":<>?"

// shortMark returns an option's mark, a blank for a plain flag, or 0 if it is unknown.
func (s syntaxOf) shortMark(letter byte) byte {
	switch i := strings.IndexByte(s.short, letter); {
	case i < 0 || strings.IndexByte(marks, letter) >= 0:
		return 0
	case i+1 < len(s.short) && strings.IndexByte(marks, s.short[i+1]) >= 0:
		return s.short[i+1]
	}
	return ' '
}

func (s syntaxOf) longMark(name string) byte {
	if strings.ContainsAny(name, marks) {
		return 0
	}
	if listed(s.long, name) {
		return ' '
	}
	for i := range len(marks) {
		if listed(s.long, name+marks[i:i+1]) {
			return marks[i]
		}
	}
	return 0
}

// operands records the paths that a known program is given, and reports whether the command is read-only.
func (w *walker) operands(name string, args []arg, at dirs) bool {
	prog, known := programFor(name)
	if !known {
		return false
	}
	readOnly := prog.readOnly
	for _, dir := range at {
		values, exact := w.expand(args, dir)
		p := prog.parse(values)
		harmless := w.sortOperands(prog.role, &p, values, dir)
		readOnly = readOnly && exact && harmless && len(p.writes) == 0
		w.touchAll(policy.Read, p.reads, dir)
		w.touchAll(policy.Write, p.writes, dir)
	}
	return readOnly
}

func (w *walker) touchAll(kind policy.Kind, values []value, dir string) {
	for _, v := range values {
		if v.text != "-" {
			w.touch(policy.Effect{Kind: kind, Via: policy.Operand}, v, dir)
		}
	}
}

func (w *walker) removeAll(values []value, dir string) {
	for _, v := range values {
		w.touch(policy.Effect{Kind: policy.Write, Via: policy.Operand, Removes: true}, v, dir)
	}
}

// sortOperands moves operands into p's reads and writes, and reports whether its options are all permitted.
func (w *walker) sortOperands(r role, p *parsed, values []value, dir string) bool {
	files := p.operands
	dropFirst := func(unless string) []value {
		if p.has(unless) || len(files) == 0 {
			return nil
		}
		first := files[:1]
		files = files[1:]
		return first
	}
	switch r {
	case takesText:
		return true
	case formatsText:
		return len(values) == 0 || !strings.HasPrefix(values[0].text, "-v") && !assignsInFormat(values)
	case testsFiles:
		return sortTest(p, values)
	case namesThings:
		files = nil
	case searchesFiles:
		dropFirst("-e -f --regexp --file --files --type-list")
		if len(files) == 0 && p.has("-r -R --recursive") {
			files = []value{{text: "."}}
		}
	case listsFiles:
		if len(files) == 0 {
			files = []value{{text: "."}}
		}
	case editsStream:
		return sortSed(p, dropFirst("-e -f --expression --file"), &files)
	case runsFilter:
		dropFirst("-f --from-file")
	case readsThenWrites:
		if len(files) > 1 {
			p.writes, files = append(p.writes, files[1:]...), files[:1]
		}
	case setsAttribute:
		if len(files) > 1 { // in "chmod -x f" the mode passed for an option
			dropFirst("--reference")
		}
		fallthrough
	case writesFiles:
		p.writes, files = append(p.writes, files...), nil
	case removesFiles:
		w.removeAll(files, dir)
		files = nil
	case copiesFiles, movesFiles:
		if files = w.sortDestination(p, dir); r == movesFiles {
			w.removeAll(files, dir)
		}
	case convertsFiles:
		for _, v := range files {
			if name, ok := strings.CutPrefix(v.text, "if="); ok {
				p.reads = append(p.reads, value{name, v.guess})
			} else if name, ok := strings.CutPrefix(v.text, "of="); ok {
				p.writes = append(p.writes, value{name, v.guess})
			}
		}
		files = nil
	case sourcesFile:
		files = files[:min(1, len(files))]
	case sendsFiles:
		files = nil
		for _, o := range p.options {
			if _, name, ok := strings.Cut(o.value, "@"); ok && listed("-d -F --data --data-binary --form --json", o.name) {
				p.reads = append(p.reads, value{name, true})
			}
		}
	case readsFiles:
	}
	p.reads = append(p.reads, files...)
	return !p.unknown
}

// assignsInFormat finds %n, with which Bash's printf sets a variable.
func assignsInFormat(values []value) bool {
	for _, v := range values[:min(2, len(values))] {
		for _, verb := range strings.Split(v.text, "%")[1:] {
			if strings.HasPrefix(strings.TrimLeft(verb, "0123456789-+ #.*'hjlLtz"), "n") {
				return true
			}
		}
	}
	return false
}

func sortTest(p *parsed, values []value) bool {
	for i, v := range values {
		switch {
		case listed("-v -R", v.text): // the name's subscript is evaluated
			return false
		case i+1 == len(values):
		case listed("-nt -ot -ef", v.text) && i > 0:
			p.reads = append(p.reads, values[i-1], values[i+1])
		case listed("-b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S", v.text):
			p.reads = append(p.reads, values[i+1])
		}
	}
	return true
}

// sortDestination records where cp, mv or ln write, and returns their sources.
func (w *walker) sortDestination(p *parsed, dir string) []value {
	sources := p.operands
	if len(p.writes) == 0 && len(sources) > 1 {
		p.writes, sources = []value{sources[len(sources)-1]}, sources[:len(sources)-1]
	}
	if len(p.writes) == 0 {
		return sources
	}
	to := p.writes[0]
	_, target := w.locate(dir, to.text)
	if info, err := os.Stat(target); err == nil && info.IsDir() || strings.HasSuffix(to.text, "/") {
		for _, from := range sources {
			if _, name := splitPath(strings.TrimRight(from.text, "/")); name != ".." {
				p.writes = append(p.writes, value{to.text + "/" + name, to.guess || from.guess})
			}
		}
	}
	return sources
}

// printOnlySed matches scripts that only select and print: no w, r or e command, and no w or e flag.
var printOnlySed = sync.OnceValue(func() *regexp.Regexp {
	const (
		class   = `\[\^?(?:[^/\[\]\n^]|\[:[a-z]+:\])(?:[^/\[\]\n]|\[:[a-z]+:\])*\]`
		expr    = `/(?:[^/\\\[\n]|\\.|` + class + `)*/`
		address = `(?:\d+(?:~\d+)?|\+\d+|\$|` + expr + `I?)`
		action  = `(?:[pPqQdDnNl=]|s` + expr + `(?:[^/\\\n]|\\.)*/[gpI\d]*)`
		guard   = `(?:` + address + `(?: *, *` + address + `)?)? *!? *`
	)
	return regexp.MustCompile(`^\s*(?:(?:` + guard + `\{\s*)*` + guard + action + `(?: *(?:[;\n}]\s*)+| *$))*$`)
})

func sortSed(p *parsed, scripts []value, files *[]value) bool {
	for _, o := range p.options {
		if listed("-e --expression", o.name) {
			scripts = append(slices.Clip(scripts), value{text: o.value})
		}
	}
	if p.reads = append(p.reads, *files...); p.has("-i --in-place") {
		p.writes = append(p.writes, *files...)
	}
	return !p.unknown && p.has("-n --quiet --silent") && !p.has("-i --in-place -f --file") &&
		!slices.ContainsFunc(scripts, func(v value) bool { return !printOnlySed().MatchString(v.text) })
}

// find records what find reads, changes and starts, and reports whether it is read-only.
func (w *walker) find(s *policy.Shell, args []arg, at dirs, in invocation) bool {
	const (
		flags = "! ( ) , -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -empty -readable -writable -executable " +
			"-depth -xdev -mount -nouser -nogroup -noleaf -daystart -P -H -E"
		tests = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type -xtype -size -perm -user -group -uid -gid " +
			"-links -inum -fstype -maxdepth -mindepth -mtime -atime -ctime -mmin -amin -cmin -newermt -newerat -newerct -printf"
	)
	var own []arg
	var actions []string
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		word := rest[0].text
		if listed(tests, word) && len(rest) > 1 {
			own, rest = append(own, rest[0], rest[1]), rest[1:]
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
		if actions = append(actions, word); end > 1 {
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
				w.touchAll(policy.Read, values[i:i+1], dir)
			case listed("-fprint -fprint0 -fprintf -fls", word) && more:
				i++
				w.touchAll(policy.Write, values[i:i+1], dir)
				actions = append(actions, word)
			case word == "-delete":
				deletes, actions = true, append(actions, word)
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
		switch w.touchAll(policy.Read, roots, dir); {
		case deletes && !filtered:
			w.removeAll(roots, dir)
		case deletes:
			w.touchAll(policy.Write, roots, dir)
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
