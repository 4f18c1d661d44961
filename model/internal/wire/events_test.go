package wire

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestServerSentEventsAreSplitAsTheStandardSays(t *testing.T) {
	for stream, want := range map[string][]string{
		"data: a\n\ndata:b\n\n":                   {"a", "b"},
		"\ufeffdata: a\r\n\r\n":                   {"a"},
		"data: a\nid: 1\ndata:  b\n\n":            {"a\n b"},
		": comment\n\nevent: ping\n\ndata: a\n\n": {"a"},
		"data: a\n\ndata: unfinished\n":           {"a"},
	} {
		var got []string
		for data, err := range serverSentEvents(iotest.OneByteReader(strings.NewReader(stream))) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, strings.TrimSuffix(string(data), "\n"))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", stream, got, want)
		}
	}
}
