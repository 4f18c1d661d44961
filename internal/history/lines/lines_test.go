package lines

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEditsTurnOneTextIntoTheOther(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := func() (lines []string) {
			for range random.IntN(200) {
				lines = append(lines, fmt.Sprintln(random.IntN(1+int(seed))))
			}
			return lines
		}
		a, b := text(), text()
		got := slices.Clone(a)
		for _, e := range slices.Backward(Diff(a, b)) {
			got = slices.Replace(got, e.Start, e.End, b[e.ReplStart:e.ReplEnd]...)
		}
		if !slices.Equal(got, b) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, b)
		}
	}
}

func TestManyScatteredEditsLeaveTheOtherLinesAlone(t *testing.T) {
	var a, b []string
	for i := range 10000 {
		a, b = append(a, fmt.Sprintln(i)), append(b, fmt.Sprintln(i*(1-2*(i%2))))
	}
	if edits := Diff(a, b); len(edits) != 5000 {
		t.Fatalf("%d edits, want 5000", len(edits))
	}
}

func TestMerge(t *testing.T) {
	const conflict = "conflict"
	for _, c := range [][4]string{ // base, ours, theirs, merged
		{"a b c ", "A b c ", "a b C ", "A b C "},
		{"a b ", "A b ", "a B ", "A B "},
		{"a ", "a mine ", "A ", "A mine "},
		{"a b ", "A b ", "A b c ", "A b c "},
		{"a\r b\r ", "a\r b\r c\r ", "b\r ", "b\r c\r "},
		{"a ", "x ", "y ", conflict},
		{"a ", "a x ", "a y ", conflict},
		{"a b c ", "a b x c ", "a ", conflict},
		{"a ", "a x ", "a", conflict},
		{"a \x00 c ", "A \x00 c ", "a \x00 C ", conflict},
	} {
		text := func(i int) []byte { return []byte(strings.ReplaceAll(c[i], " ", "\n")) }
		got, ok := Merge(text(0), text(1), text(2))
		if !ok {
			got = []byte(conflict)
		}
		if string(got) != string(text(3)) {
			t.Errorf("%q: got %q", c, got)
		}
	}
}
