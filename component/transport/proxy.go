package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
)

// ProxyProtocol holds the option of an input that may be behind load balancers,
// for embedding. An input that gets its endpoints from ListenOn need do no more:
// RemoteAddr then gives the client's address, under both Serve and Budgeted.
type ProxyProtocol struct {
	Balancers []Network `key:"proxy_protocol" help:"The load balancers' networks, such as 10.0.0.0/24. A TCP connection from one must start with a PROXY header, whose client then counts as the peer. Nobody else's header is believed."`
}

// A Network is a block of IP addresses, or a single one.
type Network netip.Prefix

// UnmarshalOption reads the network.
func (w *Network) UnmarshalOption(n *option.Node) error {
	block, err := netip.ParsePrefix(n.Text)
	if single, notSingle := netip.ParseAddr(n.Text); notSingle == nil {
		block, err = single.Prefix(single.BitLen())
	}
	if err != nil || block.Addr().Is4In6() {
		return errors.New(`must be an IP address or a network, such as "10.0.0.0/24" or "fd00::/64"`)
	}
	*w = Network(block)
	return nil
}

// ListenOn is Endpoints for the `address` of an input.
func (p ProxyProtocol) ListenOn(addresses []Address, settings *TLS, schemes ...string) ([]*Endpoint, error) {
	endpoints, err := Endpoints("address", addresses, settings, Listening, schemes...)
	if err != nil {
		return endpoints, err
	}
	return endpoints, p.ApplyTo(endpoints)
}

// ApplyTo has those of the endpoints that listen on TCP expect the balancers' headers.
func (p ProxyProtocol) ApplyTo(endpoints []*Endpoint) error {
	for _, e := range endpoints {
		if e.Listens() && e.Scheme != "udp" && e.Scheme != "unix" {
			e.balancers = p.Balancers
		}
	}
	if len(p.Balancers) > 0 && !slices.ContainsFunc(endpoints, (*Endpoint).Proxied) {
		return option.At("proxy_protocol", errors.New("applies only to TCP connections, and no address listens for them"))
	}
	return nil
}

// Proxied reports whether connections may start with a PROXY header.
func (e *Endpoint) Proxied() bool { return len(e.balancers) > 0 }

func (e *Endpoint) isBalancer(peer net.Addr) bool {
	tcp, ok := peer.(*net.TCPAddr)
	return ok && slices.ContainsFunc(e.balancers, func(w Network) bool {
		return netip.Prefix(w).Contains(tcp.AddrPort().Addr().Unmap().WithZone(""))
	})
}

// RemoteAddr returns the client that a balancer has named, or else the peer.
func (s *socket) RemoteAddr() net.Addr {
	if client := s.client.Load(); client != nil {
		return client
	}
	return s.Conn.RemoteAddr()
}

// learnClient reads a balancer's header, and reports whether the connection may
// go on. If not, it is closed. The header is not optional: a balancer that sent
// none would let each of its clients write its own.
func (s *socket) learnClient(ctx context.Context, report *observe.Reporter) bool {
	wait, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(wait, func() { s.Close() })
	client, err := readProxyHeader(s.Conn)
	if !stop() {
		err = fmt.Errorf("it did not come within %s", handshakeTimeout)
	}
	if err == nil {
		if client.IsValid() {
			s.client.Store(net.TCPAddrFromAddrPort(client))
		}
		return true
	}
	if ctx.Err() == nil && !errors.Is(err, net.ErrClosed) && !s.isPortCheck(err) {
		report.CountAndWarn("connections_refused", "refused a connection: no valid PROXY header", "peer", s.RemoteAddr().String(), "cause", err.Error(),
			"remedy", "have the balancer send one, or take its address out of proxy_protocol")
	}
	s.Close()
	return false
}

// isPortCheck reports whether err only means that the peer left without a word.
// Balancers end their health checks with a reset.
func (s *socket) isPortCheck(err error) bool {
	received, _ := s.progress()
	return errors.Is(err, io.EOF) || received == 0 && errors.Is(err, syscall.ECONNRESET)
}

// A proxiedSocket reads its header when it is first used, so that the wait falls
// on the connection's own goroutine and not on the one that accepts.
type proxiedSocket struct {
	*socket
	admitted func() bool
}

func (p *proxiedSocket) Read(b []byte) (int, error) {
	if !p.admitted() {
		return 0, io.EOF // the reason is logged already
	}
	n, err := p.socket.Read(b)
	if p.isPortCheck(err) {
		err = io.EOF // which no server complains of
	}
	return n, err
}

func (p *proxiedSocket) RemoteAddr() net.Addr {
	p.admitted()
	return p.socket.RemoteAddr()
}
