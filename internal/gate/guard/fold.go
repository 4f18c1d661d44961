package guard

import "strings"

// folding maps a letter or digit to its lower case, and any other byte to zero.
var folding = func() (table [256]byte) {
	for _, c := range []byte("0123456789abcdefghijklmnopqrstuvwxyz") {
		table[c] = c
		if c >= 'a' {
			table[c-'a'+'A'] = c
		}
	}
	return table
}()

// fold returns the letters and digits of text, in lower case.
func fold(text string) string {
	folded, _ := foldBoth(text, 0)
	return folded
}

// foldBoth folds text as it is and, as far as reach from each escape, with those decoded.
func foldBoth(text string, reach int) (folded, decoded string) {
	var asIs, unescaped strings.Builder
	var block [4096]byte
	write := func(to *strings.Builder, s string) {
		for ; len(s) > 0; s = s[min(len(block), len(s)):] {
			to.Write(block[:foldBlock(&block, s[:min(len(block), len(s))])])
		}
	}
	share := func(stretch string) {
		if len(stretch) > 2*reach {
			unescaped.WriteString(stretch[:reach])
			unescaped.WriteByte(' ')
			stretch = stretch[len(stretch)-reach:]
		}
		unescaped.WriteString(stretch)
	}
	next := func(mark byte, from int) int {
		if i := strings.IndexByte(text[from:], mark); i >= 0 {
			return from + i
		}
		return len(text)
	}
	asIs.Grow(len(text))
	done, shared := 0, 0
	for percent, backslash := next('%', 0), next('\\', 0); min(percent, backslash) < len(text); {
		at := min(percent, backslash)
		plain, size := readEscape(text[at:])
		if size > 0 {
			write(&asIs, text[done:at])
			share(asIs.String()[shared:])
			write(&unescaped, plain)
			write(&asIs, text[at:at+size])
			done = at + size
			shared = asIs.Len()
		}
		at += max(size, 1)
		if percent < at {
			percent = next('%', at)
		}
		if backslash < at {
			backslash = next('\\', at)
		}
	}
	write(&asIs, text[done:])
	if done > 0 {
		share(asIs.String()[shared:])
	}
	return asIs.String(), unescaped.String()
}

// foldBlock is the hot loop: it has no branch that depends on the text.
func foldBlock(out *[4096]byte, text string) (n uint) {
	for ; len(text) >= 4; text = text[4:] {
		a, b, c, d := folding[text[0]], folding[text[1]], folding[text[2]], folding[text[3]]
		out[n%4096] = a
		n += uint(a) >> 5 & 1 // set in every digit and lower-case letter
		out[n%4096] = b
		n += uint(b) >> 5 & 1
		out[n%4096] = c
		n += uint(c) >> 5 & 1
		out[n%4096] = d
		n += uint(d) >> 5 & 1
	}
	for _, c := range []byte(text) {
		out[n%4096] = folding[c]
		n += uint(folding[c]) >> 5 & 1
	}
	return n
}
