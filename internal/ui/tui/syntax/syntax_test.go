package syntax

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// marked writes each piece that is not plain as KIND<text>.
func marked(source, language string) string {
	letters := map[Kind]string{Comment: "c", String: "s", Number: "n", Keyword: "k", Type: "t", Name: "f", Inserted: "i", Deleted: "d"}
	var out strings.Builder
	for kind, text := range Pieces(source, language) {
		if kind != Plain {
			text = letters[kind] + "<" + text + ">"
		}
		out.WriteString(text)
	}
	return out.String()
}

func TestPiecesAreWhatTheLanguageSays(t *testing.T) {
	for _, c := range []struct{ language, source, want string }{
		{"Go", "func f(x int) { return \"a\\\"//\" } // if", `k<func> f<f>(x t<int>) { k<return> s<"a\"//"> } c<// if>`},
		{"go", "x.type + 1.5 + x2 + `a\nb`", "x.type + n<1.5> + x2 + s<`a\nb`>"},
		{"rust", "fn f<'a>(x: &'a str)", "k<fn> f<'a>(x: &'a t<str>)"},
		{"python", "'''a\n#b''' # c", "s<'''a\n#b'''> c<# c>"},
		{"sh", "echo $# a#b --if # c", "t<echo> $# a#b --k<if> c<# c>"},
		{"sql", "SELECT 'it' -- c", "k<SELECT> s<'it'> c<-- c>"},
		{"json", `{"a": "b", "c": null}`, `{f<"a">: s<"b">, f<"c">: t<null>}`},
		{"yaml", "run-on: http://x", "f<run-on>: http://x"},
		{"html", `<a href="x">if</a>`, `<f<a> f<href>=s<"x">>if</f<a>>`},
		{"diff", "@@ 1\n-a\n\n+b", "t<@@ 1>\nd<-a>\n\ni<+b>"},
		{"c", "\"open\nint /* open", "s<\"open>\nt<int> c</* open>"},
		{"unheard-of", "if 1", "if 1"},
	} {
		if got := marked(c.source, c.language); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.language, got, c.want)
		}
	}
}

func TestPiecesAreExactlyTheSource(t *testing.T) {
	fragments := []string{"\"", "'", "`", "'''", "\\", "\n", " ", "#", "//", "/*", "*/", "--", "<", ":", "if", "1.", "é", "\xff"}
	names := []string{"diff"}
	for _, l := range languages() {
		names = append(names, strings.Fields(l.names)[0])
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		source := ""
		for range random.IntN(12) {
			source += fragments[random.IntN(len(fragments))]
		}
		name := names[random.IntN(len(names))]
		joined := ""
		for _, text := range Pieces(source, name) {
			joined += text
		}
		if joined != source {
			t.Fatalf("%s: %q became %q", name, source, joined)
		}
	}
}
