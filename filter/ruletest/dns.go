package ruletest

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/skidway/skidway/component/testkit"
)

// A NameServer knows that 192.0.2.7 is printer.example.com, and nothing else.
type NameServer struct {
	io.Closer
	Address string
	Queries atomic.Int64
	// Silent has it answer nothing.
	Silent atomic.Bool
}

// StartNameServer is ServeNames until the test ends.
func StartNameServer(t testing.TB) *NameServer {
	s, err := ServeNames()
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// ServeNames starts a NameServer on loopback.
func ServeNames() (*NameServer, error) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return new(NameServer), err
	}
	s := &NameServer{Closer: conn, Address: conn.LocalAddr().String()}
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			s.Queries.Add(1)
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) == nil && !s.Silent.Load() {
				_, _ = conn.WriteTo(answer(m), from)
			}
		}
	}()
	return s, nil
}

func answer(m dnsmessage.Message) []byte {
	const name = "printer.example.com."
	q := m.Questions[0]
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	switch asked := q.Name.String(); {
	case asked == "7.2.0.192.in-addr.arpa.":
		m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(name)}}}
	case asked == name && q.Type == dnsmessage.TypeA:
		m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{192, 0, 2, 7}}}}
	case asked != name:
		m.RCode = dnsmessage.RCodeNameError
	}
	packed, _ := m.Pack()
	return packed
}
