package wire

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
)

const greetingGrace = 250 * time.Millisecond

// A Socket is a set of addresses that are all listened on or all dialed, and
// the connections that come of them.
type Socket struct {
	Config
	// Listeners has all the addresses, and binds those that are listened on.
	transport.Listeners
	// MaxConnections is how many peers each listener serves at once.
	MaxConnections int
	// RetryInterval is the longest pause between dials.
	RetryInterval time.Duration
	Report        *observe.Reporter
	// Limiter, if set, bounds the messages that connections are in the middle of
	// receiving, or have just received.
	Limiter *transport.MemoryLimiter
}

// Run calls handle for each connection, closes the connection when that
// returns, and logs its error unless the peer merely left. When ctx ends Run
// waits for the handlers, which watch ctx themselves.
func (s *Socket) Run(ctx context.Context, handle func(*Conn) error) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, e := range s.Wanted {
		if !e.Listens() {
			running.Go(func() { s.keepDialing(ctx, e, handle) })
		}
	}
	var mismatches mismatchLog
	// A stock peer sends as soon as its own side of the handshake is done, so one
	// that is under way when ctx ends gets a moment to finish.
	greeting := transport.Grace(ctx, greetingGrace)
	s.ServeAll(ctx, s.MaxConnections, s.Report, func(socket *transport.Conn, _ transport.Address) {
		var c *Conn
		var err error
		var handshake sync.WaitGroup // on a stack of its own, or this one would stay twice the size
		handshake.Go(func() { c, err = Open(greeting, socket, s.Config) })
		handshake.Wait()
		if err == nil {
			err = s.serve(c, handle)
		}
		if CountMismatch(s.Report, socket.RemoteAddr().String(), err) {
			mismatches.add(s.Report, socket.RemoteAddr().String(), err)
		} else if ctx.Err() == nil && !Left(err) {
			s.Report.CountAndWarn("connections_broken", "closed a ZeroMQ connection", "peer", socket.RemoteAddr().String(), "cause", err.Error())
		}
	})
}

func (s *Socket) serve(c *Conn, handle func(*Conn) error) error {
	defer c.Close()
	if s.Limiter != nil {
		c.reservation = s.Limiter.ReserveFor(c.socket)
		defer c.reservation.Release(0)
	}
	peers := s.Report.Counter("peers")
	peers.Add(1)
	defer peers.Add(-1)
	return handle(c)
}

func (s *Socket) keepDialing(ctx context.Context, e *transport.Endpoint, handle func(*Conn) error) {
	defer s.Report.Forget(e.String())
	backoff := transport.Backoff{Max: s.RetryInterval}
	for more := true; more; more = backoff.Wait(ctx) {
		c, err := Dial(ctx, e, s.Config)
		if err == nil {
			s.Report.Healed(e.String())
			began := time.Now()
			err = s.serve(c, handle)
			if Left(err) {
				err = nil
			}
			if time.Since(began) > s.RetryInterval {
				backoff.Reset()
			}
		}
		if CountMismatch(s.Report, e.String(), err) {
			s.Report.Broken(e.String(), err, "correct `curve` here or at the peer; it is dialed again until they agree")
		} else if err != nil && ctx.Err() == nil {
			s.Report.Broken(e.String(), err, "check that the peer is running; it is dialed again until it answers")
		}
	}
}

// Left reports whether err, which may be nil, says no more than that one side
// closed the connection.
func Left(err error) bool {
	quiet := []error{nil, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(quiet, func(target error) bool { return errors.Is(err, target) })
}

const (
	// A refused peer is news again once it has stayed away for mismatchMemory.
	mismatchMemory = 10 * time.Minute
	// maxMismatches bounds the memory and the log lines that strangers can cause.
	maxMismatches = 64
)

// CountMismatch counts err, and reports true, if it says that a handshake failed
// over a mechanism or a key.
func CountMismatch(report *observe.Reporter, peer string, err error) bool {
	_, mismatch := errors.AsType[curve.Mismatch](err)
	if mismatch {
		report.CountRefusal(peer, err)
	}
	return mismatch
}

// A mismatchLog gives each refused peer one line, however often it tries again.
type mismatchLog struct {
	mu       sync.Mutex
	lastSeen map[[2]string]time.Time // by host and cause
}

func (l *mismatchLog) add(report *observe.Reporter, peer string, cause error) {
	const message = "refused a ZeroMQ peer"
	host, _, _ := net.SplitHostPort(peer) // the peers of a Unix socket have none
	key, now := [2]string{host, cause.Error()}, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSeen == nil {
		l.lastSeen = map[[2]string]time.Time{}
	}
	maps.DeleteFunc(l.lastSeen, func(_ [2]string, seen time.Time) bool { return now.Sub(seen) > mismatchMemory })
	_, known := l.lastSeen[key]
	if !known && len(l.lastSeen) >= maxMismatches {
		report.Warn(message, "peer", peer, "cause", cause.Error())
		return
	}
	l.lastSeen[key] = now
	if !known {
		report.Log.Warn(message, "peer", peer, "cause", cause.Error())
	}
}
