package plain

import (
	"bytes"
	"fmt"
	"unicode/utf16"
)

// JSON writes as escapes those characters of encoded JSON that Text would. The value stays the same.
func JSON(encoded []byte) []byte {
	if !bytes.ContainsFunc(encoded, hidden) {
		return encoded
	}
	var out bytes.Buffer
	for _, r := range string(encoded) {
		if !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.Bytes()
}
