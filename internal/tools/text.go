package tools

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// textFile is a file's text apart from how it was saved, so that it can be saved the same way.
type textFile struct {
	text     string // without the byte-order mark; bytes that are not UTF-8 stay as they are
	mark     string
	encoding encoding.Encoding // nil unless UTF-16
}

func decodeText(name string, data []byte) (textFile, error) {
	const sniffed = 8 << 10
	var file textFile
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		file.mark = "\xef\xbb\xbf"
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		file.mark = "\xff\xfe"
		file.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		file.mark = "\xfe\xff"
		file.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	file.text = string(data[len(file.mark):])
	if file.encoding != nil {
		file.text, _ = file.encoding.NewDecoder().String(file.text) // it replaces what it cannot decode
		if again, _ := file.encode(file.text); !bytes.Equal(again, data) {
			return textFile{}, fmt.Errorf("%s starts like UTF-16 but is not valid UTF-16. "+
				"Look at it with a shell command.", name)
		}
	}
	if strings.Contains(file.text[:min(len(file.text), sniffed)], "\x00") {
		return textFile{}, fmt.Errorf(
			"%s is a binary file of %d bytes. Look at it with a shell command.",
			name,
			len(data),
		)
	}
	return file, nil
}

func (f textFile) encode(text string) (data []byte, err error) {
	if f.encoding != nil {
		text, err = f.encoding.NewEncoder().String(text)
	}
	return []byte(f.mark + text), err
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func toCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
