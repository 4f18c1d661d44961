package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An invocation is what a command inherits from the wrappers around it.
type invocation struct {
	// forms are those of wrappers that need no cover and so have no effect of their own.
	forms [][]string
	// spellings are the wrappers' own: a pattern for one covers the command if it names it too.
	spellings []Spelling
	// moreArgs is set under xargs and find -exec, which supply operands at run time.
	moreArgs    bool
	placeholder string
	// input is the here-document or here-string on standard input.
	input *syntax.Word
}

func (in invocation) behind(spellings []Spelling) invocation {
	const longest, most = 2048, 8 // each command of a script carries these along
	in.spellings = slices.Clip(in.spellings)
	for _, s := range spellings {
		if len(s.Text) <= longest && len(in.spellings) < most {
			in.spellings = append(in.spellings, s)
		}
	}
	return in
}

func (w *walker) call(c *syntax.CallExpr, redirs []*syntax.Redirect, at dirs) outcome {
	for _, word := range c.Args {
		w.substitutions(word, at)
	}
	args := w.words(c.Args, at)
	var all []arg
	inert := true
	for _, a := range c.Assigns {
		all = append(all, w.assign(a, at))
		inert = inert && a.Name != nil &&
			(harmlessVariable(a.Name.Value) || len(c.Args) == 0 && shellVariable(a.Name.Value))
	}
	all = append(all, args...)
	if len(all) == 0 || w.tooComplex {
		return stays(at)
	}
	in := invocation{spellings: w.outer.spellings}
	for _, r := range redirs {
		if r.Hdoc != nil {
			in.input = r.Hdoc
		} else if r.Op == syntax.WordHdoc {
			in.input = r.Word
		}
	}
	if len(args) != len(c.Args) { // braces
		in = in.behind([]Spelling{{Text: w.source(c)}})
		in.forms = [][]string{{w.source(c)}}
	}
	if len(c.Assigns) > 0 {
		in = w.assignments(all, len(c.Assigns), inert, in)
	}
	w.sequence.add(raws(all), texts(all), undisguised(args))
	if len(args) == 0 {
		return stays(at)
	}
	return w.run(args, at, in)
}

// assignments treats the first n words, VAR=x each, as a wrapper around the rest.
func (w *walker) assignments(all []arg, n int, inert bool, in invocation) invocation {
	s := w.describe(all, invocation{forms: in.forms})
	s.Spellings = append(s.Spellings, in.spellings...)
	for i := 1; i < min(n, 16); i++ {
		s.Forms = addForm(s.Forms, texts(all[i:]))
	}
	s.Inert = inert
	s.Suggest = exactly(all)
	w.emit(s)
	in.forms = nil
	return in.behind(s.Spellings[:len(s.Spellings)-len(in.spellings)])
}

// describe lists the ways in which rules may spell a command.
func (w *walker) describe(args []arg, in invocation) *Command {
	raw, text := raws(args), texts(args)
	s := &Command{Text: strings.Join(raw, " "), Forms: addForm(addForm(in.forms, text), bareForm(args))}
	// A run-time word is tried as written too: Bash(rm $HOME*) means those letters.
	s.Forms = addForm(s.Forms, raw)
	if slices.ContainsFunc(args, func(a arg) bool { return a.runTime }) {
		unquoted := slices.Clone(text)
		for i, a := range args {
			if a.runTime {
				unquoted[i] = strings.ReplaceAll(a.raw, `"`, "")
			}
		}
		s.Forms = addForm(s.Forms, unquoted)
	}
	if base := programName(args[0].text); base != text[0] {
		s.Forms = addForm(s.Forms, append([]string{base}, text[1:]...))
	}
	for _, form := range subcommandForms(text) {
		s.Forms = addForm(s.Forms, form)
	}
	supplied := ""
	if in.moreArgs {
		filled := append(bareForm(args), RunTime)
		if in.placeholder != "" {
			filled = filled[:len(filled)-1]
			for i := range filled {
				filled[i] = strings.ReplaceAll(filled[i], in.placeholder, RunTime)
			}
		}
		s.Forms = addForm(s.Forms, filled)
		supplied = " " + RunTime
	}
	s.Spellings = []Spelling{{Text: s.Text + supplied}}
	// "go test/../x" is one program's path, not go with an argument.
	if joined := strings.Join(text, " "); joined != s.Text && !strings.ContainsAny(text[0], " \t") {
		s.Spellings = append(s.Spellings, Spelling{Text: joined + supplied})
	}
	for _, outer := range in.spellings {
		s.Spellings = append(s.Spellings, Spelling{Text: outer.Text, Names: append(slices.Clip(outer.Names), text[0])})
	}
	return s
}

// programName strips the directory, and Windows' suffix, from a program.
func programName(program string) string {
	_, name := splitPath(program)
	if name != "" && (!strings.Contains(program, "=") || program[0] == '/' || program[0] == '.') {
		return strings.TrimSuffix(name, ".exe")
	}
	return program
}

// bareForm is the command without its program's directory, and without git's options before the subcommand.
func bareForm(args []arg) []string {
	name, rest := programName(args[0].text), texts(args[1:])
	if name == "git" {
		rest = rest[gitSubcommand(rest):]
	}
	return append([]string{name}, rest...)
}

// subcommandForms drops the options before a subcommand, as in "kubectl -n prod delete". Which of
// them take a value is known only for git, so each word that could be the subcommand gives a form.
func subcommandForms(words []string) (forms [][]string) {
	const most = 16
	name := programName(words[0])
	isOption := func(i int) bool { return strings.HasPrefix(words[i], "-") || strings.HasPrefix(words[i], "+") }
	if name == "git" || !listed(withSubcommands, name) {
		return nil
	}
	for i := 1; i < min(len(words), most); i++ {
		if isOption(i) {
			continue
		}
		if i > 1 {
			forms = append(forms, append([]string{name}, words[i:]...))
		}
		if !isOption(i-1) || strings.Contains(words[i-1], "=") {
			break
		}
	}
	return forms
}

// undisguised is the innermost command behind any wrappers.
func undisguised(args []arg) []string {
	for range maxDepth {
		if len(args) == 0 {
			return nil
		}
		u, ok := unwrap(args)
		if u.readsInput { // sh -s -- -y
			args = args[:1]
		}
		if !ok || len(u.command) == 0 {
			break
		}
		args = u.command
	}
	if len(args) == 0 {
		return nil
	}
	return bareForm(args)
}

// run records one command, and whatever it starts in turn.
func (w *walker) run(args []arg, at dirs, in invocation) outcome {
	w.depth++
	defer func() { w.depth-- }()
	// The command itself is not a level, hence the one more.
	w.tooComplex = w.tooComplex || w.depth > maxDepth+1
	if !w.step(1 + len(args)) {
		return stays(at)
	}
	s := w.describe(args, in)
	name := programName(args[0].text)
	w.sudo = w.sudo || listed("sudo doas su pkexec run0 sudoedit", name)
	w.network = w.network || usesNetwork(bareForm(args))
	if args[0].runTime && strings.Contains(args[0].text, RunTime) || args[0].globs() {
		s.Spellings, s.Forms = nil, addForm(s.Forms, append([]string{RunTime}, texts(args[1:])...))
		w.emit(s)
		// It may expand to nothing, or to a wrapper.
		if len(args) > 1 && args[0].splits {
			s.Forms = addForm(s.Forms, bareForm(args[1:]))
		}
		return stays(at)
	}
	s.Consequence = consequenceOf(args)
	s.APIWrite = apiCallMayWrite(args)
	if u, ok := unwrap(args); ok {
		return w.wrapped(s, args, u, at, in)
	}
	w.emit(s)
	direct := name == args[0].text && !in.moreArgs
	operands := args[1:]
	if in.placeholder != "" {
		operands = slices.DeleteFunc(
			slices.Clone(operands),
			func(a arg) bool { return strings.Contains(a.text, in.placeholder) },
		)
	}
	w.addExpandedForm(s, args, at)
	w.namePaths(name, operands, at)
	s.Suggest = suggestion(args, in)
	s.RemoteRead = direct && readsRemotely(args)
	s.words = args
	s.at = at
	switch name {
	case "cd", "pushd", "popd":
		result, readOnly := w.changeDir(name, operands, at)
		s.ReadOnly = readOnly && direct
		if !direct || len(in.forms) > 0 { // behind a wrapper it may be a separate program
			return stays(at.union(result.any()))
		}
		return result
	case "find":
		s.ReadOnly = w.find(s, args, at, in) && direct
	case "git":
		s.ReadOnly = w.git(operands, at) && direct
		if !s.ReadOnly && direct && plainGit(texts(operands)) {
			w.gitChanges++
		}
	default:
		s.ReadOnly = (w.operands(name, operands, at) || w.queriesToolchain(name, operands, at)) && direct
	}
	return stays(at)
}

// addExpandedForm lets Bash(cat .env) stop "cat .e*", and Bash(rm -rf /home/me) stop "rm -rf ~".
func (w *walker) addExpandedForm(s *Command, args []arg, at dirs) {
	if !slices.ContainsFunc(args, func(a arg) bool { return a.globs() || strings.HasPrefix(a.text, "~") }) {
		return
	}
	values, _ := w.expand(args, at[0])
	form := []string{programName(args[0].text)}
	for _, v := range values[1:] {
		form = append(form, v.text)
	}
	s.Forms = addForm(s.Forms, form)
}

// wrapped records a program that starts another.
func (w *walker) wrapped(s *Command, args []arg, u unwrapped, at dirs, in invocation) outcome {
	own := s.Spellings[:len(s.Spellings)-len(in.spellings)]
	inner := in
	if u.transparent && len(u.command) > 0 {
		inner = in.behind(own)
		inner.forms = s.Forms
		return w.run(u.command, at, inner)
	}
	w.emit(s)
	inner.forms = nil
	inner.spellings = nil
	inner = inner.behind(s.Spellings)
	if u.moreArgs {
		inner.moreArgs = true
		inner.placeholder = u.placeholder
	}
	if u.obscure || u.readsInput && in.input == nil {
		s.Forms = addForm(s.Forms, []string{RunTime})
	}
	if args[0].text == "eval" {
		s.Spellings = nil
		inner.spellings = nil
	}
	s.Suggest = suggestion(args, in)
	if len(u.command) > 0 || u.script != nil {
		s.Suggest = exactly(args)
	}
	from := at
	if u.elsewhere {
		from = dirs{unknownDir}
	}
	if u.script == nil && u.readsInput && in.input != nil {
		script := w.document(in.input, at)
		u.script = &script
		s.Suggest = ""
	}
	result := stays(at)
	switch {
	case u.script != nil:
		if u.script.runTime {
			w.opaque(u.script.raw, []string{RunTime})
		}
		result = w.script(u.script.text, from, inner)
	case len(u.command) > 0:
		if n := slices.IndexFunc(u.command, func(a arg) bool { return !isAssignment(a.text) }); n > 0 {
			inner = w.assignments(u.command, n, true, inner)
			u.command = u.command[n:]
		} else if n < 0 {
			break
		}
		result = w.run(u.command, from, inner)
	}
	if listed("eval command builtin", args[0].text) {
		return stays(at.union(result.any()))
	}
	return stays(at)
}

// document returns a here-document or here-string as one word.
func (w *walker) document(word *syntax.Word, at dirs) arg {
	b := wordBuilder{arg: arg{raw: w.source(word), patterns: []string{""}}, w: w, at: at}
	for _, part := range word.Parts {
		b.part(part, true)
	}
	return b.arg
}

func isAssignment(word string) bool {
	name, _, ok := strings.Cut(word, "=")
	return ok && syntax.ValidName(name)
}

// changeDir follows cd, which also counts as reading the directory.
func (w *walker) changeDir(name string, args []arg, at dirs) (result outcome, readOnly bool) {
	physical := false
	for len(args) > 0 && listed("-L -P --", args[0].text) {
		physical = physical || args[0].text == "-P"
		args = args[1:]
	}
	if len(args) == 0 && name == "cd" && w.home != "" {
		args = []arg{literal(w.home)}
	}
	if len(args) != 1 || name == "popd" || strings.HasPrefix(args[0].text, "-") ||
		strings.HasPrefix(args[0].text, "+") {
		return outcome{dirs{unknownDir}, at}, false
	}
	readOnly = name == "cd"
	for _, dir := range at {
		values, exact := w.expand(args, dir)
		readOnly = readOnly && exact
		for _, v := range values {
			path, target := w.locate(dir, v.text)
			exists := w.isDir(path)
			if !exists || len(values) > 1 {
				result.failed = result.failed.union(dirs{dir})
			}
			switch {
			case strings.Contains(path, RunTime):
				path = unknownDir
			case physical || !exists:
				path = target
			default: // cd drops "link/.." without following the link
				v.text = path
			}
			w.touch(Effect{Kind: Read, Via: Operand}, v, dir)
			result.ok = result.ok.union(dirs{path})
		}
	}
	return result, readOnly
}
