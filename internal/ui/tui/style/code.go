package style

import (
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
	case t == chroma.KeywordType, t == chroma.NameBuiltin, t == chroma.NameClass,
		t.InSubCategory(chroma.LiteralNumber), t == chroma.GenericSubheading:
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
