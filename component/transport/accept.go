package transport

import (
	"context"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/budget"
)

const (
	// backlogInterval is how often a listener with no descriptor looks for clients.
	backlogInterval = 50 * time.Millisecond
	// idleInterval is how often a listener looks for connections that should give way.
	idleInterval = time.Second
	// idleLimit is how long a connection may be silent while others wait for its
	// descriptor. A peer that never checks its socket loses its next write once
	// the connection is closed, so this is generous.
	idleLimit = 15 * time.Second
)

// An acceptor accepts a connection only when the budget has a descriptor for it.
// Other clients wait in the kernel's queue, where what they send is kept.
//
// While a client waits, here or at a listener that holds fewer descriptors,
// connections that have been idle for idleLimit are closed, as many as are needed.
type acceptor struct {
	net.Listener
	account   *budget.Account
	report    *observe.Reporter
	idleLimit time.Duration
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc

	waiting atomic.Bool // a client in the kernel's queue has no descriptor

	mu    sync.Mutex
	open  map[*socket]*idleness
	watch *time.Timer // runs closeIdle while connections are open
}

// Budgeted returns a listener for net/http. It takes each connection's descriptor
// from the process's budget, and reports a shortage. Closing it closes l. On a connection
// from a load balancer, Read and RemoteAddr first wait for the PROXY header.
func Budgeted(l net.Listener, report *observe.Reporter) net.Listener {
	return newAcceptor(l, budget.ProcessDescriptors(), report)
}

func newAcceptor(l net.Listener, descriptors *budget.Descriptors, report *observe.Reporter) *acceptor {
	a := &acceptor{Listener: l, account: descriptors.NewAccount(report), report: report, idleLimit: idleLimit, open: map[*socket]*idleness{}}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return a
}

func (a *acceptor) Accept() (net.Conn, error) {
	s, err := a.accept()
	if err != nil {
		return nil, err
	}
	s.yields = true
	if own, ok := a.Listener.(*Listener); ok && own.Endpoint.isBalancer(s.RemoteAddr()) {
		return &proxiedSocket{s, sync.OnceValue(func() bool { return s.learnClient(context.Background(), a.report) })}, nil
	}
	return s, nil
}

func (a *acceptor) accept() (*socket, error) {
	if a.takeDescriptor() != nil {
		return nil, net.ErrClosed
	}
	plain, err := a.Listener.Accept()
	if err != nil {
		a.account.Release()
		return nil, err
	}
	s := newSocket(plain)
	s.closed = sync.OnceFunc(func() { a.release(s) })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open[s] = &idleness{since: time.Now()}
	if a.watch == nil {
		a.watch = time.AfterFunc(idleInterval, a.closeIdle)
	}
	return s, nil
}

// takeDescriptor queues for a descriptor only once a client is there to use it.
func (a *acceptor) takeDescriptor() error {
	for !a.account.TakeSpare() {
		if HasBacklog(a.Listener) {
			a.waiting.Store(true)
			defer a.waiting.Store(false)
			return a.account.Take(a.ctx)
		}
		if !Sleep(a.ctx, backlogInterval) {
			return a.ctx.Err()
		}
	}
	return nil
}

func (a *acceptor) release(s *socket) {
	a.mu.Lock()
	delete(a.open, s)
	a.mu.Unlock()
	a.account.Release()
}

func (a *acceptor) Close() error {
	a.cancel()
	a.account.Close()
	return a.Listener.Close()
}

// HasBacklog reports whether a client is waiting for l to accept it.
func HasBacklog(l net.Listener) bool {
	ready := 0
	control(l, func(fd int) { ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) })
	return ready != 0
}

// control runs f on a socket's descriptor, unless it is closed.
func control(socket io.Closer, f func(fd int)) {
	if own, ok := socket.(*Listener); ok {
		socket = own.Listener
	}
	if c, ok := socket.(syscall.Conn); ok {
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { f(int(fd)) })
		}
	}
}

// idleness is what an acceptor has seen of one connection's traffic.
type idleness struct {
	bytes int64     // sent and received
	since time.Time // when that last changed, or its handler was last busy
	// warned says that our half is closed, which asks the peer to reconnect.
	warned bool
}

// closeIdle closes idle connections whose descriptors others wait for, in two
// steps so that nothing on its way is lost. It closes the sending half first, and
// the receiving half after a further interval of silence. The handler then reads
// the end of the stream, as if the peer had left.
func (a *acceptor) closeIdle() {
	wanted := a.account.Excess()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting.Load() {
		wanted += backlogLength(a.Listener)
	}
	now := time.Now()
	for s, idle := range a.open {
		// A handler that is not reading is held back, which is not the peer's doing.
		received, reading := s.progress()
		bytes := received + s.written.Load()
		if bytes != idle.bytes || !reading {
			idle.bytes, idle.since = bytes, now
		} else if idle.warned {
			s.closeRead()
			wanted--
		}
	}
	if wanted > 0 {
		a.warnIdlest(wanted, now.Add(-a.idleLimit))
	}
	if len(a.open) > 0 {
		a.watch.Reset(idleInterval)
	} else {
		a.watch = nil
	}
}

// warnIdlest closes our half of up to count connections idle since before limit.
func (a *acceptor) warnIdlest(count int, limit time.Time) {
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(a.open)), func(s *socket) bool {
		return a.open[s].warned || !a.open[s].since.Before(limit)
	})
	slices.SortFunc(idle, func(x, y *socket) int { return a.open[x].since.Compare(a.open[y].since) })
	for _, s := range idle[:min(count, len(idle))] {
		a.open[s].warned = true
		_ = s.CloseWrite() // if it is closed already, its handler is ending
		a.report.CountAndWarn("connections_closed_idle", "closed an idle connection, since others wait for a descriptor", "peer", s.RemoteAddr().String())
	}
}
