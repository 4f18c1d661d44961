package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/session"
)

const headerLine = `{"type":"belay-session","version":1,"id":"abc"}` + "\n"

func noticeLine(id, parent int) string {
	return fmt.Sprintf(`{"id":%d,"parentId":%d,"turn":0,"type":"notice","notice":"n%[1]d"}`+"\n", id, parent)
}

func openText(t *testing.T, text string) (*session.Log, error) {
	path := filepath.Join(t.TempDir(), "log.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := session.Open(path, nil)
	if err == nil {
		t.Cleanup(func() { _ = log.Close() })
	}
	return log, err
}

func idsOf(refs []session.Ref) string {
	var all []int
	for _, ref := range refs {
		all = append(all, ref.ID)
	}
	return fmt.Sprint(all)
}

func TestBranchesAreFoundPastDamage(t *testing.T) {
	overlong := noticeLine(3, 2)[:40] + strings.Repeat("x", 3*session.MaxLine) + "}\n"
	log, err := openText(t, headerLine+noticeLine(1, 0)+noticeLine(2, 1)+overlong+noticeLine(4, 3)+noticeLine(5, 1)+noticeLine(6, 5)[:20])
	if err != nil {
		t.Fatal(err)
	}
	if got := idsOf(log.Branch(4)) + idsOf(log.Branch(log.Leaf())) + idsOf(log.Leaves()); got != "[1 2 4][1 5][4 5]" {
		t.Errorf("branches and leaves: %s", got)
	}
	if len(log.Damage) != 2 || log.Damage[0].Line != 4 || log.Damage[0].Bytes != int64(len(overlong)) || !log.Damage[1].Torn {
		t.Errorf("damage: %+v", log.Damage)
	}
}

func TestWhatIsNotALogIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                          "not a Belay session",
		`{"type":"other"}` + "\n":   "not a Belay session",
		"\xef\xbb\xbf" + headerLine: "byte-order mark",
		strings.Replace(headerLine, "\n", "\r\n", 1): "CRLF",
		strings.Replace(headerLine, ":1", ":99", 1):  "upgrade Belay",
	} {
		if _, err := openText(t, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzEveryLineIsAnEntryOrDamage(f *testing.F) {
	f.Add(noticeLine(1, 0) + noticeLine(3, 2) + "\x00\n" + noticeLine(2, 1))
	f.Add(`{"id":1,"parentId":0,"turn":1,"type":"changes","changed":{"call":1,"files":[{"path":"a\u0000ff"}]}}` + "\n")
	f.Add(`{"id":1,"parentId":0,"turn":1,"type":"reply","message":{"blocks":[{"type":"call","opaque":{"a":[1]}}]},"spend":{"usd":1e3}}` + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		log, err := openText(t, headerLine+text+"\n")
		if err != nil {
			t.Fatal(err)
		}
		read := 0
		for range log.Entries(log.Refs) {
			read++
		}
		if lines := strings.Count(text, "\n") + 1; read+len(log.Damage) != lines || len(log.Branch(log.Leaf())) > read {
			t.Errorf("%d lines gave %d entries and %v", lines, read, log.Damage)
		}
	})
}
