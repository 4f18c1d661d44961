package wire

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"mime"
	"net/http"
)

// maxEvent bounds one event of a stream.
const maxEvent = 32 << 20

// Events yields the data of each event in a response, which holds only until the next. It
// ends after its first error.
type Events = iter.Seq2[[]byte, error]

// serverSentEvents leaves out the events' names, which every API repeats in the data.
func serverSentEvents(body io.Reader) Events {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, maxEvent)
		var data []byte
		for lines.Scan() {
			line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")) // a stream may begin with a byte order mark
			if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
				data = append(data, bytes.TrimPrefix(value, []byte(" "))...)
				data = append(data, '\n')
			}
			if len(line) > 0 || len(data) == 0 {
				continue
			}
			if !yield(data, nil) {
				return
			}
			data = data[:0]
		}
		if err := lines.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func mediaType(res *http.Response) string {
	name, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type")) // without one, it is read as server-sent events
	return name
}
