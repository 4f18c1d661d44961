//go:build unix

package runner

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// helpers are programs that tests run as commands: the test binary under BELAY_TEST_HELPER.
var helpers = map[string]func(args []string) error{
	// belay runs one command in the world at args[0], until it is killed.
	"belay": func(args []string) error {
		w := worldAt(nil, args[0])
		w.Capture, w.Profile, w.Backend = args[1], args[2], args[3]
		r, err := New(w.Config)
		if err != nil {
			return err
		}
		p, err := r.Start(context.Background(), Command{Call: 7, Line: args[4], Stdout: os.Stdout, Stderr: os.Stdout})
		if err != nil {
			return err
		}
		p.Wait()
		changes := p.Changes()
		fmt.Println(changes.Mechanism, summary(changes), p.Wait().Notices)
		<-p.Done()
		return nil
	},
	"dial": func(args []string) error {
		conn, err := net.Dial(args[0], args[1])
		if err != nil {
			return err
		}
		return conn.Close()
	},
	"loopback": func([]string) error {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, err = net.Dial("tcp", listener.Addr().String())
		}
		return err
	},
}

var steps = flag.Int("steps", 60, "how many lines each property test runs")

func TestMain(m *testing.M) {
	if name := os.Getenv("BELAY_TEST_HELPER"); name != "" {
		if err := helpers[name](os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// helper returns the line that runs one of the helpers.
func helper(name string, args ...string) string {
	self, _ := os.Executable()
	return fmt.Sprintf("BELAY_TEST_HELPER=%s '%s' %s", name, self, strings.Join(args, " "))
}

// Root passes permission checks that users do not, and needs no user namespace.
func TestEverythingHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this run is an ordinary user's")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "belay") //nolint:usetesting // open to another user, and short enough for a socket
	must(t, err)
	defer os.RemoveAll(dir)
	self, _ := os.Executable()
	program, err := os.ReadFile(self)
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	syscall.ForkLock.RLock() // a child forked now would keep the file busy
	err = os.WriteFile(filepath.Join(dir, "runner.test"), program, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)
	const nobody = 65534
	cmd := exec.Command(filepath.Join(dir, "runner.test"), "-test.skip=RealBuild")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "BELAY_TEST_ALL=" + os.Getenv("BELAY_TEST_ALL"), "BELAY_TEST_BWRAP=" + os.Getenv("BELAY_TEST_BWRAP")}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
