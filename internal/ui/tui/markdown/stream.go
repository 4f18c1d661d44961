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
	shortPiece = 20
	longPiece  = 120
)

// A Stream lays out a document as it arrives. It forgets what it has handed out
// as final, so the work for each piece does not grow with the document.
type Stream struct {
	// Clean makes text safe to show. It must leave its own output as it is.
	Clean func(string) string

	source     []byte // from the start of the open block
	width      int    // of the open block
	finalLines int    // how many of its lines are final
	gap        bool   // a blank line comes before the next line
}

// Write adds text.
func (s *Stream) Write(text string) { s.source = append(s.source, text...) }

// Take returns the lines that have become final, and those that may still change.
func (s *Stream) Take(width int) (final, open []string) {
	if s.finalLines == 0 {
		s.width = width
	}
	end := bytes.LastIndexByte(s.source, '\n') + 1
	whole := s.Clean(string(s.source[:end]))
	partial := string(s.source[end:])
	last := parse([]byte(whole)).LastChild()
	cut := blockStart(last, whole)
	if cut > 0 {
		final = s.finish(whole[:cut])
		// An unfinished line may have given the gap already, and the start of the new block.
		whole = whole[cut:]
		s.gap = s.finalLines == 0
		if s.gap {
			s.width = width
		} else {
			s.finalLines--
		}
		last = parse([]byte(whole)).LastChild()
	}
	if list, ok := last.(*ast.List); ok && list.ChildCount() > shortPiece && list.PreviousSibling() == nil {
		if cut := blockStart(list.LastChild(), whole); cut > 0 {
			final = append(final, s.finish(whole[:cut])...)
			whole = whole[cut:]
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
	if (isCode || !bytes.ContainsRune(s.source, '|')) && len(lines)-openLines > s.finalLines {
		final = append(final, s.spaced(lines[s.finalLines:len(lines)-openLines])...)
		s.finalLines = len(lines) - openLines
	}
	open = lines[min(s.finalLines, len(lines)):]
	if s.gap && len(open) > 0 {
		open = append([]string{""}, open...)
	}
	return final, open
}

// Close returns the remaining lines, and makes the stream ready for another document.
func (s *Stream) Close(width int) []string {
	if s.finalLines == 0 {
		s.width = width
	}
	lines := s.finish(s.Clean(string(s.source)))
	*s = Stream{Clean: s.Clean}
	return lines
}

func (s *Stream) finish(source string) []string {
	lines := Render(source, s.width)
	given := min(s.finalLines, len(lines))
	s.finalLines -= given
	return s.spaced(lines[given:])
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
	from = lineStart(0)
	to = lineStart(lines.Len() - 1)
	piece := source[from:to]
	inString := strings.Count(piece, `"""`)%2 != 0 || strings.Count(piece, "`")%2 != 0
	inComment := strings.LastIndex(piece, "/*") > strings.LastIndex(piece, "*/")
	if (inString || inComment) && lines.Len() < longPiece {
		return 0, 0
	}
	return from, to
}
