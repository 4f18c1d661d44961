//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// keeperScript ends its own process group when its input closes, which the kernel sees
// to however Belay dies.
const keeperScript = `trap '' TERM HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a server and what it has started. The keeper leads it, so its id cannot be
// reused until the keeper has been waited for.
type group struct{ keeper *exec.Cmd }

func startInGroup(cmd *exec.Cmd) (*group, error) {
	keeper := exec.Command("/bin/sh", "-c", keeperScript)
	keeper.Env = []string{"PATH=/usr/bin:/bin"}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := keeper.StdinPipe(); err != nil { // keeper holds the pipe open until Wait
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	g := &group{keeper}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: keeper.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.keeper.Process.Pid, syscall.SIGTERM) }

func (g *group) kill() {
	_ = syscall.Kill(-g.keeper.Process.Pid, syscall.SIGKILL) // it fails only if all have gone
	_ = g.keeper.Wait()
}
