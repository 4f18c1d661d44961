package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/model"
)

const (
	defaultLines = 2000
	longestLine  = 2000
	largestImage = 3_750_000 // 5 MB in base64, the lowest limit among the providers
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

func read() gate.Tool {
	return gate.Declare(gate.Spec[readArgs]{
		Tool: shown("read", "Read a text file, or see an image. Each line comes after its number and a tab, "+
			"which are not part of the file.", `
"path":{"type":"string"},
"offset":{"type":"integer","description":"First line, from 1"},
"limit":{"type":"integer","description":"Lines, default 2000"}`, "path"),
		Class:   gate.Reads,
		Effects: func(args readArgs) (gate.Intent, error) { return reads(args.Path) },
		Perform: func(_ context.Context, h *gate.Handle, args readArgs) (gate.Output, error) {
			data, err := h.ReadFile(args.Path)
			if err != nil {
				return gate.Output{}, err
			}
			h.Saw(args.Path, data)
			if mediaType := imageType(data); mediaType != "" {
				return image(args.Path, mediaType, data)
			}
			file, err := decodeText(args.Path, data)
			if err != nil {
				return gate.Output{}, err
			}
			return page(h.Redact, file.text, args)
		},
	})
}

func imageType(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\x89PNG\r\n\x1a\n")):
		return "image/png"
	case bytes.HasPrefix(data, []byte("\xff\xd8\xff")):
		return "image/jpeg"
	case bytes.HasPrefix(data, []byte("GIF87a")), bytes.HasPrefix(data, []byte("GIF89a")):
		return "image/gif"
	case len(data) > 12 && string(data[:4]) == "RIFF" && string(data[8:12]) == "WEBP":
		return "image/webp"
	}
	return ""
}

func image(name, mediaType string, data []byte) (gate.Output, error) {
	if len(data) > largestImage {
		return gate.Output{}, fmt.Errorf("%s has %d bytes, and an image may have %d. "+
			"Make a smaller copy and read that.", name, len(data), largestImage)
	}
	return gate.Output{Text: name + " is an image.", Images: []model.Picture{{MediaType: mediaType, Data: data}}}, nil
}

func page(redact func(string) string, text string, args readArgs) (gate.Output, error) {
	if text == "" {
		return gate.Output{Text: "(the file is empty)", Items: new(0)}, nil
	}
	text = redact(text) // whole, because a secret may span lines or a cut
	first, limit := max(args.Offset, 1), args.Limit
	if limit <= 0 {
		limit = defaultLines
	}
	var out strings.Builder
	total, last := 0, 0
	for line := range strings.Lines(text) {
		total++
		if total < first || total-first >= limit || out.Len() > gate.MaxText-2*longestLine {
			continue
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if len(line) > longestLine {
			line = fmt.Sprintf("%s [line cut; it has %d bytes]", plain.Cut(line, longestLine), len(line))
		}
		fmt.Fprintf(&out, "%d\t%s\n", total, line)
		last = total
	}
	if first > total {
		return gate.Output{}, fmt.Errorf("%s has only %s.", args.Path, plain.Count(total, "line"))
	}
	if last < total {
		fmt.Fprintf(&out, "[lines %d-%d of %d; go on with offset %d]", first, last, total, last+1)
	}
	return gate.Output{Text: out.String(), Items: new(last - first + 1)}, nil
}
