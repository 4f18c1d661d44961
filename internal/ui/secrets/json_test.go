package secrets

import (
	"strings"
	"testing"
)

func TestOnlyStringValuesAreRedacted(t *testing.T) {
	redact := strings.NewReplacer("1234", "<hidden>", "a\"b\n", "<hidden>").Replace
	const text = `{"1234":1234,"list":["x 1234",{"deep":"a\"b\n"},null],"kept":"\u00e9 1.50","n":1.50}` + "\n"
	const want = `{"1234":1234,"list":["x <hidden>",{"deep":"<hidden>"},null],"kept":"\u00e9 1.50","n":1.50}` + "\n"
	if got, err := RedactJSON([]byte(text), redact); string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
