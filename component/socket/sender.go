package socket

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
)

// A Protocol says what a Sender writes.
type Protocol struct {
	// Payloads and OneLine are the Traits of those names.
	Payloads, OneLine bool
	// Stream appends a delivery's bytes for a stream. If it is nil they are the
	// delivery's Lines.
	Stream func(dst []byte, to *component.Destination, d component.Delivery) []byte
	// Datagrams returns the Packer of one socket. If it is set, a unix://
	// destination may be a datagram socket.
	Datagrams func() Packer
}

// A Packer passes event i's datagrams to send, and returns its first error.
type Packer func(d component.Delivery, i int, send func([]byte) error) error

// A Sender is a component.Sender for tcp://, tls://, udp:// and unix://.
type Sender struct {
	Protocol
	env           component.OutputEnv
	lastAddresses sync.Map // *component.Destination to lastAddress
	lookup        func(ctx context.Context, network, host string) ([]netip.Addr, error)
	now           func() time.Time
}

// NewSender returns a Sender of p.
func NewSender(p Protocol, env component.OutputEnv) *Sender {
	return &Sender{Protocol: p, env: env, lookup: net.DefaultResolver.LookupNetIP, now: time.Now}
}

// Traits implements component.Sender.
func (s *Sender) Traits() component.Traits {
	return component.Traits{Payloads: s.Payloads, OneLine: s.OneLine, DetectsDeadPeers: true}
}

// Connect implements component.Sender.
func (s *Sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	c := &conn{to: to, dial: s.dialStream}
	if to.Scheme == "udp" {
		c.dial = s.dialUDP
	}
	err := c.connect(ctx)
	if errors.Is(err, syscall.EPROTOTYPE) && s.Datagrams != nil {
		c.dial = s.dialUnixgram
		err = c.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Frame turns dst[start:] into one record. Whatever would end it early is
// written as an escape: \0, \n or \r. Line framing leaves line breaks to
// Traits.OneLine, so that a format can have its own. Any other framing than
// those of package frame adds nothing.
func Frame(dst []byte, start int, framing frame.Framing) []byte {
	record := dst[start:]
	if framing == frame.Octet && len(record) > 0 {
		var room [20]byte
		return slices.Insert(dst, start, append(strconv.AppendInt(room[:0], int64(len(record)), 10), ' ')...)
	}
	if (framing == frame.Null || framing == frame.Syslog) && bytes.IndexByte(record, 0) >= 0 {
		dst = append(dst[:start], bytes.ReplaceAll(record, []byte{0}, []byte(`\0`))...)
		record = dst[start:]
	}
	if framing == frame.Syslog && (bytes.IndexByte(record, '\n') >= 0 || bytes.IndexByte(record, '\r') >= 0) {
		dst = format.OneLine(dst[:start], bytes.Clone(record))
	}
	switch framing {
	case frame.Null:
		return append(dst, 0)
	case frame.Line, frame.Syslog:
		return append(dst, '\n')
	}
	return dst
}

// A Message appends event i as one record, without framing.
type Message func(dst []byte, d component.Delivery, i int) []byte

// Payload is the Message that is the event's payload and nothing else.
func Payload(dst []byte, d component.Delivery, i int) []byte { return append(dst, d.Payload(i)...) }

// AppendAll appends a record for each of d's events.
func (m Message) AppendAll(dst []byte, d component.Delivery, framing frame.Framing) []byte {
	for i := range d.Len() {
		dst = Frame(m(dst, d, i), len(dst), framing)
	}
	return dst
}

// Datagrams returns the Protocol.Datagrams that sends one for each event.
func (m Message) Datagrams(framing frame.Framing) func() Packer {
	return func() Packer {
		var buffer []byte
		return func(d component.Delivery, i int, send func([]byte) error) error {
			buffer = Frame(m(buffer[:0], d, i), 0, framing)
			return send(buffer)
		}
	}
}
