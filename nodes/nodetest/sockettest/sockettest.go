// Package sockettest has the peers that tests of socket protocols share.
package sockettest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A Place is a free address, with certificates if it needs them.
type Place struct {
	*transport.Endpoint
	Certs testkit.Certs
	TLS   *transport.TLS
	t     *testing.T
}

// NewPlace returns a Place with this scheme.
func NewPlace(t *testing.T, scheme string) Place {
	p, text := Place{t: t}, scheme+"://"+testkit.FreeAddress(t)
	switch scheme {
	case "unix":
		dir, err := os.MkdirTemp("", "s") // a socket's path must be short
		testkit.Must(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		text = "unix://" + filepath.Join(dir, "s")
	case "tls":
		p.Certs = testkit.NewCerts(t)
		p.TLS = &transport.TLS{CA: option.Path(p.Certs.CA), Cert: option.Path(p.Certs.Cert), Key: option.Path(p.Certs.Key)}
	}
	address, err := transport.ParseAddress(text)
	testkit.Must(t, err)
	endpoints, err := transport.Endpoints("address", []transport.Address{address}, p.TLS, transport.Dialing, scheme)
	testkit.Must(t, err)
	p.Endpoint = endpoints[0]
	return p
}

// Keys returns the settings of an input or output of this type at p.
func (p Place) Keys(kind string) string {
	keys := fmt.Sprintf("type = %q\naddress = %q\n", kind, p.String())
	if p.Secure() {
		keys += p.Certs.TOML() + "\n"
	}
	return keys
}

// Say sends the texts on a connection of their own, and waits until the other
// end has read them. Over UDP each is a datagram, and there is no wait.
func (p Place) Say(texts ...string) error {
	c, err := p.Dial(p.t.Context())
	if err != nil {
		return err
	}
	defer c.Close()
	for _, text := range texts {
		if _, err := io.WriteString(c, text); err != nil {
			return err
		}
	}
	if half, ok := c.Plain().(interface{ CloseWrite() error }); ok {
		err = half.CloseWrite()
		if err == nil {
			_, err = io.Copy(io.Discard, c)
		}
	}
	return err
}

// Source returns the contract's source for an input of this type at p.
func (p Place) Source(kind string, frame func(message string) string) nodetest.Source {
	return nodetest.Source{
		Input: p.Keys(kind), Lossy: p.Scheme == "udp",
		Send: func(messages []string) error {
			var records []string
			for _, message := range messages {
				records = append(records, frame(message))
			}
			return p.Say(records...)
		},
		Garbage: func() { testkit.Must(p.t, p.Say("\xff\x00\xfe<999>1 \r99999999999 \n7 <1>")) },
	}
}

// Peer returns the contract's destination for an output of this type. It reads
// records with split, or datagrams over UDP.
func (p Place) Peer(kind string, split bufio.SplitFunc, stored func(string)) nodetest.Peer {
	if p.Scheme == "udp" {
		return p.datagramPeer(kind, stored)
	}
	l, err := p.Listen()
	testkit.Must(p.t, err)
	go l.Serve(p.t.Context(), 100, observe.Discard(), func(c *transport.Conn) {
		records := bufio.NewScanner(c)
		for records.Split(split); records.Scan(); {
			stored(records.Text())
		}
	})
	if p.Scheme == "unix" {
		return nodetest.Peer{Output: p.Keys(kind)}
	}
	peer := nodetest.Behind(p.t, p.Target(), func(address string) string { return strings.Replace(p.Keys(kind), p.Target(), address, 1) })
	peer.OneWay = true
	return peer
}

func (p Place) datagramPeer(kind string, stored func(string)) nodetest.Peer {
	var listening net.PacketConn
	up := func() {
		c, err := net.ListenPacket("udp", p.Target())
		testkit.Must(p.t, err)
		testkit.Must(p.t, c.(*net.UDPConn).SetReadBuffer(2<<20))
		listening = c
		go func() {
			for buffer := make([]byte, 64<<10); ; {
				n, _, err := c.ReadFrom(buffer)
				if err != nil {
					return
				}
				stored(string(buffer[:n]))
			}
		}()
	}
	down := func() { listening.Close() }
	up()
	p.t.Cleanup(down)
	return nodetest.Peer{Output: p.Keys(kind), Up: up, Down: down, Refused: fmt.Sprintf(`{"message":%q}`, strings.Repeat("x", 70000))}
}

// Each runs test in parallel for each scheme.
func Each(t *testing.T, schemes []string, test func(t *testing.T, scheme string)) {
	t.Parallel()
	for _, scheme := range schemes {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, scheme)
		})
	}
}

// Receive starts a node whose input has these keys, and whose output "out"
// captures events in this template.
func Receive(t *testing.T, keys, template string, extras ...any) *nodetest.Node {
	return nodetest.Start(t, fmt.Sprintf(`routes.main.path = "in => out"
		outputs.out = { type = "capture", format = "template", template = %q }
		[inputs.in]
		%s`, template, keys), extras...)
}

// Transmit starts a node whose output has these keys, and whose input "in" is a feed.
func Transmit(t *testing.T, keys string, extras ...any) *nodetest.Node {
	return nodetest.Start(t, "routes.main.path = 'in => out'\ninputs.in.type = 'feed'\n[outputs.out]\n"+keys, extras...)
}

// Expect checks that a node from Receive gets just these events.
func Expect(t *testing.T, n *nodetest.Node, want ...string) {
	t.Helper()
	if got, want := fmt.Sprintf("%q", n.Await("out", len(want))), fmt.Sprintf("%q", want); got != want {
		t.Fatalf("\n got %.2000s\nwant %.2000s", got, want)
	}
}
