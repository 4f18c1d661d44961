// Package search finds the lines that match a regular expression. It does no
// I/O, so that it runs the same natively and in a Wasm guest.
package search

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// Line is a matching line.
type Line struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	expression *regexp.Regexp
	// Every match holds a probe's needle, so only lines with one reach the
	// expression, which is many times slower than a search for bytes.
	probes []probe
}

// Compile reads an RE2 expression, which is matched against single lines.
func Compile(pattern string) (*Pattern, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w. Put a backslash before a literal ( [ { or *; look-around is not supported.", err)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &Pattern{expression: expression, probes: probesFor(required(parsed.Simplify()))}, nil
}

// Lines returns the first limit matching lines of a file. A binary file has none.
func (p *Pattern) Lines(file []byte, limit int) []Line {
	const sniffed, longestLine = 8 << 10, 4 << 10
	text := bytes.TrimPrefix(file, []byte("\xef\xbb\xbf"))
	if bytes.HasPrefix(file, []byte("\xff\xfe")) || bytes.HasPrefix(file, []byte("\xfe\xff")) {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(file)
	}
	if bytes.IndexByte(text[:min(len(text), sniffed)], 0) >= 0 {
		return nil
	}
	var found []Line
	probes := slices.Clone(p.probes)
	for from, counted, number := 0, 0, 1; from < len(text) && len(found) < limit; {
		at := next(probes, text, from)
		if at >= len(text) {
			break
		}
		start := from + bytes.LastIndexByte(text[from:at], '\n') + 1
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		from = start + len(line) + 1
		if line = bytes.TrimSuffix(line, []byte("\r")); p.expression.Match(line) {
			number += bytes.Count(text[counted:start], []byte("\n"))
			counted = start
			found = append(found, Line{Number: number, Text: string(bytes.ToValidUTF8(line[:min(len(line), longestLine)], []byte("\uFFFD")))})
		}
	}
	return found
}
