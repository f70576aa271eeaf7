package socket

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/internal/async"
)

// resolveInterval is how often a UDP destination's name is looked up again.
const resolveInterval = 30 * time.Second

// A host answers a flood with one refusal a second, and says nothing to the rest.
const refusalInterval = 1100 * time.Millisecond

// TooLarge is the reason given for an event that does not fit its datagrams.
const TooLarge = "too large for a datagram"

// A burst is sent once it has this many datagrams or bytes.
const (
	burstDatagrams = 64
	burstBytes     = 64 << 10
)

// A packets is a tracked socket over a connected datagram socket. It gathers datagrams
// into bursts, so that one system call sends many.
type packets struct {
	net.Conn
	raw    syscall.RawConn
	pack   Packer
	writer burstWriter
	data   []byte
	// datagrams are parts of data, and events says whose each is.
	datagrams [][]byte
	events    []int
}

func (s *Sender) dialPackets(ctx context.Context, network, address string) (*packets, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	raw, _ := c.(syscall.Conn).SyscallConn() // fails only on a nil connection
	_ = raw.Control(func(fd uintptr) { keepErrors(int(fd)) })
	return &packets{Conn: c, raw: raw, pack: s.Datagrams()}, nil
}

func (p *packets) progress() (int64, error)     { return 0, nil }
func (p *packets) isStale(context.Context) bool { return false }
func (p *packets) end()                         { p.Close() }

func (s *Sender) dialUnixgram(ctx context.Context, to *component.Destination) (*tracker, error) {
	p, err := s.dialPackets(ctx, "unixgram", to.Path)
	if err != nil {
		return nil, err
	}
	return s.newTracker(p, 0, 0), nil // here a write itself fails
}

// A udpSocket sends to one of the addresses that a destination's name has.
type udpSocket struct {
	*packets
	sender   *Sender
	to       *component.Destination
	address  netip.Addr
	resolved time.Time
}

// A lastAddress is what is known of a UDP destination from one socket to the next.
type lastAddress struct {
	address netip.Addr
	left    time.Time
}

func (s *Sender) dialUDP(ctx context.Context, to *component.Destination) (*tracker, error) {
	addresses, err := s.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	// Nothing shows which of a name's addresses listens, but a refusal.
	known, _ := s.lastAddresses.Load(to)
	last, _ := known.(lastAddress)
	address := addresses[(slices.Index(addresses, last.address)+1)%len(addresses)]
	if address == last.address && !address.IsLoopback() {
		async.Sleep(ctx, refusalInterval-time.Since(last.left))
	}
	p, err := s.dialPackets(ctx, "udp", net.JoinHostPort(address.String(), to.Port))
	if err != nil {
		s.lastAddresses.Store(to, lastAddress{address, time.Now()})
		return nil, err
	}
	return s.newTracker(&udpSocket{p, s, to, address, time.Now()}, refusalTime, refusalTime), nil
}

// isStale reports whether the name has lost the socket's address.
func (u *udpSocket) isStale(ctx context.Context) bool {
	if u.sender.now().Sub(u.resolved) < resolveInterval {
		return false
	}
	u.resolved = u.sender.now()
	addresses, err := u.sender.resolve(ctx, u.to) // while that fails, the old address serves
	return err == nil && !slices.Contains(addresses, u.address)
}

func (u *udpSocket) end() {
	u.Close()
	u.sender.lastAddresses.Store(u.to, lastAddress{u.address, time.Now()})
}

// resolve returns the destination's addresses, IPv4 first as listeners choose.
func (s *Sender) resolve(ctx context.Context, to *component.Destination) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, to.ConnectTimeout)
	defer cancel()
	addresses, err := s.lookup(ctx, "ip", to.Host)
	for i, a := range addresses {
		addresses[i] = a.Unmap()
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses, err
}

func (p *packets) write(d component.Delivery) (int64, error) {
	var i int
	add := func(datagram []byte) error {
		p.data = append(p.data, datagram...)
		p.datagrams, p.events = append(p.datagrams, p.data[len(p.data)-len(datagram):]), append(p.events, i)
		if len(p.datagrams) < burstDatagrams && len(p.data) < burstBytes {
			return nil
		}
		return p.flush(d)
	}
	for i = range d.Len() {
		if err := p.pack(d, i, add); err != nil {
			return 0, err
		}
	}
	return 0, p.flush(d)
}

func (p *packets) flush(d component.Delivery) error {
	datagrams, events := p.datagrams, p.events
	p.data, p.datagrams, p.events = p.data[:0], datagrams[:0], events[:0]
	for len(datagrams) > 0 {
		n, err := p.send(datagrams)
		if n == 0 && errors.Is(err, syscall.EMSGSIZE) { // which may be a router's word on an earlier one
			n, err = p.send(datagrams[:1])
			if err == nil {
				return errors.New("a router dropped a datagram that needed fragmenting")
			}
		}
		switch {
		case n == 0 && errors.Is(err, syscall.EMSGSIZE):
			d.Refuse(events[0], TooLarge)
			n = 1
		case errors.Is(err, syscall.ENOBUFS): // the interface's queue is full
			time.Sleep(time.Millisecond)
		case err != nil:
			if p.LocalAddr().Network() != "udp" {
				d.Accept(0, events[0])
			}
			return err
		}
		datagrams, events = datagrams[n:], events[n:]
	}
	return nil
}

// send waits for room, and sends one or more of the datagrams.
func (p *packets) send(datagrams [][]byte) (n int, err error) {
	if closed := p.raw.Write(func(fd uintptr) bool {
		n, err = p.writer.write(int(fd), datagrams)
		return !errors.Is(err, syscall.EAGAIN)
	}); closed != nil {
		return 0, closed
	}
	return n, os.NewSyscallError("send", err)
}
