//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/session"
)

// testdata/format1 was written by the first release, in /project. Every later
// release must pass this test with it as it is: add fixtures, never remake one.
func TestTheFirstFormatStillOpensVerifiesAndRewinds(t *testing.T) {
	const (
		real, realHead = "bf77fb4a6a1e", "794eb51eabba4904a5321011aac8d71c268c725a597fb525d83280d722d090d6"
		dry, dryHead   = "34e3e767f5f8", "f97add4a1dba149ef25838ee974ea2cd5cb3666b047a07e65e94bd095a9efcc7"
	)
	r := newRig(t)
	fixture, err := filepath.Abs(filepath.Join("testdata", "format1"))
	r.must(err)
	home, key := filepath.Join(r.dir, "..", "home", ".belay"), session.Hash([]byte(r.dir))
	for from, to := range map[string]string{
		"project": r.dir, "blobs": filepath.Join(home, "blobs"), "sessions": filepath.Join(home, "sessions", key[:16]),
		"upper": filepath.Join(home, "overlays", dry, key[:12], "upper"),
	} {
		r.must(os.CopyFS(to, os.DirFS(filepath.Join(fixture, from))))
	}
	r.env = append(r.env, "FIXTURE="+fixture)
	for _, step := range [][2]string{
		{"mkdir ~/.belay/grants; cp \"$FIXTURE/grants.json\" ~/.belay/grants/" + key[:32] + ".json; belay check edit a.txt --json", `"decision":"allow"`},
		{"belay verify " + real + " --head " + realHead, "intact"},
		{"belay verify " + dry + " --head " + dryHead, "intact"},
		{"belay log " + real, "allowed by user"},
		{"belay log " + dry, "allowed by grant Edit(a.txt)"},
		{"belay blame a.txt", "turn 1 call 1 edit"},
		{"belay replay " + real + " --cassette \"$FIXTURE/cassette.jsonl\"", `{"turn":2,"text":"Done."`},
		{"BELAY_HOME=~/other belay import \"$FIXTURE/archive.tgz\"", realHead},
		{"belay diff " + dry, "+dos"},
		{"belay apply " + dry + " >&2; cat a.txt", "uno\ndos\n"},
		{"belay rewind " + dry + " >&2; cat a.txt", "uno\ntwo\n"},
		{"belay rewind " + real + " --turn 1 >&2; ls; cat *", "a.txt\nnotes.txt\none\ntwo\nnotes\n"},
	} {
		if got := r.run([]string{"sh", "-ec", step[0]}); !strings.Contains(got, step[1]) {
			t.Fatalf("%s: want %q in:\n%.2000s", step[0], step[1], got)
		}
	}
}
