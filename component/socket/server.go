package socket

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

const (
	// A connection waits with a small buffer. It gets a large one only in a slot,
	// for a turn of a few reads.
	smallRead    = 1 << 10
	largeRead    = 256 << 10
	readsPerTurn = 16
	mostSlots    = 4

	// Once half-sent records total heldTotal, the connections that hold more than
	// heldFreely take turns to finish theirs.
	heldTotal  = 32 << 20
	heldFreely = 2 << 10

	// At a stop a connection is read until it ends or is quiet for stopQuiet.
	// After stopReadTime, only as much more as its buffer then holds.
	stopQuiet    = 100 * time.Millisecond
	stopReadTime = 500 * time.Millisecond
	// stopAcceptTime is how long a stop goes on accepting clients that were
	// waiting, perhaps for the descriptors of those that it closes first.
	stopAcceptTime = 3 * stopReadTime
)

var largeBuffers = sync.Pool{New: func() any { return new([largeRead]byte) }}

// A server reads all of one input's connections.
type server struct {
	*input
	ctx     context.Context
	intake  component.Intake
	slots   chan *Sink
	limiter *transport.MemoryLimiter
	late    atomic.Int64 // counts toward lateBytes
}

func newServer(ctx context.Context, in *input, intake component.Intake) *server {
	s := &server{input: in, ctx: ctx, intake: intake, slots: make(chan *Sink, min(runtime.GOMAXPROCS(0), mostSlots)), limiter: transport.NewMemoryLimiter(heldTotal)}
	for range cap(s.slots) {
		s.slots <- NewSink(ctx, intake, in.env.Records, in.Stream)
	}
	return s
}

// serve outlasts the input's context a little: connections that are still in
// the kernel's queue, or in a handshake, may have sent records.
func (s *server) serve(l *transport.Listener) {
	accepting, stop := context.WithCancel(context.WithoutCancel(s.ctx))
	context.AfterFunc(s.ctx, func() {
		defer stop()
		for start := time.Now(); transport.HasBacklog(l) && time.Since(start) < stopAcceptTime; {
			time.Sleep(time.Millisecond)
		}
		if l.Endpoint.Secure() || l.Endpoint.Proxied() {
			time.Sleep(stopQuiet)
		}
	})
	l.Serve(accepting, s.MaxConnections, s.env.Report, func(conn *transport.Conn) {
		c := &connection{server: s, conn: conn, secure: l.Endpoint.Secure(), reservation: s.limiter.ReserveFor(conn)}
		c.source = s.newSource(PeerAt(l.Endpoint.Address, conn.RemoteAddr()))
		if c.secure {
			c.source.splitter.ExpectCounts()
		}
		c.run()
	})
}
