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
	"github.com/skidway/skidway/component/transport"
)

// resolveInterval is how often a UDP destination's name is looked up again.
const resolveInterval = 30 * time.Second

// A host answers a flood with one refusal a second, and says nothing to the rest.
const refusalInterval = 1100 * time.Millisecond

// TooLarge is the reason given for an event that does not fit its datagrams.
const TooLarge = "too large for a datagram"

// packets is a tracked socket over a connected datagram socket.
type packets struct {
	net.Conn
	raw    syscall.RawConn
	closed func()
}

func dialPackets(ctx context.Context, network, address string, closed func()) (packets, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		closed()
		return packets{}, err
	}
	raw, _ := c.(syscall.Conn).SyscallConn() // fails only on a nil connection
	_ = raw.Control(func(fd uintptr) { keepErrors(int(fd)) })
	return packets{c, raw, closed}, nil
}

func (p packets) progress() (int64, error) { return 0, nil }

func (p packets) end() {
	p.Close()
	p.closed()
}

// A lastAddress is what is known of a UDP destination from one connection to the next.
type lastAddress struct {
	address netip.Addr
	left    time.Time
}

func (s *Sender) connectUDP(ctx context.Context, to *component.Destination) (component.Conn, error) {
	var address netip.Addr
	var resolved time.Time
	dial := func(ctx context.Context) (*tracker, error) {
		addresses, err := s.resolve(ctx, to)
		if err != nil {
			return nil, err
		}
		// Nothing shows which of a name's addresses listens, but a refusal.
		known, _ := s.lastAddresses.Load(to)
		last, _ := known.(lastAddress)
		address, resolved = addresses[(slices.Index(addresses, last.address)+1)%len(addresses)], time.Now()
		if address == last.address && !address.IsLoopback() {
			transport.Sleep(ctx, refusalInterval-time.Since(last.left))
		}
		used := address
		leave := func() { s.lastAddresses.Store(to, lastAddress{used, time.Now()}) }
		p, err := dialPackets(ctx, "udp", net.JoinHostPort(address.String(), to.Port), leave)
		if err != nil {
			return nil, err
		}
		return s.newTracker(p, refusalTime, refusalTime), nil
	}
	return s.connectDatagrams(ctx, dial, func(ctx context.Context, _ *tracker) bool {
		if s.now().Sub(resolved) < resolveInterval {
			return false
		}
		resolved = s.now()
		addresses, err := s.resolve(ctx, to) // while that fails, the old address serves
		return err == nil && !slices.Contains(addresses, address)
	})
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

func (s *Sender) connectUnixgram(ctx context.Context, to *component.Destination) (component.Conn, error) {
	return s.connectDatagrams(ctx, func(ctx context.Context) (*tracker, error) {
		p, err := dialPackets(ctx, "unixgram", to.Path, func() {})
		if err != nil {
			return nil, err
		}
		return s.newTracker(p, 0, 0), nil // here a write itself fails
	}, func(context.Context, *tracker) bool { return false })
}

func (s *Sender) connectDatagrams(ctx context.Context, dial func(context.Context) (*tracker, error), stale func(context.Context, *tracker) bool) (component.Conn, error) {
	b := &burst{pack: s.Datagrams()}
	c := &conn{dial: dial, stale: stale, write: func(w trackedSocket, d component.Delivery) (int64, error) { return 0, b.write(w.(packets), d) }}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// A burst is sent once it has this many datagrams or bytes.
const (
	burstDatagrams = 64
	burstBytes     = 64 << 10
)

// A burst gathers datagrams, so that one system call sends many.
type burst struct {
	pack   Packer
	writer burstWriter
	data   []byte
	// datagrams are parts of data, and events says whose each is.
	datagrams [][]byte
	events    []int
}

func (b *burst) write(to packets, d component.Delivery) error {
	var i int
	add := func(datagram []byte) error {
		b.data = append(b.data, datagram...)
		b.datagrams, b.events = append(b.datagrams, b.data[len(b.data)-len(datagram):]), append(b.events, i)
		if len(b.datagrams) < burstDatagrams && len(b.data) < burstBytes {
			return nil
		}
		return b.flush(to, d)
	}
	for i = range d.Len() {
		if err := b.pack(d, i, add); err != nil {
			return err
		}
	}
	return b.flush(to, d)
}

func (b *burst) flush(to packets, d component.Delivery) error {
	datagrams, events := b.datagrams, b.events
	b.data, b.datagrams, b.events = b.data[:0], datagrams[:0], events[:0]
	for len(datagrams) > 0 {
		n, err := b.send(to, datagrams)
		if n == 0 && errors.Is(err, syscall.EMSGSIZE) { // which may be a router's word on an earlier one
			n, err = b.send(to, datagrams[:1])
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
			if to.LocalAddr().Network() != "udp" {
				d.Accept(0, events[0])
			}
			return err
		}
		datagrams, events = datagrams[n:], events[n:]
	}
	return nil
}

// send waits for room, and sends one or more of the datagrams.
func (b *burst) send(to packets, datagrams [][]byte) (n int, err error) {
	if closed := to.raw.Write(func(fd uintptr) bool {
		n, err = b.writer.write(int(fd), datagrams)
		return !errors.Is(err, syscall.EAGAIN)
	}); closed != nil {
		return 0, closed
	}
	return n, os.NewSyscallError("send", err)
}
