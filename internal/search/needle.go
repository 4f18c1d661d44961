package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// byFrequency lists the bytes of source code from the most common down. The rest are rarer still.
const byFrequency = " \tetarsnoi0lcdup,()fm.x/g_h1\"b=:v2y-AESTRIC{}NOk3LwP4M6D8F*5U;B79V[]G'"

// needle is a text that a match must hold.
type needle struct {
	text []byte
	fold bool // ASCII letters match in either case
	rare int  // the place of the byte to scan for
}

func newNeedle(text string, fold bool) needle {
	n := needle{text: []byte(text), fold: fold}
	if fold {
		n.text = bytes.ToLower(n.text)
	}
	for i := range n.text {
		if rarity(n.text[i]) > rarity(n.text[n.rare]) {
			n.rare = i
		}
	}
	return n
}

func rarity(b byte) int {
	if rank := strings.IndexByte(byFrequency, b); rank >= 0 {
		return rank
	}
	return len(byFrequency)
}

// required returns needles of which every match holds one, or nil if there are none.
func required(re *syntax.Regexp) []needle {
	const most = 16
	switch re.Op {
	case syntax.OpLiteral:
		return literal(re)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		var best []needle
		for _, part := range re.Sub {
			if needles := required(part); worth(needles) > worth(best) {
				best = needles
			}
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, choice := range re.Sub {
			needles := required(choice)
			if all = append(all, needles...); needles == nil || len(all) > most {
				return nil
			}
		}
		return all
	default:
		return nil
	}
}

// literal keeps the longest run that a comparison of bytes decides as the
// expression would: U+FFFD also matches invalid bytes, and some letters fold beyond ASCII.
func literal(re *syntax.Regexp) []needle {
	fold := re.Flags&syntax.FoldCase != 0
	runs := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
		once := unicode.SimpleFold(r)
		return r == utf8.RuneError || fold && max(r, once, unicode.SimpleFold(once)) >= utf8.RuneSelf
	})
	if len(runs) == 0 {
		return nil
	}
	return []needle{newNeedle(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) }), fold)}
}

// worth is the length of the shortest needle, which bounds how many lines get through.
func worth(needles []needle) int {
	if len(needles) == 0 {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
}

// probe scans for one spelling of a needle's rare byte.
type probe struct {
	needle
	scanFor byte
	found   int
}

// cursor remembers each probe's next find, so that a text is scanned once.
type cursor struct {
	text   []byte
	probes []probe
}

func newCursor(needles []needle, text []byte) cursor {
	c := cursor{text: text}
	for _, n := range needles {
		rare := n.text[n.rare]
		c.probes = append(c.probes, probe{n, rare, -1})
		if n.fold && 'a' <= rare && rare <= 'z' {
			c.probes = append(c.probes, probe{n, rare - 'a' + 'A', -1})
		}
	}
	return c
}

// next is the first place at or after from where a match may be, or the text's length.
func (c cursor) next(from int) int {
	if len(c.probes) == 0 {
		return from
	}
	first := len(c.text)
	for i := range c.probes {
		p := &c.probes[i]
		if p.found < from {
			p.found = p.find(c.text, from)
		}
		first = min(first, p.found)
	}
	return first
}

func (p *probe) find(text []byte, from int) int {
	for from+len(p.text) <= len(text) {
		skip := bytes.IndexByte(text[from+p.rare:], p.scanFor)
		if from += skip; skip < 0 || from+len(p.text) > len(text) {
			break
		}
		if there := text[from : from+len(p.text)]; bytes.Equal(there, p.text) || p.fold && bytes.EqualFold(there, p.text) {
			return from
		}
		from++
	}
	return len(text)
}
