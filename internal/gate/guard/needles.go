package guard

import (
	"slices"
	"strings"
)

const gram = 8

// needles finds many strings in one pass. It reads only every eighth word of
// the text: any occurrence of a long enough needle covers one of them whole.
type needles struct {
	all    []string
	short  []int // too short for that, and searched for one by one
	grams  map[uint64][]anchor
	filter [1 << 10]uint64
}

// An anchor says that a gram stands at offset in a needle.
type anchor struct{ needle, offset int }

func load(s string) uint64 {
	_ = s[7]
	return uint64(
		s[0],
	) | uint64(
		s[1],
	)<<8 | uint64(
		s[2],
	)<<16 | uint64(
		s[3],
	)<<24 | uint64(
		s[4],
	)<<32 | uint64(
		s[5],
	)<<40 | uint64(
		s[6],
	)<<48 | uint64(
		s[7],
	)<<56
}

func filterBit(word uint64) (index, mask uint64) {
	h := word * 0x9e3779b97f4a7c15 >> 48
	return h >> 6, 1 << (h & 63)
}

// add reports whether needle is new.
func (n *needles) add(needle string) bool {
	if needle == "" || slices.Contains(n.all, needle) {
		return false
	}
	id := len(n.all)
	n.all = append(n.all, needle)
	if len(needle) < 2*gram-1 {
		n.short = append(n.short, id)
		return true
	}
	if n.grams == nil {
		n.grams = map[uint64][]anchor{}
	}
	for offset := range gram {
		word := load(needle[offset:])
		n.grams[word] = append(n.grams[word], anchor{id, offset})
		index, mask := filterBit(word)
		n.filter[index] |= mask
	}
	return true
}

// find calls found with every occurrence, in no order, until it returns false.
func (n *needles) find(text string, found func(needle, start int) bool) {
	for i := 0; n.grams != nil && i+gram <= len(text); i += gram {
		word := load(text[i:])
		if index, mask := filterBit(word); n.filter[index]&mask == 0 {
			continue
		}
		for _, a := range n.grams[word] {
			if start := i - a.offset; start >= 0 && strings.HasPrefix(text[start:], n.all[a.needle]) &&
				!found(a.needle, start) {
				return
			}
		}
	}
	for _, id := range n.short {
		for at := 0; ; at++ {
			i := strings.Index(text[at:], n.all[id])
			if i < 0 {
				break
			}
			at += i
			if !found(id, at) {
				return
			}
		}
	}
}
