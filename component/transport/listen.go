package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/budget"
)

// DefaultMaxConnections is how many peers a listener serves at once.
const DefaultMaxConnections = 10000

// bindWait is how long an address that is in use is tried again.
const bindWait = 500 * time.Millisecond

// A Listener is a bound stream socket. Take connections with Serve, or from what
// Budgeted makes of it: its own Accept knows nothing of TLS, PROXY headers or the
// descriptor budget.
type Listener struct {
	net.Listener
	Endpoint *Endpoint
}

// Listen binds the endpoint, unless Ports has, once its certificates have been read.
func (e *Endpoint) Listen() (*Listener, error) {
	if err := e.CheckServerCertificates(); err != nil {
		return nil, err
	}
	l, err := openSocket(e, net.FileListener, new(net.ListenConfig).Listen)
	if err != nil {
		return nil, err
	}
	if e.port == nil && e.SocketMode != 0 && e.HasFile() {
		if err := os.Chmod(e.Path, e.SocketMode); err != nil {
			return nil, errors.Join(e.BindError(err), l.Close())
		}
	}
	return &Listener{l, e}, nil
}

// ListenPacket returns the endpoint's datagram socket.
func (e *Endpoint) ListenPacket() (net.PacketConn, error) {
	return openSocket(e, net.FilePacketConn, new(net.ListenConfig).ListenPacket)
}

// openSocket duplicates the socket that Ports holds for e, or else binds one.
func openSocket[S any](e *Endpoint, duplicate func(*os.File) (S, error), listen func(context.Context, string, string) (S, error)) (S, error) {
	if e.port == nil {
		return bind(e.Address, e.key().network, listen)
	}
	socket, err := duplicate(e.port.socket)
	if err != nil {
		err = e.BindError(err)
	}
	return socket, err
}

// Accept applies the endpoint's KeepAlive, which a duplicated socket cannot be given.
func (l *Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if tcp, ok := c.(*net.TCPConn); ok && l.Endpoint.KeepAlive.Enable {
		_ = tcp.SetKeepAliveConfig(l.Endpoint.KeepAlive) // if it is closed, the first read says so
	}
	return c, err
}

// CheckServerCertificates reads the certificates of an endpoint that listens
// with TLS.
func (e *Endpoint) CheckServerCertificates() (err error) {
	if e.Listens() && e.Secure() {
		_, err = e.credentials.load()
	}
	return err
}

func bind[S any](a Address, network string, listen func(ctx context.Context, network, address string) (S, error)) (S, error) {
	if a.Scheme == "unix" {
		RemoveStaleSocket(network, a.Path)
	}
	// A program being started holds a copy of a socket that was just closed.
	for end := time.Now().Add(bindWait); ; time.Sleep(10 * time.Millisecond) {
		socket, err := listen(context.Background(), network, a.Target())
		if err == nil {
			return socket, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(end) {
			return socket, a.BindError(err)
		}
	}
}

// BindError explains a failure to bind the address.
func (a Address) BindError(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("cannot listen on %s: %w; stop the program that has it, or choose another", a, syscall.EADDRINUSE)
	case errors.Is(err, syscall.EACCES) && a.Scheme != "unix":
		return fmt.Errorf("cannot listen on %s: %w; ports below 1024 need CAP_NET_BIND_SERVICE", a, syscall.EACCES)
	}
	return fmt.Errorf("cannot listen on %s: %w", a, err)
}

// RemoveStaleSocket removes a Unix socket file that a killed process left.
func RemoveStaleSocket(network, path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket || isAbstract(path) {
		return
	}
	if c, err := net.Dial(network, path); err == nil {
		c.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(path)
	}
}

// Serve runs handle for each connection, and closes the connection when it
// returns. One past maxConnections is closed at once. When ctx ends Serve
// closes the listener and waits for the handlers, which watch ctx themselves.
func (l *Listener) Serve(ctx context.Context, maxConnections int, report *observe.Reporter, handle func(*Conn)) {
	acceptor := newAcceptor(l, budget.ProcessDescriptors(), report)
	defer context.AfterFunc(ctx, func() { acceptor.Close() })()
	defer acceptor.account.Close()
	var config *tls.Config
	if l.Endpoint.Secure() {
		config = l.Endpoint.ServerTLS(report)
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	var open atomic.Int64
	accepted, refused := report.Counter("connections"), report.Counter("connections_refused")
	for {
		plain, err := acceptor.accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			report.Warn("cannot accept a connection", "cause", err.Error(), "remedy", "raise the limit on open files")
			Sleep(ctx, 100*time.Millisecond)
			continue
		case open.Load() >= int64(maxConnections):
			refused.Add(1)
			report.Warn("refused a connection: too many are open", "limit", maxConnections, "peer", plain.RemoteAddr().String())
			plain.Close()
			continue
		}
		accepted.Add(1)
		open.Add(1)
		handlers.Go(func() {
			defer open.Add(-1)
			if l.Endpoint.isBalancer(plain.RemoteAddr()) && !plain.learnClient(ctx, report) {
				return
			}
			handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
			c, err := newConn(handshake, plain, config, tls.Server)
			cancel()
			if err == nil {
				defer c.Close()
				handle(c)
			} else if ctx.Err() == nil && !plain.isPortCheck(err) {
				refused.Add(1)
				report.Refused(plain.RemoteAddr().String(), err)
			}
		})
	}
}

// Listeners are the stream sockets of an input. An input that embeds them gets the
// methods Open and Close, and is a component.Listener.
type Listeners struct {
	// Wanted are the endpoints to bind, and Bound their listeners after Open.
	Wanted []*Endpoint
	Bound  []*Listener
}

// Endpoints returns those that Open binds.
func (s *Listeners) Endpoints() []*Endpoint { return s.Wanted }

// Open binds every endpoint that is listened on, or none.
func (s *Listeners) Open() error {
	for _, e := range s.Wanted {
		if !e.Listens() {
			continue
		}
		l, err := e.Listen()
		if err != nil {
			return errors.Join(err, s.Close())
		}
		s.Bound = append(s.Bound, l)
	}
	return nil
}

// ServeAll is Serve on all that Open has bound. It tells handle where each connection came in.
func (s *Listeners) ServeAll(ctx context.Context, maxConnections int, report *observe.Reporter, handle func(*Conn, Address)) {
	async.Each(s.Bound, func(l *Listener) {
		l.Serve(ctx, maxConnections, report, func(c *Conn) { handle(c, l.Endpoint.Address) })
	})
}

// Grace returns a context that ends d after ctx does, for what a stop lets finish.
func Grace(ctx context.Context, d time.Duration) context.Context {
	grace, end := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(d, end) })
	return grace
}

// Close frees what Open took.
func (s *Listeners) Close() error {
	for _, l := range s.Bound {
		l.Close()
	}
	return nil
}
