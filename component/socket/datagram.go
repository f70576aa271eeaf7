package socket

import (
	"context"
	"net"
	"net/netip"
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

// packets is a wire over a connected datagram socket.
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

// A route is what is known of a UDP destination from one connection to the next.
type route struct {
	address netip.Addr
	left    time.Time
}

func (s *Sender) connectUDP(ctx context.Context, to *component.Destination) (component.Conn, error) {
	var address netip.Addr
	var resolved time.Time
	dial := func(ctx context.Context) (*link, error) {
		addresses, err := s.resolve(ctx, to)
		if err != nil {
			return nil, err
		}
		// Nothing shows which of a name's addresses listens, but a refusal.
		known, _ := s.routes.Load(to)
		last, _ := known.(route)
		address, resolved = addresses[(slices.Index(addresses, last.address)+1)%len(addresses)], time.Now()
		if address == last.address && !address.IsLoopback() {
			transport.Sleep(ctx, refusalInterval-time.Since(last.left))
		}
		used := address
		leave := func() { s.routes.Store(to, route{used, time.Now()}) }
		p, err := dialPackets(ctx, "udp", net.JoinHostPort(address.String(), to.Port), leave)
		if err != nil {
			return nil, err
		}
		return s.newLink(p, refusalTime, refusalTime), nil
	}
	return s.connectDatagrams(ctx, dial, func(ctx context.Context, _ *link) bool {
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
	return s.connectDatagrams(ctx, func(ctx context.Context) (*link, error) {
		p, err := dialPackets(ctx, "unixgram", to.Path, func() {})
		if err != nil {
			return nil, err
		}
		return s.newLink(p, 0, 0), nil // here a write itself fails
	}, func(context.Context, *link) bool { return false })
}

func (s *Sender) connectDatagrams(ctx context.Context, dial func(context.Context) (*link, error), stale func(context.Context, *link) bool) (component.Conn, error) {
	b := &burst{pack: s.Datagrams()}
	c := &conn{dial: dial, stale: stale, write: func(w wire, d component.Delivery) (int64, error) { return 0, b.write(w.(packets), d) }}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}
