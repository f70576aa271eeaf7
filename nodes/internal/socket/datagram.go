package socket

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/nodes/component"
)

// resolveInterval is how often a UDP destination's name is looked up again.
const resolveInterval = 30 * time.Second

// A host answers a flood with one refusal a second, and says nothing to the rest.
const refusalInterval = 1100 * time.Millisecond

// ErrTooLarge has an event refused as too large for its datagrams.
var ErrTooLarge error = syscall.EMSGSIZE

// packets is a wire over a connected datagram socket.
type packets struct {
	net.Conn
	closed func()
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
		c, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(address.String(), to.Port))
		if err != nil {
			leave()
			return nil, err
		}
		return s.newLink(packets{c, leave}, refusalTime, refusalTime), nil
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
		c, err := new(net.Dialer).DialContext(ctx, "unixgram", to.Path)
		if err != nil {
			return nil, err
		}
		return s.newLink(packets{c, func() {}}, 0, 0), nil // here a write itself fails
	}, func(context.Context, *link) bool { return false })
}

func (s *Sender) connectDatagrams(ctx context.Context, dial func(context.Context) (*link, error), stale func(context.Context, *link) bool) (component.Conn, error) {
	pack := s.Datagrams()
	c := &conn{dial: dial, stale: stale, write: func(w wire, d component.Delivery) (int64, error) {
		send := func(datagram []byte) error { return writeDatagram(w, datagram) }
		for i := range d.Len() {
			if err := pack(d, i, send); errors.Is(err, ErrTooLarge) {
				d.Refuse(i, "too large for a datagram")
			} else if err != nil {
				if w.LocalAddr().Network() != "udp" {
					d.Accept(0, i)
				}
				return 0, err
			}
		}
		return 0, nil
	}}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// writeDatagram sends just one: sendmmsg discards an error after its first.
func writeDatagram(w wire, datagram []byte) error {
	_, err := w.Write(datagram)
	for ; errors.Is(err, syscall.ENOBUFS); _, err = w.Write(datagram) {
		time.Sleep(time.Millisecond) // macOS says this instead of blocking
	}
	if errors.Is(err, ErrTooLarge) { // which may be a router's word on an earlier one
		if _, err = w.Write(datagram); err == nil {
			return errors.New("a router dropped a datagram that needed fragmenting")
		}
	}
	return err
}
