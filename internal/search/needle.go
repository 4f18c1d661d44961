package search

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// byFrequency lists the bytes of source code from the most common down. The rest are rarer still.
const byFrequency = " \tetarsnoi0lcdup,()fm.x/g_h1\"b=:v2y-AESTRIC{}NOk3LwP4M6D8F*5U;B79V[]G'"

// place is the bytes that may stand at one position of a needle.
type place struct {
	members []byte
	holds   [256]bool
	chance  float64 // that a byte of source code is a member
}

func newPlace(members []byte) *place {
	p := &place{members: members}
	for _, b := range members {
		rank := strings.IndexByte(byFrequency, b)
		if rank < 0 {
			rank = 2 * len(byFrequency)
		}
		p.holds[b] = true
		p.chance += 0.25 / float64(rank+2)
	}
	return p
}

// needle is a run of bytes that a match must hold.
type needle []*place

func (n needle) rarest() int {
	rarest := 0
	for i, p := range n {
		if p.chance < n[rarest].chance {
			rarest = i
		}
	}
	return rarest
}

// cost is the work that a search for needles leaves, in arbitrary units a byte.
func cost(needles []needle) float64 {
	const expression = 200 // running it on a line, against looking at one candidate
	if len(needles) == 0 {
		return math.Inf(1)
	}
	total := 0.0
	for _, n := range needles {
		chance := 1.0
		for _, p := range n {
			chance *= min(p.chance, 1)
		}
		total += n[n.rarest()].chance + expression*chance
	}
	return total
}

// finder looks for the cheapest needles of which every match holds one.
type finder struct {
	run  needle
	best []needle
}

// required returns needles of which every match holds one, or nil if there are none.
func required(re *syntax.Regexp) []needle {
	var f finder
	f.add(re)
	f.endRun()
	return f.best
}

func (f *finder) offer(needles []needle) {
	if cost(needles) < cost(f.best) {
		f.best = needles
	}
}

func (f *finder) endRun() {
	if len(f.run) > 0 {
		f.offer([]needle{f.run})
	}
	f.run = nil
}

func (f *finder) add(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range re.Sub {
			f.add(part)
		}
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			f.addRune(r, re.Flags&syntax.FoldCase != 0)
		}
	case syntax.OpCharClass:
		f.addClass(re.Rune)
	case syntax.OpPlus:
		f.add(re.Sub[0])
		f.endRun()
	case syntax.OpAlternate:
		f.endRun()
		f.offer(oneOfEach(re.Sub))
	case syntax.OpWordBoundary, syntax.OpNoWordBoundary, syntax.OpEmptyMatch:
	default:
		f.endRun()
	}
}

func oneOfEach(choices []*syntax.Regexp) []needle {
	const most = 16
	var all []needle
	for _, choice := range choices {
		needles := required(choice)
		if all = append(all, needles...); needles == nil || len(all) > most {
			return nil
		}
	}
	return all
}

// addRune takes only what a comparison of bytes decides as the expression would:
// U+FFFD also matches invalid bytes, and some letters fold beyond ASCII.
func (f *finder) addRune(r rune, fold bool) {
	switch {
	case r == utf8.RuneError:
		f.endRun()
	case fold && unicode.SimpleFold(r) != r:
		ranges := []rune{r, r}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			ranges = append(ranges, other, other)
		}
		f.addClass(ranges)
	default:
		for _, b := range []byte(string(r)) {
			f.addPlace([]byte{b})
		}
	}
}

func (f *finder) addClass(ranges []rune) {
	if len(ranges) == 0 || slices.Max(ranges) >= utf8.RuneSelf {
		f.endRun()
		return
	}
	var members []byte
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= bounds[1]; r++ {
			members = append(members, byte(r))
		}
	}
	f.addPlace(members)
}

func (f *finder) addPlace(members []byte) {
	const longest = 64
	if len(f.run) == longest {
		f.endRun()
	}
	f.run = append(f.run, newPlace(members))
}

// probe scans for a needle by its rarest place.
type probe struct {
	needle
	at    int
	only  int // the member to scan for, or -1 for any
	found int
}

// probesFor gives a place of few members a probe for each, since a scan for one byte is vectorised.
func probesFor(needles []needle) []probe {
	const few = 3
	var probes []probe
	for _, n := range needles {
		at := n.rarest()
		if len(n[at].members) > few {
			probes = append(probes, probe{n, at, -1, -1})
			continue
		}
		for _, member := range n[at].members {
			probes = append(probes, probe{n, at, int(member), -1})
		}
	}
	return probes
}

// next is the first place at or after from where a match may be, or the text's
// length. Each probe remembers its find, so that a text is scanned once.
func next(probes []probe, text []byte, from int) int {
	if len(probes) == 0 {
		return from
	}
	first := len(text)
	for i := range probes {
		p := &probes[i]
		if p.found < from {
			p.found = p.find(text, from)
		}
		first = min(first, p.found)
	}
	return first
}

func (p *probe) find(text []byte, from int) int {
	for last := len(text) - len(p.needle); from <= last; from++ {
		window := text[from+p.at : last+p.at+1]
		var skip int
		if p.only >= 0 {
			skip = bytes.IndexByte(window, byte(p.only))
		} else {
			skip = p.needle[p.at].index(window)
		}
		if skip < 0 {
			break
		}
		if from += skip; p.standsAt(text[from:]) {
			return from
		}
	}
	return len(text)
}

func (p *place) index(text []byte) int {
	for i, b := range text {
		if p.holds[b] {
			return i
		}
	}
	return -1
}

func (n needle) standsAt(text []byte) bool {
	for i, p := range n {
		if !p.holds[text[i]] {
			return false
		}
	}
	return true
}
