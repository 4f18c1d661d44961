package markdown

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
)

const (
	// openLines is how many lines of an unfinished block stay open to change.
	openLines = 10
	// Code and lists are laid out in pieces of about shortPiece lines, and code in at most longPiece.
	shortPiece, longPiece = 20, 120
)

// A Stream lays out a document as it arrives. It forgets what it has handed out
// as final, so the work for each piece does not grow with the document.
type Stream struct {
	// Clean makes text safe to show. It must leave its own output as it is.
	Clean func(string) string

	source []byte // from the start of the open block
	width  int    // of the open block
	given  int    // how many of its lines are final
	gap    bool   // a blank line comes before the next line
}

// Write adds text.
func (s *Stream) Write(text string) { s.source = append(s.source, text...) }

// Take returns the lines that have become final, and those that may still change.
func (s *Stream) Take(width int) (final, open []string) {
	if s.given == 0 {
		s.width = width
	}
	end := bytes.LastIndexByte(s.source, '\n') + 1
	whole, partial := s.Clean(string(s.source[:end])), string(s.source[end:])
	last := parse([]byte(whole)).LastChild()
	cut := blockStart(last, whole)
	if cut > 0 {
		final = s.finish(whole[:cut])
		// An unfinished line may have given the gap already, and the start of the new block.
		if whole, s.gap = whole[cut:], s.given == 0; s.gap {
			s.width = width
		} else {
			s.given--
		}
		last = parse([]byte(whole)).LastChild()
	}
	if list, ok := last.(*ast.List); ok && list.ChildCount() > shortPiece && list.PreviousSibling() == nil {
		if cut := blockStart(list.LastChild(), whole); cut > 0 {
			final, whole = append(final, s.finish(whole[:cut])...), whole[cut:]
		}
	}
	fence, isCode := last.(*ast.FencedCodeBlock)
	if isCode && last.PreviousSibling() == nil {
		if from, to := pieceOf(fence, whole); to > 0 {
			final = append(final, s.finish(whole[:to])...)
			whole = whole[:from] + whole[to:]
		}
	}
	s.source = append(append(s.source[:0], whole...), partial...)
	lines := Render(whole+s.Clean(partial), s.width)
	// A table's columns move until its last row is in.
	if (isCode || !bytes.ContainsRune(s.source, '|')) && len(lines)-openLines > s.given {
		final = append(final, s.spaced(lines[s.given:len(lines)-openLines])...)
		s.given = len(lines) - openLines
	}
	if open = lines[min(s.given, len(lines)):]; s.gap && len(open) > 0 {
		open = append([]string{""}, open...)
	}
	return final, open
}

// Close returns the remaining lines, and makes the stream ready for another document.
func (s *Stream) Close(width int) []string {
	if s.given == 0 {
		s.width = width
	}
	lines := s.finish(s.Clean(string(s.source)))
	s.source, s.gap, s.given = nil, false, 0
	return lines
}

func (s *Stream) finish(source string) []string {
	lines := Render(source, s.width)
	given := min(s.given, len(lines))
	lines, s.given = lines[given:], s.given-given
	return s.spaced(lines)
}

func (s *Stream) spaced(lines []string) []string {
	if s.gap && len(lines) > 0 {
		s.gap = false
		return append([]string{""}, lines...)
	}
	return lines
}

// blockStart returns where the line starts on which a block begins, if it follows another block.
func blockStart(block ast.Node, source string) int {
	if block == nil || block.PreviousSibling() == nil {
		return 0
	}
	start := block.Pos()
	switch block.(type) {
	case *ast.Heading, *ast.Paragraph:
		if block.Lines().Len() > 0 {
			start = block.Lines().At(0).Start
		}
	}
	return strings.LastIndexByte(source[:max(start, 0)], '\n') + 1
}

// pieceOf finds the first lines of a long block of code, up to where no string or comment seems open.
func pieceOf(fence *ast.FencedCodeBlock, source string) (from, to int) {
	lines := fence.Lines()
	if lines.Len() < shortPiece {
		return 0, 0
	}
	lineStart := func(i int) int { return strings.LastIndexByte(source[:lines.At(i).Start], '\n') + 1 }
	from, to = lineStart(0), lineStart(lines.Len()-1)
	piece := source[from:to]
	closed := strings.Count(piece, `"""`)%2 == 0 && strings.Count(piece, "`")%2 == 0 && strings.LastIndex(piece, "/*") <= strings.LastIndex(piece, "*/")
	if !closed && lines.Len() < longPiece {
		return 0, 0
	}
	return from, to
}
