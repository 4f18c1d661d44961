package secrets

import (
	"bytes"
	"encoding/json"
	"io"
)

// RedactJSON hides the secrets in every string value of a JSON text, and leaves the rest of it as it is.
func RedactJSON(text []byte, redact func(string) string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err == io.EOF {
			return append(out.Bytes(), text[start:]...), nil
		}
		if err != nil {
			return nil, err
		}
		end := decoder.InputOffset()
		source := text[start:end] // with the comma or colon before the token
		value, isString := token.(string)
		isKey := bytes.HasPrefix(text[end:], []byte(":"))
		if !isString || isKey || redact(value) == value {
			out.Write(source)
			continue
		}
		out.Write(source[:bytes.IndexByte(source, '"')])
		if err := encoder.Encode(redact(value)); err != nil {
			return nil, err
		}
		out.Truncate(out.Len() - 1) // the encoder's line break
	}
}
