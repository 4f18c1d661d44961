package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// An arg is one word of a command, with braces expanded.
type arg struct {
	raw  string // as written
	text string // with quotes removed, and RunTime for what is not known
	// patterns are the values that the word may take, as glob patterns, with ~
	// and the variables that the line itself sets filled in.
	patterns []string
	runTime  bool
	certain  bool // patterns holds every value that it can take
	splits   bool // it may become several words
	end      int  // its end's offset in the script; 0 if it does not stand there as one word
}

func literal(text string) arg {
	return arg{raw: text, text: text, patterns: []string{pattern.QuoteMeta(text, 0)}, certain: true}
}

func (a arg) globs() bool {
	return slices.ContainsFunc(a.patterns, func(p string) bool { return pattern.HasMeta(p, 0) })
}

func texts(args []arg) []string {
	words := make([]string, len(args))
	for i, a := range args {
		words[i] = a.text
	}
	return words
}

func raws(args []arg) []string {
	words := make([]string, len(args))
	for i, a := range args {
		words[i] = a.raw
	}
	return words
}

// words turns parsed words into args. It does not look inside their substitutions.
func (w *walker) words(words []*syntax.Word, at dirs) []arg {
	const maxBraces = 1024
	args := make([]arg, 0, len(words))
	for _, word := range words {
		split := *word
		if raw := w.source(word); !strings.Contains(raw, "{") || !syntax.SplitBraces(&split) ||
			!slices.ContainsFunc(
				split.Parts,
				func(p syntax.WordPart) bool { _, ok := p.(*syntax.BraceExp); return ok },
			) {
			a := w.word(word, raw, at)
			a.end = int(word.End().Offset())
			args = append(args, a)
			continue
		}
		start := len(args)
		for alternative, err := range expand.BracesSeq(nil, &split) {
			if err != nil || len(args)-start == maxBraces || !w.step(1+len(split.Parts)) {
				args = append(
					args,
					arg{raw: w.source(word), text: RunTime, patterns: []string{RunTime}, runTime: true, splits: true},
				)
				break
			}
			if a := w.word(alternative, "", at); a.text != "" {
				a.raw = a.text
				args = append(args, a)
			}
		}
	}
	return args
}

func (w *walker) word(word *syntax.Word, raw string, at dirs) arg {
	b := wordBuilder{arg: arg{raw: raw, patterns: []string{""}, certain: true}, w: w, at: at}
	for i, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok && b.text == "" && strings.HasPrefix(lit.Value, "~") {
			b.tilde(lit.Value, i == len(word.Parts)-1)
		} else {
			b.part(part, false)
		}
	}
	return b.arg
}

type wordBuilder struct {
	arg
	w      *walker
	at     dirs
	pieces int
}

func (b *wordBuilder) add(text string, patterns ...string) {
	const maxValues, maxPieces = 256, 1024
	b.text += text
	b.pieces++
	if b.pieces > maxPieces {
		b.w.tooComplex = true
	}
	if len(b.patterns)*len(patterns) > maxValues || !b.w.step(len(b.patterns)*len(patterns)+len(b.patterns[0])/256) {
		patterns = []string{RunTime}
		b.certain = false
	}
	if len(patterns) == 1 {
		for i := range b.patterns {
			b.patterns[i] += patterns[0]
		}
		return
	}
	var product []string
	for _, head := range b.patterns {
		for _, tail := range patterns {
			product = append(product, head+tail)
		}
	}
	b.patterns = product
}

func (b *wordBuilder) quoted(text string) {
	if strings.Contains(text, RunTime) {
		b.unknown(true)
		return
	}
	b.add(text, pattern.QuoteMeta(text, 0))
}

func (b *wordBuilder) unknown(quoted bool, guesses ...string) {
	b.runTime = true
	b.certain = false
	b.splits = b.splits || !quoted
	b.add(RunTime, append(slices.Clip(guesses), RunTime)...)
}

func (b *wordBuilder) tilde(value string, last bool) {
	user, _, slash := strings.Cut(value, "/")
	if user == "~" && (slash || last) && b.w.home != "" && b.w.assigned["HOME"] == 0 {
		b.add("~", pattern.QuoteMeta(b.w.home, 0))
	} else {
		b.runTime = true
		b.certain = false
		b.add(user, RunTime)
	}
	b.add(unescape(value[len(user):]), value[len(user):])
}

func (b *wordBuilder) part(part syntax.WordPart, quoted bool) {
	if b.w.tooComplex {
		return
	}
	switch p := part.(type) {
	case *syntax.Lit:
		if quoted {
			b.quoted(unescapeOnly(p.Value, "$`\"\\\n"))
		} else {
			b.add(unescape(p.Value), p.Value)
		}
	case *syntax.SglQuoted:
		text := p.Value
		if p.Dollar {
			var err error
			// Control escapes (\cA) are beyond the library, and NUL ends a word early.
			text, _, err = expand.Format(nil, text, nil)
			if err != nil || strings.Contains(p.Value, `\c`) {
				text = RunTime
			}
		}
		b.quoted(text)
	case *syntax.DblQuoted:
		for _, inner := range p.Parts {
			b.part(inner, true)
		}
	case *syntax.ParamExp:
		b.variable(plainName(p), quoted)
	case *syntax.CmdSubst:
		if text, ok := quotedDocument(p); ok && quoted {
			b.quoted(text)
		} else if printsDir(p) {
			b.variable("PWD", quoted)
		} else {
			b.unknown(quoted)
		}
	case *syntax.ProcSubst:
		b.add("/dev/fd/63", "/dev/null")
	default:
		b.unknown(quoted)
	}
}

func (b *wordBuilder) variable(name string, quoted bool) {
	values, certain := b.w.values[name], b.w.looping[name]
	switch {
	case name == "?":
		b.add("$?", "0") // always a number
		return
	case name == "HOME" && b.w.home != "" && b.w.assigned[name] == 0:
		values = []string{pattern.QuoteMeta(b.w.home, 0)}
		certain = true
	case name == "PWD" && len(b.at) == 1 && b.at[0] != unknownDir && b.w.assigned[name] == 0:
		values = []string{pattern.QuoteMeta(b.at[0], 0)}
		certain = true
	}
	if !certain || len(values) == 0 ||
		!quoted && slices.ContainsFunc(values, func(v string) bool { return strings.ContainsAny(v, " \t\n\\") }) {
		b.unknown(quoted, values...)
		return
	}
	b.runTime = true
	b.add(RunTime, values...)
}

// plainName returns x for $x and ${x}, and "" for any other expansion.
func plainName(p *syntax.ParamExp) string {
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil ||
		p.Names != 0 {
		return ""
	}
	return p.Param.Value
}

// printsDir reports whether p is $(pwd).
func printsDir(p *syntax.CmdSubst) bool {
	if len(p.Stmts) != 1 || len(p.Stmts[0].Redirs) > 0 {
		return false
	}
	call, ok := p.Stmts[0].Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) == 1 && call.Args[0].Lit() == "pwd"
}

// quotedDocument returns the text of $(cat <<'EOF' ...), the usual way to pass a commit message.
func quotedDocument(p *syntax.CmdSubst) (string, bool) {
	if len(p.Stmts) != 1 || len(p.Stmts[0].Redirs) != 1 {
		return "", false
	}
	call, ok := p.Stmts[0].Cmd.(*syntax.CallExpr)
	r := p.Stmts[0].Redirs[0]
	if !ok || len(call.Assigns) > 0 || len(call.Args) != 1 || call.Args[0].Lit() != "cat" || r.Op != syntax.Hdoc ||
		r.N != nil ||
		r.Hdoc == nil {
		return "", false
	}
	text := r.Hdoc.Lit()
	return strings.TrimRight(text, "\n"), text != "" && (r.Word.Lit() == "" || !strings.Contains(text, `\`))
}

// A value is one word as a program will receive it.
type value struct {
	text  string
	guess bool // the word may also be something else
}

// expand fills in globs and known variables as seen from dir. It reports
// whether the result is exactly what the program will get.
func (w *walker) expand(args []arg, dir string) (values []value, exact bool) {
	exact = true
	values = make([]value, 0, len(args))
	for _, a := range args {
		exact = exact && !a.runTime
		for _, p := range a.patterns {
			unknown := strings.Contains(p, RunTime)
			var names []string
			if !unknown && pattern.HasMeta(p, 0) {
				var ok bool
				names, ok = w.glob(dir, p)
				if !ok {
					exact = false
					values = append(values, value{text: RunTime})
				}
			}
			if len(names) == 0 {
				names = []string{unescape(p)}
			}
			for _, name := range names {
				values = append(values, value{text: name, guess: !a.certain && !unknown})
			}
		}
	}
	return values, exact
}
