// Package syntax finds the comments, strings, numbers and keywords in a block of code,
// which is all that a terminal's few colours can show. It makes one pass and never backtracks.
//
// A library of full lexers would add 3 MB to the binary and a millisecond to every start.
package syntax

import (
	"iter"
	"slices"
	"strings"
)

// Kind is what a piece of source is.
type Kind int

// The kinds.
const (
	Plain Kind = iota
	Comment
	String
	Number
	Keyword
	Type
	Name // a function that is called or declared, a key, or a tag
	Inserted
	Deleted
)

// Pieces cuts source into pieces that together are exactly the source. A language that is not known is one plain piece.
func Pieces(source, language string) iter.Seq2[Kind, string] {
	return func(yield func(Kind, string) bool) {
		next := pieceFinder(strings.ToLower(language))
		for at := 0; at < len(source); {
			kind, length := next(source, at)
			if !yield(kind, source[at:at+length]) {
				return
			}
			at += length
		}
	}
}

// finder returns the kind and the length, at least 1, of the piece that starts at an offset.
type finder func(source string, at int) (Kind, int)

func pieceFinder(name string) finder {
	if name == "diff" || name == "patch" {
		return diffLine
	}
	for _, known := range languages() {
		if slices.Contains(strings.Fields(known.names), name) {
			return newScanner(known).next
		}
	}
	return func(source string, at int) (Kind, int) { return Plain, len(source) - at }
}

func diffLine(source string, at int) (Kind, int) {
	length := lineLength(source[at:])
	switch source[at] {
	case '+':
		return Inserted, length
	case '-':
		return Deleted, length
	case '@':
		return Type, length
	}
	return Plain, max(length, 1)
}

func lineLength(text string) int {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return end
	}
	return len(text)
}

type scanner struct {
	language
	words map[string]Kind
}

func newScanner(l language) *scanner {
	s := &scanner{language: l, words: map[string]Kind{}}
	for kind, words := range map[Kind]string{Keyword: l.keywords, Type: l.types} {
		for word := range strings.FieldsSeq(words) {
			s.words[word] = kind
		}
	}
	return s
}

func (s *scanner) next(source string, at int) (Kind, int) {
	rest := source[at:]
	previous := byte('\n')
	if at > 0 {
		previous = source[at-1]
	}
	if length := s.comment(rest, previous); length > 0 {
		return Comment, length
	}
	if length := s.quoted(rest); length > 0 {
		if s.isKey(rest[length:]) {
			return Name, length
		}
		return String, length
	}
	length := s.wordLength(rest)
	if length == 0 {
		return Plain, 1
	}
	return s.kindOfWord(rest[:length], source[:at], rest[length:]), length
}

func (s *scanner) comment(text string, previous byte) int {
	if opening, closing, _ := strings.Cut(s.blockComment, " "); opening != "" && strings.HasPrefix(text, opening) {
		return lengthUpTo(text, len(opening), closing)
	}
	for mark := range strings.FieldsSeq(s.lineComments) {
		// In a word, as in $# or a URL's fragment, a # starts no comment.
		inWord := mark == "#" && !strings.ContainsRune(" \t\n", rune(previous))
		if strings.HasPrefix(text, mark) && !inWord {
			return lineLength(text)
		}
	}
	return 0
}

// lengthUpTo measures text up to and with the first closing after from, or to its end.
func lengthUpTo(text string, from int, closing string) int {
	if end := strings.Index(text[from:], closing); end >= 0 {
		return from + end + len(closing)
	}
	return len(text)
}

func (s *scanner) quoted(text string) int {
	for quote := range strings.FieldsSeq(s.longQuotes) {
		if strings.HasPrefix(text, quote) {
			return lengthUpTo(text, len(quote), quote)
		}
	}
	if !strings.ContainsRune(s.quotes, rune(text[0])) {
		return 0
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '\n':
			return i // one that is not closed ends with its line
		case text[0]:
			return i + 1
		}
	}
	return len(text)
}

func (s *scanner) wordLength(text string) int {
	for i := range len(text) {
		c := text[i]
		letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80
		inNumber := c == '.' && isDigit(text[0]) && i+1 < len(text) && isDigit(text[i+1])
		inName := c == '-' && i > 0 && s.dashedNames
		if !letter && !isDigit(c) && !inNumber && !inName {
			return i
		}
	}
	return len(text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (s *scanner) kindOfWord(word, before, after string) Kind {
	if s.ignoresCase {
		word = strings.ToLower(word)
	}
	isTag := s.tags && (strings.HasSuffix(before, "<") || strings.HasSuffix(before, "</"))
	switch {
	case isTag || s.isKey(after):
		return Name
	case isDigit(word[0]):
		return Number
	case s.words[word] != Plain && !strings.HasSuffix(before, "."):
		return s.words[word]
	case strings.HasPrefix(after, "("):
		return Name
	}
	return Plain
}

func (s *scanner) isKey(after string) bool {
	for mark := range strings.SplitSeq(s.keyMarks, "|") {
		if mark != "" && strings.HasPrefix(after, mark) {
			return true
		}
	}
	return false
}
