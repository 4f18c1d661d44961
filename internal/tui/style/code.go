package style

import (
	"fmt"
	"strings"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// maxHighlighted keeps the lexers, which backtrack, from holding up the screen.
const maxHighlighted = 24 << 10

// Code highlights source in a language. It never changes the text.
func Code(source, language string) string {
	if language == "" || len(source) > maxHighlighted {
		return source
	}
	lexer := lexers.Get(language)
	if lexer == nil {
		return source
	}
	tokens, err := chroma.Coalesce(lexer).Tokenise(nil, source+"\n")
	if err != nil {
		return source
	}
	var out strings.Builder
	rest := source
	for token := range tokens {
		text := token.Value[:min(len(token.Value), len(rest))]
		if !strings.HasPrefix(rest, text) {
			return source
		}
		out.WriteString(tokenStyle(token.Type).Of(text))
		rest = rest[len(text):]
	}
	return out.String() + rest
}

func tokenStyle(t chroma.TokenType) Style {
	switch {
	case t == chroma.KeywordType, t == chroma.NameBuiltin, t == chroma.NameClass, t.InSubCategory(chroma.LiteralNumber), t == chroma.GenericSubheading:
		return Cyan
	case t.InCategory(chroma.Keyword), t.InSubCategory(chroma.CommentPreproc):
		return Magenta
	case t.InCategory(chroma.Comment):
		return Faint
	case t.InSubCategory(chroma.LiteralString), t == chroma.GenericInserted:
		return Green
	case t == chroma.NameFunction, t == chroma.NameTag, t == chroma.NameAttribute:
		return Blue
	case t == chroma.GenericDeleted:
		return Red
	}
	return Style{}
}

// Diff lays out a unified diff with line numbers. With names, each file gets a heading.
func Diff(patch string, width int, names bool) (lines []string) {
	var before, after, beforeLeft, afterLeft int
	firstHunk, name := true, ""
	row := func(number int, s Style, line string) {
		lines = append(lines, Hang(Faint.Of(fmt.Sprintf("%4d ", number))+s.Of(line[:1])+" ", "     "+s.Of("↪")+" ", Break(s.Of(line[1:]), width-7))...)
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(patch, "\n"), "\n") {
		inHunk := beforeLeft > 0 || afterLeft > 0
		switch {
		case inHunk && strings.HasPrefix(line, "+"):
			row(after, Green, line)
			after, afterLeft = after+1, afterLeft-1
		case inHunk && strings.HasPrefix(line, "-"):
			row(before, Red, line)
			before, beforeLeft = before+1, beforeLeft-1
		case inHunk && strings.HasPrefix(line, " "):
			row(after, Style{}, line)
			before, beforeLeft, after, afterLeft = before+1, beforeLeft-1, after+1, afterLeft-1
		case strings.HasPrefix(line, "@@ -"):
			from, to, _ := strings.Cut(line[len("@@ -"):], " +")
			before, beforeLeft = hunkRange(from)
			after, afterLeft = hunkRange(to)
			if !firstHunk {
				lines = append(lines, Faint.Of("   ⋮"))
			}
			firstHunk = false
		case strings.HasPrefix(line, "diff --git "):
			_, name, _ = strings.Cut(line, " b/")
			if names {
				lines = append(lines, Break(Bold.Of(name), width)...)
			}
			firstHunk = true
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "index "):
			firstHunk = true
		case line != "":
			lines = append(lines, Hang("     ", "     ", Break(Faint.Of(line), width-5))...)
		}
	}
	return lines
}

func hunkRange(text string) (start, count int) {
	count = 1
	_, _ = fmt.Sscanf(text, "%d,%d", &start, &count) // a count of one is left out
	return start, count
}
