package lumberjack

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

// A session is one sender's connection to an input.
type session struct {
	*input
	conn   *transport.Conn
	intake component.Intake
	// running ends when the input is told to stop, and grace a little later.
	running, grace context.Context

	builder *component.Builder
	// turn is held while the builder has events.
	turn lease[struct{}]
	acks *acknowledger
	// refused is why a batch was not taken. Nothing after it may be acknowledged.
	refused error

	// expected is how many events of the current window are still to come.
	expected int
	// sequence is the number of the last event read.
	sequence int
	// inFrame says that a frame has begun and not ended.
	inFrame bool
}

func (s *session) serve(on transport.Address) {
	peer := on.String()
	if remote, ok := s.conn.RemoteAddr().(*net.TCPAddr); ok {
		peer = "tcp://" + remote.String()
	}
	s.builder = s.env.Records.NewBuilder(peer)
	s.turn = s.turns.lease(s.conn)
	s.acks = newAcknowledger(s.conn, s.KeepAliveInterval, s.KeepAliveTimeout)
	var writer sync.WaitGroup
	writer.Go(s.acks.run)

	frames := &decoder{session: s, large: s.largeFrames.lease(s.conn), inflater: s.inflaters.lease(s.conn)}
	err := frames.readStream(s)
	_ = s.flush() // what is not stored is not acknowledged, and comes again
	close(s.acks.steps)
	writer.Wait()

	switch {
	case s.running.Err() != nil:
		s.conn.Linger(stopGrace)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, transport.ErrSlow):
		s.env.Report.CountAndWarn("connections_stalled", "closed a connection that stalled in the middle of a window", "peer", peer, "cause", err.Error())
	case errors.Is(err, errProtocol):
		s.env.Report.CountAndWarn("protocol_errors", "closed a Lumberjack connection", "peer", peer, "cause", err.Error())
	}
}

// Read reads from the connection. Before it waits it submits the events read
// so far, so a slow sender delays none and keeps no other from its turn.
func (s *session) Read(p []byte) (int, error) {
	if n, err := s.conn.ReadReady(p); n > 0 || err != nil {
		return n, err
	}
	if err := s.flush(); err != nil {
		return 0, err
	}
	until := s.running
	if s.expected > 0 || s.inFrame {
		until = s.grace
		_ = s.conn.SetReadDeadline(time.Now().Add(s.KeepAliveTimeout)) // fails only as Read will
		defer func() { _ = s.conn.SetReadDeadline(time.Time{}) }()
	}
	defer context.AfterFunc(until, func() { _ = s.conn.SetReadDeadline(time.Now()) })()
	return s.conn.Read(p)
}

// takeTurn must precede each event.
func (s *session) takeTurn() error {
	if s.refused != nil || s.turn.item != nil {
		return s.refused
	}
	return s.turn.take(s)
}

// flush submits the events read so far, and has them acknowledged once stored.
func (s *session) flush() error {
	if s.turn.item == nil {
		return nil
	}
	stored := make(chan error, 1)
	s.refused = s.intake.Submit(s.grace, s.builder.Take(), func(err error) { stored <- err })
	s.turn.release()
	if s.refused == nil {
		s.acks.steps <- step{sequence: s.sequence, closes: s.expected == 0, stored: stored}
	}
	return s.refused
}
