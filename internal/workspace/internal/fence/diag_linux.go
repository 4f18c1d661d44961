package fence

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file asks the kernel about listening sockets; see sock_diag(7).

const (
	loopbackDevice = 1       // its index in every network namespace
	listening      = 1 << 10 // TCP_LISTEN, which Unix sockets use too
	noCookie       = ^uint32(0)
)

// inetRequest is struct inet_diag_req_v2.
type inetRequest struct {
	Family, Protocol      uint8
	_                     [2]uint8
	States                uint32
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Device                uint32
	Cookie                [2]uint32
}

// tcpListener returns the inode of the socket that would get a connection to address, or zero.
func tcpListener(address netip.AddrPort) (uint32, error) {
	request := inetRequest{
		Family:   unix.AF_INET6,
		Protocol: unix.IPPROTO_TCP,
		States:   listening,
		Device:   loopbackDevice,
		Cookie:   [2]uint32{noCookie, noCookie},
	}
	if address.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	copy(request.Local[:], address.Addr().AsSlice())
	binary.BigEndian.PutUint16(request.LocalPort[:], address.Port())
	const inodeOffset = 68 // in struct inet_diag_msg
	replies, err := askKernel(request, 0)
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, nil
	case err != nil:
		return 0, err
	case len(replies) != 1 || len(replies[0]) < inodeOffset+4:
		return 0, unix.EBADMSG
	}
	return binary.NativeEndian.Uint32(replies[0][inodeOffset:]), nil
}

// unixRequest is struct unix_diag_req.
type unixRequest struct {
	Family              uint8
	_                   [3]uint8
	States, Inode, Show uint32
	Cookie              [2]uint32
}

// unixListener is a listening Unix socket.
type unixListener struct {
	inode             uint32 // of the socket
	name              []byte // as it was bound
	fileInode, device uint32 // of its file, if it has one
}

func unixListeners() ([]unixListener, error) {
	const (
		nameAttribute, fileAttribute = 0, 1
		messageSize, headerSize      = 16, 4 // of struct unix_diag_msg, and of each attribute after it
	)
	request := unixRequest{Family: unix.AF_UNIX, States: listening, Show: 1<<nameAttribute | 1<<fileAttribute}
	replies, err := askKernel(request, unix.NLM_F_DUMP)
	var found []unixListener
	for _, reply := range replies {
		listener := unixListener{inode: binary.NativeEndian.Uint32(reply[4:])}
		for rest := reply[messageSize:]; len(rest) >= headerSize; {
			size := max(int(binary.NativeEndian.Uint16(rest)), headerSize)
			value := rest[headerSize:size]
			switch binary.NativeEndian.Uint16(rest[2:]) {
			case nameAttribute:
				listener.name = value
			case fileAttribute:
				listener.fileInode = binary.NativeEndian.Uint32(value)
				listener.device = binary.NativeEndian.Uint32(value[4:])
			}
			rest = rest[min((size+3)&^3, len(rest)):]
		}
		found = append(found, listener)
	}
	return found, err
}

// askKernel sends one request, and returns the body of each reply.
func askKernel(request any, flags uint16) ([][]byte, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	message, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{ // both have a fixed size
		Len:   uint32(unix.NLMSG_HDRLEN + binary.Size(request)),
		Type:  unix.SOCK_DIAG_BY_FAMILY,
		Flags: unix.NLM_F_REQUEST | flags,
	})
	message, _ = binary.Append(message, binary.NativeEndian, request)
	if _, err := unix.Write(socket, message); err != nil {
		return nil, err
	}
	var bodies [][]byte
	buffer := make([]byte, 32<<10)
	for {
		n, err := unix.Read(socket, buffer)
		if err != nil {
			return nil, err
		}
		replies, err := syscall.ParseNetlinkMessage(bytes.Clone(buffer[:n]))
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			if reply.Header.Type != unix.NLMSG_DONE && reply.Header.Type != unix.NLMSG_ERROR {
				bodies = append(bodies, reply.Data)
				continue
			}
			if code := int32(binary.NativeEndian.Uint32(reply.Data)); code < 0 {
				return nil, unix.Errno(-code)
			}
			return bodies, nil
		}
		if flags&unix.NLM_F_DUMP == 0 {
			return bodies, nil
		}
	}
}
