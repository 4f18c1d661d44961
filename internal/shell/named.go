package shell

import (
	"slices"
	"strings"
)

// namePaths records the words of a command that look like paths outside its directory. Unlike the
// operands of known programs they are no effects: no rule is tried on them, and they need no cover.
func (w *walker) namePaths(name string, args []arg, at dirs) {
	if prog, known := programFor(name); known && prog.role != sendsFiles || name == "find" {
		return
	}
	made := madeByGit(name, texts(args))
	for _, a := range args {
		kind := Read
		if a.text == made {
			kind = Write
		}
		for _, pattern := range a.patterns {
			word := unescape(pattern)
			if option, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(option, "-") {
				word = value
			}
			leaves := rooted(word) || word == ".." || strings.HasPrefix(word, "../")
			if !leaves || strings.ContainsAny(word, RunTime+"\n") || len(at) == 0 || !w.step(1+len(word)/16) {
				continue
			}
			path, target := w.locate(at[0], word)
			w.named = append(w.named, Effect{Kind: kind, Path: path, Target: target, Via: Guess})
		}
	}
}

// madeByGit returns the directory that git is told to fill, or "".
func madeByGit(name string, words []string) string {
	if name != "git" {
		return ""
	}
	words = words[gitSubcommand(words):]
	values := make([]value, len(words))
	for i, word := range words {
		values[i].text = word
	}
	var operands []string
	for _, v := range (syntaxOf{"b:B:o:", "branch: depth: origin: reason:"}).parse(values).operands {
		operands = append(operands, v.text)
	}
	switch {
	case len(operands) == 2 && operands[0] == "init":
		return operands[1]
	case len(operands) == 3 && operands[0] == "clone",
		len(operands) >= 3 && slices.Equal(operands[:2], []string{"worktree", "add"}):
		return operands[2]
	}
	return ""
}
