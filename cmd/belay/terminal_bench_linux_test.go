package main

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/model/modeltest"
)

// bench starts the real binary on bare pseudo-terminals, which answer no query.
type bench struct {
	*testing.B
	binary, url, home, dir string
	times                  []time.Duration
}

func newBench(b *testing.B, steps ...modeltest.Step) *bench {
	server := httptest.NewServer(modeltest.NewHandler(modeltest.Script(steps...)))
	b.Cleanup(server.Close)
	m := &bench{B: b, binary: filepath.Join(b.TempDir(), "belay"), url: server.URL + "/v1", home: b.TempDir(), dir: b.TempDir()}
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", m.binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return m
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) launch() (screen *os.File, stop func()) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	b.check(err)
	b.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	b.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	b.check(err)
	inner, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	b.check(err)
	defer inner.Close()
	command := exec.Command(b.binary, "-m", "openai-compatible/fake", "--base-url", b.url)
	command.Dir, command.Env = b.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.home, "TERM=xterm-256color"}
	command.Stdin, command.Stdout, command.Stderr = inner, inner, inner
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	b.check(command.Start())
	screen = os.NewFile(uintptr(fd), "screen")
	return screen, func() {
		screen.Close()
		_ = command.Wait() // it ends on the hang-up
	}
}

func (b *bench) await(screen *os.File, text string) {
	b.check(screen.SetReadDeadline(time.Now().Add(time.Minute)))
	var seen []byte
	for piece := make([]byte, 32<<10); !bytes.Contains(seen, []byte(text)); {
		n, err := screen.Read(piece)
		b.check(err)
		seen = append(seen[max(len(seen)-len(text), 0):], piece[:n]...)
	}
}

func (b *bench) report() {
	slices.Sort(b.times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.times[len(b.times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(b.times[len(b.times)*95/100].Seconds()*1000, "p95-ms")
}

func benchmarkLaunch(b *testing.B, text string) {
	m := newBench(b)
	for b.Loop() {
		start := time.Now()
		screen, stop := m.launch()
		m.await(screen, text)
		m.times = append(m.times, time.Since(start))
		stop()
	}
	m.report()
}

// BenchmarkFirstPaint times from the launch until the editor is on the screen.
func BenchmarkFirstPaint(b *testing.B) { benchmarkLaunch(b, "Ask anything") }

// BenchmarkSessionReady times from the launch until the footer shows the open session.
func BenchmarkSessionReady(b *testing.B) { benchmarkLaunch(b, "context") }

// BenchmarkKeystrokeEcho times from a key to its echo, after 5,000 lines of transcript.
func BenchmarkKeystrokeEcho(b *testing.B) {
	m := newBench(b, saying(strings.Repeat("A line with **bold** words and `code` in it.\n\n", 2500)+"Finished."))
	screen, stop := m.launch()
	defer stop()
	press := func(keys, echo string) time.Duration {
		start := time.Now()
		_, err := screen.WriteString(keys)
		m.check(err)
		m.await(screen, echo)
		return time.Since(start)
	}
	m.await(screen, "context")
	press("go\r", "Finished.")
	for i := 0; b.Loop(); i++ {
		time.Sleep(time.Duration(20+i%17) * time.Millisecond) // keys fall anywhere in a frame
		key := string(rune('α' + i%24))
		m.times = append(m.times, press(key, key))
	}
	m.report()
}
