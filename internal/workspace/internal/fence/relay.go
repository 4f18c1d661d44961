package fence

import (
	"context"
	"io"
	"net"
	"time"
)

// drainTime is how long what a command sent before it ended may take to leave.
const drainTime = 2 * time.Second

// relay copies between a command and a host until both have finished, and closes the host's end.
// send copies what the command sends.
func (g *Gateway) relay(command, host net.Conn, send func() error) {
	defer host.Close()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_ = send() // a host may answer before it has read all, so its answer is still awaited
	}()
	defer context.AfterFunc(g.ctx, func() {
		select {
		case <-sent:
		case <-time.After(drainTime):
		}
		_ = host.Close()
		_ = command.Close()
	})()
	if _, err := io.Copy(command, host); err != nil {
		reset(command) // a clean end would pass half a download off as whole
		_ = host.Close()
	}
	closeWrite(command)
	<-sent
}

// tunnel relays bytes as they are. early is what was read from the command already.
func (g *Gateway) tunnel(command, host net.Conn, early []byte) {
	g.relay(command, host, func() error {
		defer closeWrite(host)
		if _, err := host.Write(early); err != nil {
			return err
		}
		_, err := io.Copy(host, command)
		return err
	})
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it may be closed already
	}
}

// reset ends a connection so that the other side sees an error.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
