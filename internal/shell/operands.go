package shell

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// operands records the paths that a known program is given, and reports whether the command is read-only.
func (w *walker) operands(name string, args []arg, at dirs) bool {
	prog, known := programFor(name)
	if !known {
		return false
	}
	readOnly := prog.readOnly
	for _, dir := range at {
		values, exact := w.expand(args, dir)
		if prog.role == removesFiles && w.emptiesHome(args, dir) {
			values = append(values, value{w.home, true})
		}
		p := prog.parse(values)
		harmless := w.sortOperands(prog.role, &p, values, dir)
		readOnly = readOnly && exact && harmless && len(p.writes) == 0
		w.touchAll(Read, p.reads, dir)
		w.touchAll(Write, p.writes, dir)
	}
	return readOnly
}

// emptiesHome reports whether an operand is ~/*, which leaves little of it.
func (w *walker) emptiesHome(args []arg, dir string) bool {
	return slices.ContainsFunc(args, func(a arg) bool {
		parent, name := splitPath(a.patterns[0])
		if name != "*" {
			return false
		}
		_, target := w.locate(dir, unescape(parent)+".")
		return target == w.home
	})
}

// guesses marks values as paths that may be touched, which only deny and ask rules look at.
func guesses(values []value) []value {
	marked := make([]value, len(values))
	for i, v := range values {
		marked[i] = value{v.text, true}
	}
	return marked
}

func (w *walker) touchAll(kind Kind, values []value, dir string) {
	for _, v := range values {
		if v.text != "-" {
			w.touch(Effect{Kind: kind, Via: Operand}, v, dir)
		}
	}
}

func (w *walker) removeAll(values []value, dir string) {
	for _, v := range values {
		w.touch(Effect{Kind: Write, Via: Operand, Removes: true}, v, dir)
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
	case setsOptions: // others change how the rest of the line is read
		return !p.unknown && len(files) == 0 && len(p.options) > 0 &&
			!slices.ContainsFunc(
				p.options,
				func(o option) bool { return o.name == "-o" && !listed("pipefail errexit nounset xtrace", o.value) },
			)
	case mayReadFiles:
		files = guesses(files)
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
		if w.hasEmptySuffix(files, dir) {
			files = files[1:]
		}
		return sortSed(p, dropFirst("-e -f --expression --file"), &files)
	case runsFilter:
		dropFirst("-f --from-file")
	case filtersJSON:
		return sortJQ(p)
	case formatsDate: // any operand but a format sets the clock
		return !p.unknown && !slices.ContainsFunc(files, func(v value) bool { return !strings.HasPrefix(v.text, "+") })
	case takesNothing:
		return !p.unknown && len(files) == 0
	case readsThenWrites:
		if len(files) > 1 {
			p.writes = append(p.writes, files[1:]...)
			files = files[:1]
		}
	case setsAttribute:
		if len(files) > 1 { // in "chmod -x f" the mode passed for an option
			dropFirst("--reference")
		}
		fallthrough
	case writesFiles:
		p.writes = append(p.writes, files...)
		files = nil
	case removesFiles:
		w.removeAll(files, dir)
		files = nil
	case copiesFiles, movesFiles:
		files = w.sortDestination(p, dir)
		if r == movesFiles {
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
			if _, name, ok := strings.Cut(o.value, "@"); ok && listed("-d -F --data --data-binary --data-urlencode "+
				"--form --json", o.name) {
				p.reads = append(p.reads, value{name, true})
			}
		}
	case readsFiles:
	}
	p.reads = append(p.reads, files...)
	return !p.unknown
}

// hasEmptySuffix reports whether sed's operands are those of BSD's -i with an empty suffix. GNU's sed
// would take the script that follows for a file, so that must not be one.
func (w *walker) hasEmptySuffix(operands []value, dir string) bool {
	if w.noDisk || len(operands) < 3 || operands[0].text != "" {
		return false
	}
	path, _ := w.locate(dir, operands[1].text)
	_, err := os.Lstat(path)
	return err != nil && !strings.Contains(path, RunTime)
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
		p.writes = []value{sources[len(sources)-1]}
		sources = sources[:len(sources)-1]
	}
	if len(p.writes) == 0 {
		return sources
	}
	to := p.writes[0]
	_, target := w.locate(dir, to.text)
	if w.isDir(target) || strings.HasSuffix(to.text, "/") {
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
	p.reads = append(p.reads, *files...)
	if p.has("-i --in-place") {
		p.writes = append(p.writes, *files...)
	}
	return !p.unknown && p.has("-n --quiet --silent") && !p.has("-i --in-place -f --file") &&
		!slices.ContainsFunc(scripts, func(v value) bool { return !printOnlySed().MatchString(v.text) })
}
