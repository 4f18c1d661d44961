//go:build !nowasm

package wasm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/archive"
	"github.com/belay/belay/internal/wasm/job"
)

func discard(string, int64, io.Reader) error { return nil }

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestTheGuest(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the guest")
	}
	guest, native := New(t.TempDir()), (*Sandbox)(nil)
	guest.memory = 64 << 20
	defer guest.Close()

	t.Run("parses as the native code does", func(t *testing.T) {
		for _, file := range []string{"---\r\nname: a\r\ntools: []\r\n---\r\nBody", "---\ndescription: a: b\ntools: Read, Grep\n---\n", "---\nopen", "---\n[\n---\n", "\xff\xfeo\x00k\x00", ""} {
			var results [2][]any
			for i, sandbox := range []*Sandbox{guest, native} {
				document, err := sandbox.FrontMatter([]byte(file))
				text, textErr := sandbox.Text([]byte(file))
				results[i] = []any{document, fmt.Sprint(err), text, textErr}
			}
			if !reflect.DeepEqual(results[0], results[1]) {
				t.Errorf("%q: %v, and natively %v", file, results[0], results[1])
			}
		}
	})

	t.Run("writes and reads archives", func(t *testing.T) {
		long := strings.Repeat("a line\n", 50_000)
		var packed bytes.Buffer
		err := guest.WriteArchive(&packed, func(add func(archive.Member, io.Reader) error) error {
			_ = add(archive.Member{Name: archive.Manifest, Size: 2}, strings.NewReader("{}"))
			return add(archive.Member{Name: archive.Log, Size: int64(len(long))}, strings.NewReader(long))
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, sandbox := range []*Sandbox{guest, native} {
			var all bytes.Buffer
			keep := func(_ archive.Member, contents io.Reader) error { _, err := all.ReadFrom(contents); return err }
			if err := sandbox.ReadArchive(bytes.NewReader(packed.Bytes()), keep); err != nil || all.String() != "{}"+long {
				t.Errorf("read %d bytes: %v", all.Len(), err)
			}
			wantError(t, sandbox.ReadArchive(strings.NewReader(long), keep), "not an archive")
			wantError(t, sandbox.ReadArchive(bytes.NewReader(packed.Bytes()[:packed.Len()/2]), keep), "EOF")
		}
	})

	t.Run("is stopped when it exhausts its memory", func(t *testing.T) {
		_, err := guest.FrontMatter(make([]byte, 80<<20))
		wantError(t, err, "out of memory")
	})

	t.Run("is stopped when it writes too much", func(t *testing.T) {
		in := func(send job.Send) error { return job.SendBytes(send, "", make([]byte, 2<<20)) }
		wantError(t, guest.run(context.Background(), job.Text, limits{time.Minute, 1 << 20}, in, discard), "1 MiB of output")
	})
}

// module is a Wasm module whose _start function has this code.
func module(code ...byte) *Sandbox {
	body := slices.Concat([]byte{0}, code, []byte{0x0b})
	binary := slices.Concat([]byte("\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x07\x0a\x01\x06_start\x00\x00"),
		[]byte{0x0a, byte(len(body) + 2), 1, byte(len(body))}, body)
	return &Sandbox{memory: maxMemory, module: func() ([]byte, error) { return binary, nil }}
}

func TestAGuestThatLoopsOrTrapsIsAnErrorAndNotRetriedNatively(t *testing.T) {
	const loop, noResult, branch, end, unreachable = 0x03, 0x40, 0x0c, 0x0b, 0x00
	for words, guest := range map[string]*Sandbox{"stopped after 50ms": module(loop, noResult, branch, 0, end), "unreachable": module(unreachable)} {
		guest.cacheDir = t.TempDir()
		in := func(send job.Send) error { return job.SendBytes(send, "", []byte("text")) }
		wantError(t, guest.run(context.Background(), job.Text, limits{50 * time.Millisecond, 1 << 20}, in, func(string, int64, io.Reader) error {
			t.Error("there was a result")
			return nil
		}), words)
		guest.Close()
	}
}
