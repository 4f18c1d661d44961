package fence

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// maxNames bounds those that one command can look up.
const maxNames = 4096

// standIns are the addresses that are made up for names. They are loopback's, so nothing else can mean them.
var standIns = [2]byte{127, 64}

// names gives each name that a command looks up an address, by which its connection is later known.
type names struct {
	mu      sync.Mutex
	indexes map[string]int
	inOrder []string
}

func (n *names) addressOf(name string) (address [4]byte, ok bool) {
	if namesLoopback(name) {
		return [4]byte{127, 0, 0, 1}, true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	index, known := n.indexes[name]
	if !known {
		if len(n.inOrder) == maxNames {
			return address, false
		}
		if n.indexes == nil {
			n.indexes = map[string]int{}
		}
		n.inOrder = append(n.inOrder, name)
		index = len(n.inOrder)
		n.indexes[name] = index
	}
	return [4]byte{standIns[0], standIns[1], byte(index >> 8), byte(index)}, true
}

// hostOf returns the host that a command means by an address.
func (n *names) hostOf(address netip.AddrPort) Host {
	ip := address.Addr().Unmap().AsSlice()
	if len(ip) != 4 || [2]byte(ip) != standIns {
		return hostAt(address)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	index := int(binary.BigEndian.Uint16(ip[2:]))
	if index == 0 || index > len(n.inOrder) {
		return hostAt(address)
	}
	return Host{n.inOrder[index-1], int(address.Port())}
}

// resolve answers a DNS query from memory alone. It returns nil for what is no query.
func (g *Gateway) resolve(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID:                 header.ID,
		Response:           true,
		RecursionDesired:   header.RecursionDesired,
		RecursionAvailable: true,
		RCode:              dnsmessage.RCodeFormatError,
	}}
	if question, err := parser.Question(); err == nil && header.OpCode == 0 {
		reply.Questions = []dnsmessage.Question{question}
		reply.Answers, reply.RCode = g.answer(question)
	}
	packed, _ := reply.Pack() // a name that was read can be written
	return packed
}

func (g *Gateway) answer(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case !isHostName(name):
		return nil, dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeSRV, question.Type == dnsmessage.TypeTXT, question.Type == dnsmessage.TypeMX:
		g.report("the fence looks up only addresses, and no SRV, TXT or MX records")
		return nil, dnsmessage.RCodeSuccess
	case question.Type != dnsmessage.TypeA:
		return nil, dnsmessage.RCodeSuccess
	}
	address, ok := g.names.addressOf(name)
	if !ok {
		g.report("the fence refused to look up more than %d names for one command", maxNames)
		return nil, dnsmessage.RCodeRefused
	}
	return []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: address},
	}}, dnsmessage.RCodeSuccess
}

// serveNames answers queries over TCP, where each message follows its length, and closes the connection.
func (g *Gateway) serveNames(conn net.Conn) {
	defer conn.Close()
	c := g.newClient(conn)
	defer c.unguarded()
	for {
		query := make([]byte, binary.BigEndian.Uint16(c.take(2)))
		if _, err := io.ReadFull(c.reader, query); err != nil {
			return
		}
		reply := g.resolve(query)
		if reply == nil {
			return
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}
