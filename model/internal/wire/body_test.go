package wire

import (
	"encoding/json"
	"testing"
)

func FuzzAStringIsSentAsTheLogWouldKeepIt(f *testing.F) {
	f.Add("a\"\\\n\t\x00\x1f\x7f é 日本 \u2028 \ufffd \xff \xe6\x97 <&>")
	f.Fuzz(func(t *testing.T, text string) {
		var logged, sent string
		stored, _ := json.Marshal(text)
		body := new(Body).String(text).Bytes()
		if json.Unmarshal(stored, &logged) != nil || json.Unmarshal(body, &sent) != nil || sent != logged ||
			string(new(Body).String(logged).Bytes()) != string(body) {
			t.Errorf("%q was sent as %s", text, body)
		}
	})
}
