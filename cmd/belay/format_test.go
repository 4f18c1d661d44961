//go:build unix

package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/model/modeltest"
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
	r.install("format1", r.dir, dry)
	key := session.Hash([]byte(r.dir))
	r.expect([][2]string{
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
	})
}

// testdata/format2 was written in /project too. It has each form of blob, a move that is recorded by
// name, and a rewind with its redo. Its one large file is made here, to keep the fixture small.
func TestTheSecondFormatOpensBesideTheFirst(t *testing.T) {
	const (
		real, realHead = "959a8c44622d", "db67a3d727983fde7728341d4f9d0c6b5a5d11a53611c915de4e3555fd8ca18a"
		dry, dryHead   = "b3a6e8796ac8", "ae31c8e686f373091e5386c83a0221dc4005f09cb44b8b08f35855ea32b3a92a"
		first          = "bf77fb4a6a1e"
		largeFile      = "yes 'a line of a large file' | head -n 50000"
		markLargeFile  = "printf X | dd of=moved/large.txt bs=1 seek=600000 conv=notrunc"
	)
	r := newRig(t)
	server := httptest.NewServer(modeltest.NewHandler(modeltest.Script(
		calling("bash", "command", "seq 5000 >> a.txt"), modeltest.Step{Text: "Done."})))
	defer server.Close()
	r.url = server.URL
	r.install("format1", filepath.Join(r.dir, "..", "older"), "34e3e767f5f8")
	r.install("format2", r.dir, dry)
	r.expect([][2]string{
		{"mkdir moved; " + largeFile + " > moved/large.txt; " + markLargeFile, ""},
		{"belay gc --yes", "Removed 0 blobs"},
		{"belay verify " + real + " --head " + realHead, "intact"},
		{"belay verify " + dry + " --head " + dryHead, "intact"},
		{"belay log " + real + " --json", `"effects":[{"kind":"run","target":"mkdir moved; mv large.txt moved/"}]`},
		{"belay blame text.txt", "turn 1 call 1 bash"},
		{"belay replay " + real + " --cassette \"$FIXTURE/cassette.jsonl\"", `{"turn":2,"text":"Done."`},
		{"BELAY_HOME=~/other belay import \"$FIXTURE/archive.tgz\"", realHead},
		{"belay apply " + dry + " >&2; cat b.txt", "uno\n"},
		{"belay rewind " + real + " --turn 1 >&2; ls; wc -l < text.txt", "b.txt\nlarge.txt\nnotes.txt\ntext.txt\n"},
		{largeFile + " | cmp - large.txt; grep -c . text.txt", "400"},

		// A session of the first format goes on, with blobs of the second, and is rewound across both.
		{"cd ../older; agent -r " + first + " -p more --yolo --sandbox off; tail -n 1 a.txt", "5000"},
		{"cd ../older; belay gc --yes; belay verify " + first, "intact"},
		{"cd ../older; belay rewind " + first + " --turn 1 >&2; ls; cat *", "a.txt\nnotes.txt\none\ntwo\nnotes\n"},
	})
}

// install copies a fixture's project to dir, and what was stored about it into the home.
func (r *rig) install(name, dir, dryRun string) {
	fixture, err := filepath.Abs(filepath.Join("testdata", name))
	r.must(err)
	home := filepath.Join(r.dir, "..", "home", ".belay")
	key := session.Hash([]byte(dir))
	for from, to := range map[string]string{
		"project":  dir,
		"sessions": filepath.Join(home, "sessions", key[:16]),
		"upper":    filepath.Join(home, "overlays", dryRun, key[:12], "upper"),
	} {
		r.must(os.CopyFS(to, os.DirFS(filepath.Join(fixture, from))))
	}
	r.run([]string{"cp", "-R", filepath.Join(fixture, "blobs"), home}) // two fixtures may share a blob
	r.env = append(r.env, "FIXTURE="+fixture)
}

// expect runs shell lines, each of which must print its text.
func (r *rig) expect(steps [][2]string) {
	for _, step := range steps {
		if got := r.run([]string{"sh", "-ec", step[0]}); !strings.Contains(got, step[1]) {
			r.Fatalf("%s: want %q in:\n%.2000s", step[0], step[1], got)
		}
	}
}
