package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func init() {
	helpers["syscalls"] = func([]string) error {
		fd, err := unix.Openat2(unix.AT_FDCWD, "opened", &unix.OpenHow{Flags: unix.O_WRONLY | unix.O_TRUNC})
		held, _ := unix.Open("by-fd", unix.O_RDONLY, 0)
		moded, _ := unix.Open("moded", unix.O_RDONLY, 0)
		unnamed, _ := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o644)
		if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, 0, 0); errno != unix.ENOSYS {
			return fmt.Errorf("io_uring: %w", errno)
		}
		return errors.Join(err, unix.Close(fd), unix.Fchmod(moded, 0o700), unix.Truncate("cut", 1),
			os.WriteFile(fmt.Sprintf("/dev/fd/%d", held), []byte("new"), 0),
			unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", unnamed), unix.AT_FDCWD, "named", unix.AT_SYMLINK_FOLLOW),
			unix.Renameat2(unix.AT_FDCWD, "x", unix.AT_FDCWD, "y", unix.RENAME_EXCHANGE),
			unix.Renameat2(unix.AT_FDCWD, "z", unix.AT_FDCWD, "file", unix.RENAME_EXCHANGE))
	}
	helpers["reopen"] = func([]string) error {
		fd, _ := unix.Open("f", unix.O_RDONLY, 0)
		// Removing it as a directory fails, but only after the journal has linked it.
		_ = unix.Rmdir("f")
		return os.WriteFile(fmt.Sprintf("/proc/self/fd/%d", fd), []byte("new"), 0)
	}
	helpers["udp"] = func([]string) error {
		_, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		return err
	}
}

func TestRareSystemCallsAreCaptured(t *testing.T) {
	t.Parallel()
	eachWay(t, func(w *world) {
		if w.Capture == "scan" {
			return
		}
		w.user("mkdir x y z; for f in f opened by-fd moded cut x/a x/both y/b y/both z/c file; do seq 9000 >$f; echo $f >>$f; done; cp f gone")
		w.captures(helper("syscalls"))
		w.captures(helper("reopen"))
		w.captures(`exec 3<gone; rm gone; echo new >/dev/fd/3`)
	})
}

func TestThirtyTwoBitProgramIsCaptured(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("the program is for x86")
	}
	need(t, "as", "ld")
	w := newWorld(t, func(c *Config) { c.Capture = "journal" })
	const unlink = `.globl _start; _start: mov $10, %eax; mov $name, %ebx; int $0x80; mov $1, %eax; xor %ebx, %ebx; int $0x80; name: .asciz "f"`
	if w.user(`cd "$TMPDIR"; echo '`+unlink+`' | as --32 -o p.o; ld -m elf_i386 -o p p.o; ./p 2>/dev/null || echo no`) != "" {
		t.Skip("this kernel runs no 32-bit programs")
	}
	w.user("echo 1 >f")
	equal(t, summary(w.captures(`"$TMPDIR/p"`).Changes), "deleted f")
}

func TestNestedBelayFallsBackToTheScanAndStillProtects(t *testing.T) {
	t.Parallel()
	for _, backend := range backends() {
		w := newWorld(t, func(c *Config) { c.Capture = "journal" })
		_, err := w.start().sandbox.Probe(backend)
		skipWithout(t, err)
		r := w.succeeds(helper("belay", w.base, "auto", "workspace-write", backend, "'touch f; mkdir .belay; touch .belay/config.toml'"))
		contains(t, r.output, "scan created f [the command changed protected paths, which were put back")
		equal(t, summary(r.Changes), "created f")
	}
}

func TestCommandThatMayGainPrivilegesIsScanned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *Config) { c.Capture = "journal" })
	r := w.exec(Command{Line: "touch f; grep NoNewPrivs /proc/self/status", Sudo: true})
	equal(t, r.Mechanism+" "+summary(r.Changes), "scan created f")
	equal(t, r.output, w.user("grep NoNewPrivs /proc/self/status"))
}

func TestLandlockWithoutANetworkHasNoUDP(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *Config) { c.Profile, c.Backend = "read-only", "landlock" })
	equal(t, strings.TrimSpace(w.run(helper("udp")).output), "permission denied")
}

func TestSandboxIsUsedAgainOnlyIfNothingIsLeftInIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *Config) { c.Capture, c.Profile, c.Backend = "journal", "workspace-write", "bubblewrap" })
	first := w.succeeds("touch /dev/shm/first; export X=1; umask 777; cd /")
	first.process.Stop() // it is over, and must not take the next command with it
	equal(t, w.succeeds(`ls /dev/shm; echo "x$X" >f; cat f`).output, "first\nx\n")
	equal(t, w.succeeds("sleep 300 &").Survivors, true)
	equal(t, w.succeeds("ls /dev/shm").output, "")
	w.run("kill -9 $PPID")
	equal(t, w.run("echo next; exit 2").output, "next\n")
}
