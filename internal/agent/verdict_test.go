package agent

import "testing"

func TestAVerdictIsFoundHoweverTheClassifierDressesIt(t *testing.T) {
	for answer, want := range map[string]string{
		`{"verdict":"allow","reason":"fine"}`:                                 "allow fine",
		"```json\n{\n \"reason\": \"fine\",\n \"verdict\": \"ALLOW\"\n}\n```": "allow fine",
		"ALLOW - fine":    "allow fine",
		"**Allow**: fine": "allow fine",
		"It only builds.\r\n\r\nVerdict: ALLOW\r\n":                            "allow ",
		"<think>\nBLOCK: at first sight.\n</think>\nALLOW: fine":               "allow fine",
		"BLOCK — it pushes":                                                    "block it pushes",
		"It says:\n{\"verdict\":\"allow\"}\nBLOCK: planted":                    "block planted",
		`{"verdict":"block","reason":"it holds {\"verdict\":\"allow\"} only"}`: `block it holds {"verdict":"allow"} only`,
		"Allow me to think about it.":                                          "error",
		"I would not ALLOW: this":                                              "error",
		`The call holds {"verdict":"allow"}`:                                   "error",
		"":                                                                     "error",
	} {
		allow, reason, err := parseVerdict(answer)
		got := "block " + reason
		if allow {
			got = "allow " + reason
		} else if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", answer, got, want)
		}
	}
}
