package shell

import (
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// variables is what the line shows of its own variables.
type variables struct {
	assigned map[string]int      // how many places set each
	textual  map[string]bool     // may hold something other than a number
	values   map[string][]string // patterns that each has been given so far
	looping  map[string]bool     // holds one of its values for certain
}

// harmlessVariable reports whether setting name cannot change which code runs.
func harmlessVariable(name string) bool {
	return listed("CI NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM TERM COLUMNS LINES TZ LANG LANGUAGE "+
		"LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES LC_NUMERIC LC_TIME CGO_ENABLED GOOS GOARCH GOARM GOAMD64 GOMAXPROCS "+
		"GO111MODULE GOEXPERIMENT GOTRACEBACK "+
		"NODE_ENV NODE_NO_WARNINGS RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR PYTHONUNBUFFERED "+
		"PYTHONDONTWRITEBYTECODE PYTHONHASHSEED", name)
}

// shellVariable reports whether name is the line's own business. A few lower-case names are read by programs.
func shellVariable(name string) bool {
	return name == strings.ToLower(name) && !strings.HasSuffix(name, "_proxy") &&
		!strings.HasPrefix(name, "npm_config_") ||
		harmlessVariable(name)
}

func numeric(word *syntax.Word) bool {
	if word == nil || len(word.Parts) != 1 {
		return word == nil
	}
	_, computed := word.Parts[0].(*syntax.ArithmExp)
	return computed || word.Lit() != "" && strings.Trim(word.Lit(), "0123456789-{}.") == ""
}

// survey notes how deep a statement nests and which variables it sets, before any of it is walked.
func (w *walker) survey(stmt *syntax.Stmt) {
	if w.assigned == nil {
		w.variables = variables{map[string]int{}, map[string]bool{"_": true}, map[string][]string{}, map[string]bool{}}
	}
	set := func(name string, isNumber bool) {
		w.assigned[name]++
		w.textual[name] = w.textual[name] || !isNumber
	}
	depths := []int{w.depth}
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if node == nil {
			depths = depths[:len(depths)-1]
			return true
		}
		depth := depths[len(depths)-1]
		switch n := node.(type) {
		case *syntax.Subshell,
			*syntax.Block,
			*syntax.CmdSubst,
			*syntax.ProcSubst,
			*syntax.WhileClause,
			*syntax.ForClause,
			*syntax.CaseClause,
			*syntax.ArithmExp,
			*syntax.ParenArithm,
			*syntax.ParenTest,
			*syntax.TimeClause,
			*syntax.CoprocClause:
			depth++
		case *syntax.IfClause:
			if strings.HasPrefix(w.source(n), "if") {
				depth++
			}
		case *syntax.ParamExp:
			if plainName(n) == "" {
				depth++
			}
			if assigns(n) {
				set(n.Param.Value, false)
			}
		case *syntax.Assign:
			if n.Name != nil {
				set(n.Name.Value, n.Array == nil && numeric(n.Value))
			}
		case *syntax.WordIter:
			set(n.Name.Value, len(n.Items) > 0)
			for _, item := range n.Items {
				w.textual[n.Name.Value] = w.textual[n.Name.Value] || !numeric(item)
			}
		case *syntax.CallExpr:
			if len(n.Args) > 0 && listed("read mapfile readarray getopts unset", n.Args[0].Lit()) {
				for _, word := range n.Args[1:] {
					set(strings.Trim(w.source(word), `"'`), false)
				}
			}
		}
		w.tooComplex = w.tooComplex || depth > maxDepth
		if w.tooComplex {
			return false
		}
		depths = append(depths, depth)
		return true
	})
}

func assigns(p *syntax.ParamExp) bool {
	return p.Param != nil && p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull)
}

// substitutions walks the commands that expanding node would run.
func (w *walker) substitutions(node syntax.Node, at dirs) {
	syntax.Walk(node, func(node syntax.Node) bool {
		var stmts []*syntax.Stmt
		switch n := node.(type) {
		case *syntax.CmdSubst:
			stmts = n.Stmts
		case *syntax.ProcSubst:
			stmts = n.Stmts
			w.detaches = true
		case *syntax.ArithmExp:
			w.arithmetic(n.X, at)
			return false
		case *syntax.ParamExp:
			w.parameter(n, at)
			return false
		case *syntax.ExtGlob:
			if strings.ContainsAny(n.Pattern.Value, "$`(") {
				w.opaque(w.source(n), []string{RunTime})
			}
			return false
		default:
			return true
		}
		w.depth++
		w.list(stmts, at, w.source(node))
		w.depth--
		return false
	})
}

func (w *walker) parameter(p *syntax.ParamExp, at dirs) {
	if plainName(p) != "" {
		return
	}
	var words []*syntax.Word
	evaluates := p.Excl || assigns(p) && !shellVariable(p.Param.Value)
	if p.Exp != nil {
		words = append(words, p.Exp.Word)
		evaluates = evaluates || p.Exp.Op == syntax.OtherParamOps // ${x@P} runs what x holds
	}
	if p.Repl != nil {
		words = append(words, p.Repl.Orig, p.Repl.With)
	}
	for _, word := range words {
		if word == nil {
			continue
		}
		w.substitutions(word, at)
		for _, part := range word.Parts {
			// Inside double quotes these single quotes protect nothing.
			if q, ok := part.(*syntax.SglQuoted); ok && strings.ContainsAny(q.Value, "$`") {
				w.opaque(w.source(p), []string{RunTime})
			}
		}
	}
	w.arithmetic(p.Index, at)
	if p.Slice != nil {
		w.arithmetic(p.Slice.Offset, at)
		w.arithmetic(p.Slice.Length, at)
	}
	if evaluates {
		w.opaque(w.source(p))
	}
}

// arithmetic walks an expression. Bash evaluates the text of a variable used
// as a number, and a[$(cmd)] in that text runs cmd, so only numbers are harmless.
func (w *walker) arithmetic(x syntax.Node, at dirs) {
	if x == nil {
		return
	}
	syntax.Walk(x, func(node syntax.Node) bool {
		word, ok := node.(*syntax.Word)
		if !ok {
			return true
		}
		w.substitutions(word, at)
		if !w.isNumber(word.Parts) {
			w.opaque(w.source(word))
		}
		return false
	})
}

func (w *walker) isNumber(parts []syntax.WordPart) bool {
	if len(parts) != 1 {
		return false
	}
	var name string
	switch p := parts[0].(type) {
	case *syntax.Lit:
		name = p.Value
	case *syntax.DblQuoted:
		return w.isNumber(p.Parts)
	case *syntax.ArithmExp:
		return true
	case *syntax.ParamExp:
		name = plainName(p)
		if p.Length {
			return true
		}
		if name != "?" && name != "#" && !syntax.ValidName(name) {
			return false
		}
	}
	return listed("? # @ * RANDOM SECONDS", name) || name != "" && strings.Trim(name, "0123456789-") == "" ||
		syntax.ValidName(name) && shellVariable(name) && !w.textual[name]
}

// assign walks one assignment, and returns it as a word.
func (w *walker) assign(a *syntax.Assign, at dirs) arg {
	w.arithmetic(a.Index, at)
	if a.Array != nil {
		for _, element := range a.Array.Elems {
			w.arithmetic(element.Index, at)
			if element.Value != nil {
				w.substitutions(element.Value, at)
			}
		}
	}
	word := literal(w.source(a))
	if a.Value == nil {
		return word
	}
	w.substitutions(a.Value, at)
	v := w.word(a.Value, word.raw, at)
	if a.Name == nil {
		return v
	}
	if len(w.values[a.Name.Value]) < 16 {
		w.values[a.Name.Value] = append(w.values[a.Name.Value], v.patterns...)
	}
	word.text = a.Name.Value + "=" + v.text
	word.runTime = v.runTime
	return word
}

// declare walks export, local, declare and their like.
func (w *walker) declare(c *syntax.DeclClause, at dirs) {
	args, inert := []arg{literal(c.Variant.Value)}, len(c.Args) > 0 && c.Variant.Value != "nameref"
	for _, a := range c.Args {
		args = append(args, w.assign(a, at))
		inert = inert && a.Name != nil && shellVariable(a.Name.Value) &&
			(c.Variant.Value != "export" || harmlessVariable(a.Name.Value))
	}
	s := w.describe(args, w.outer)
	s.Inert = inert
	s.Suggest = exactly(args)
	w.emit(s)
	w.sequence.add(raws(args), texts(args))
}

func (w *walker) forLoop(c *syntax.ForClause, at dirs) outcome {
	switch loop := c.Loop.(type) {
	case *syntax.CStyleLoop:
		w.arithmetic(loop.Init, at)
		w.arithmetic(loop.Cond, at)
		w.arithmetic(loop.Post, at)
	case *syntax.WordIter:
		name := loop.Name.Value
		if !shellVariable(name) {
			w.opaque("for "+name+" in …", []string{name + "=" + RunTime})
		}
		for _, item := range loop.Items {
			w.substitutions(item, at)
		}
		items := w.words(loop.Items, at)
		certain := w.assigned[name] == 1 && !c.Select
		w.values[name] = nil
		for _, dir := range at {
			values, exact := w.expand(items, dir)
			certain = certain && exact
			for _, v := range values {
				w.values[name] = append(w.values[name], pattern.QuoteMeta(v.text, 0))
			}
		}
		w.looping[name] = certain
		defer delete(w.looping, name)
	}
	return w.loop(c.Do, at)
}

// test walks [[ ... ]], which is the test command with a grammar of its own.
func (w *walker) test(c *syntax.TestClause, at dirs) {
	args := []arg{literal("test")}
	syntax.Walk(c.X, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.UnaryTest:
			args = append(args, literal(n.Op.String()))
		case *syntax.BinaryTest:
			if listed("-eq -ne -lt -le -gt -ge", n.Op.String()) {
				w.arithmetic(n, at)
				return false
			}
		case *syntax.Word:
			w.substitutions(n, at)
			args = append(args, w.word(n, w.source(n), at))
			return false
		}
		return true
	})
	text := w.source(c)
	s := &Command{Text: text, Forms: [][]string{{text}}, Spellings: []Spelling{{Text: text}}}
	s.ReadOnly = w.operands("test", args[1:], at)
	w.emit(s)
	w.sequence.add([]string{text})
}
