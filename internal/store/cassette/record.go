package cassette

import (
	"bufio"

	"encoding/json"
	"fmt"
	"os"

	"github.com/belay/belay/session"
)

// Recorder writes a session's entries to a cassette.
type Recorder struct {
	file    *os.File
	written int
}

// Record begins a cassette at path. It replaces only an empty file or another cassette.
func Record(path string) (*Recorder, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if header, err := session.ReadHeader(path); err != nil || info.Name() == header.ID+".jsonl" {
			return nil, fmt.Errorf("%s exists and is not a cassette; record to another file", path)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot record: %w", err)
	}
	return &Recorder{file: file, written: -1}, nil
}

// CatchUp adds what the log has gained, with the secrets in its messages redacted.
func (r *Recorder) CatchUp(log *session.Log, redact func(string) string) error {
	out := bufio.NewWriter(r.file)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if r.written < 0 {
		if err := r.file.Truncate(0); err != nil {
			return err
		}
		if err := encoder.Encode(log.Header); err != nil {
			return err
		}
	}
	for entry, err := range log.Entries(log.Refs[max(r.written, 0):]) {
		if err != nil {
			return err
		}
		entry.Blob = ""
		entry.Compaction = nil
		if entry.Message != nil {
			for i, block := range entry.Message.Blocks {
				entry.Message.Blocks[i].Text, entry.Message.Blocks[i].Args = redact(block.Text), redact(block.Args)
			}
		}
		if entry.Settings != nil {
			entry.Settings.System = ""
		}
		if err := encoder.Encode(entry); err != nil {
			return err
		}
	}
	r.written = len(log.Refs)
	return out.Flush()
}

// Close closes the file.
func (r *Recorder) Close() error { return r.file.Close() }
