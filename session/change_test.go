package session

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"testing"
)

func TestChangesSurviveJSONWhateverTheirNames(t *testing.T) {
	for _, name := range []string{"plain", "é\n\"", "bad\xff\xfe00", "\ufffd", "\xc3"} {
		want := Changes{
			Files: []Change{{Path: name, Kind: Created, After: State{Type: TypeSymlink, Target: name}}},
			Git:   []GitChange{{Dir: name, Values: []GitValue{{Name: "refs/heads/" + name, After: "ref: " + name}}}},
		}
		data, err := json.Marshal(want)
		var got Changes
		if err != nil || json.Unmarshal(data, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %+v from %s: %v", name, got, data, err)
		}
	}
}

func TestEscapeInANameCannotSpellASeparator(t *testing.T) {
	for _, path := range []string{`\u00002f`, `\u0000`, `\u0000f`, `\u0000zz`} {
		if json.Unmarshal([]byte(`{"path":"`+path+`"}`), new(Change)) == nil {
			t.Errorf("%s was accepted", path)
		}
	}
}

func TestFileModeKeepsTheSpecialBits(t *testing.T) {
	if got := (State{Mode: 0o5750}).FileMode(); got != fs.ModeSetuid|fs.ModeSticky|0o750 {
		t.Errorf("got %v", got)
	}
}
