//go:build unix

package mcp

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// stubborn ignores its input and SIGTERM, and has a child that does too. Both hold the fifo open.
func stubborn(fifo string) map[string]Server {
	return map[string]Server{"s": {Command: "/bin/sh", Args: []string{"-c", `trap '' TERM; exec 3>"$0"; sleep 60 & echo >&3; sleep 60`, fifo}}}
}

func init() {
	roles["belay"] = func() {
		m := Start(stubborn(os.Args[1]), Options{})
		m.Wait(context.Background())
		m.Close()
	}
}

func TestNoChildOutlivesBelay(t *testing.T) {
	for name, start := range map[string]func(fifo string) (end func()){
		"closed": func(fifo string) func() { return Start(stubborn(fifo), Options{}).Close },
		"killed": func(fifo string) func() {
			belay := exec.Command(playing("").Command, fifo)
			belay.Env = []string{roleVariable + "=belay"}
			if err := belay.Start(); err != nil {
				t.Fatal(err)
			}
			return func() { _, _ = belay.Process.Kill(), belay.Wait() }
		},
	} {
		fifo := filepath.Join(t.TempDir(), "fifo")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		end := start(fifo)
		f, err := os.Open(fifo)
		if err == nil {
			_, err = f.Read(make([]byte, 1))
		}
		if err != nil {
			t.Fatal(err)
		}
		end()
		released := make(chan struct{})
		go func() {
			_, _ = io.Copy(io.Discard, f)
			close(released)
		}()
		if !within(20*time.Second, released) {
			t.Errorf("%s: a process still holds the fifo", name)
		}
		f.Close()
	}
}
