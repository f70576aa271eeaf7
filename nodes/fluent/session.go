package fluent

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// These bound how far a connection is read ahead of its acknowledgements.
const (
	mostAnswers    = 16
	mostAnswerSize = 16 << 10
)

// A session is one sender's connection to an input.
type session struct {
	*input
	conn   *transport.Conn
	intake component.Intake
	// running ends when the input is told to stop, and grace a little later.
	running, grace context.Context

	stream
	reservation *transport.Reservation
	reserved    int
	// tookChunk says that a chunk was finished since the reservation was last settled.
	tookChunk   bool
	expectsPing bool

	events eventMaker
	// acknowledged says that the batch's chunks asked for that, and acks has their answers.
	acknowledged bool
	acks         []byte
	answers      chan answer
	// refused is why a batch was not taken. Nothing after it may be acknowledged.
	refused error
}

// An answer is what to send once a batch is stored.
type answer struct {
	acks   []byte
	stored <-chan error
}

func (s *session) serve(on transport.Address) {
	peer := socket.PeerAt(on, s.conn.RemoteAddr()).Source
	s.events.Builder = s.env.Records.NewBuilder(peer)
	s.small = make([]byte, smallBuffer)
	s.buffer, s.reservation, s.answers = s.small, s.limiter.ReserveFor(s.conn), make(chan answer, mostAnswers)
	var writer sync.WaitGroup
	writer.Go(s.writeAnswers)

	err := s.readChunks()
	_ = s.flush() // what is not stored is not acknowledged
	s.start = s.end
	s.moveTo(s.small)
	s.reservation.Release(0)
	close(s.answers)
	writer.Wait()

	switch {
	case errors.Is(err, errProtocol):
		s.env.Report.CountAndWarn("protocol_errors", "closed a Fluent connection", "peer", peer, "cause", err.Error())
		s.conn.Linger(stopGrace)
	case s.running.Err() != nil:
		s.conn.Linger(stopGrace)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, transport.ErrSlow):
		s.env.Report.CountAndWarn("connections_stalled", "closed a connection that stalled in the handshake or in the middle of a chunk", "peer", peer, "cause", err.Error())
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.env.Report.CountAndWarn("incomplete_chunks", "a sender left in the middle of a chunk, whose events were not taken", "peer", peer)
	}
}

// readChunks reads until the stream fails or ends, or the input stops. A sender
// that waits for acknowledgements sends again, so a stop need not read it further.
func (s *session) readChunks() error {
	if s.SharedKey != "" {
		if err := s.handshake(); err != nil {
			return err
		}
	}
	for s.refused == nil && (!s.acknowledged || s.running.Err() == nil) {
		message, err := s.next()
		if err == nil && headerOf(message).kind != kindNil { // nil is a heartbeat
			err = s.take(message)
		}
		if err != nil {
			return err
		}
	}
	return s.refused
}

// take adds the events of one message to the batch.
func (s *session) take(message []byte) error {
	c, err := parseChunk(message)
	if err != nil {
		return err
	}
	if wanted := c.id != nil; wanted != s.acknowledged {
		_ = s.flush() // addEvents meets a refusal
		s.acknowledged = wanted
	}
	s.reserve(len(s.buffer))
	s.tookChunk = true
	if c.compression != nil {
		z := s.inflaters.Get().(*inflater)
		defer s.inflaters.Put(z)
		defer z.reset()
		c.entries, err = z.inflate(&c, int(s.MaxChunkSize), func(size int) { s.reserve(len(s.buffer) + size) })
		if err != nil {
			return err
		}
	}
	if err := s.addEvents(&c); err != nil {
		return err
	}
	if s.acknowledged {
		s.acks = c.appendAck(s.acks)
	}
	if s.events.Full() || len(s.acks) >= mostAnswerSize {
		return s.flush()
	}
	return nil
}

func (s *session) addEvents(c *chunk) error {
	var first event.ID
	if s.acknowledged {
		first = c.firstID()
	}
	for rest, n := c.entries, uint64(0); len(rest) > 0 && s.refused == nil; n++ {
		id := first.Plus(n)
		if !s.acknowledged {
			id = s.events.NewID()
		}
		if c.time != nil {
			s.events.addRecord(id, c.tag, c.time, c.entries)
			break
		}
		var entry []byte
		entry, rest = cutValue(rest)
		if entry == nil {
			return refusal("packed entries that are damaged or cut short")
		}
		s.events.addEntry(id, c.tag, entry)
		if s.events.Full() {
			_ = s.flush() // a refusal ends the loop
		}
	}
	return s.refused
}

// flush submits the events so far, and has their chunks acknowledged once stored.
func (s *session) flush() error {
	if s.refused != nil || s.events.Empty() && len(s.acks) == 0 {
		return s.refused
	}
	if !s.acknowledged {
		s.refused = s.intake.Submit(context.WithoutCancel(s.running), s.events.Take(), nil)
		return s.refused
	}
	stored := make(chan error, 1)
	s.refused = s.intake.Submit(s.grace, s.events.Take(), func(err error) { stored <- err })
	if s.refused == nil {
		s.answers <- answer{s.acks, stored}
		s.acks = nil
	}
	return s.refused
}

// writeAnswers returns when answers is closed and every receipt has come. The
// protocol has no way to refuse a chunk but to close the connection.
func (s *session) writeAnswers() {
	var failed bool
	for a := range s.answers {
		err := <-a.stored
		if err == nil && !failed && len(a.acks) > 0 {
			err = s.write(a.acks)
		}
		if err != nil {
			failed = true
			s.conn.Abort()
		}
	}
}

func (s *session) write(data []byte) error {
	_ = s.conn.SetWriteDeadline(time.Now().Add(s.StallTimeout)) // fails only as Write will
	defer context.AfterFunc(s.grace, func() { _ = s.conn.SetWriteDeadline(time.Now().Add(stopQuiet)) })()
	_, err := s.conn.Write(data)
	return err
}
