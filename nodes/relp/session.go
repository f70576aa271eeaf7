package relp

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/transport"
)

// errClosing ends the reading of a session whose sender has said close.
var errClosing = errors.New("the sender closed the session")

// A session is one sender's connection to an input.
type session struct {
	*input
	conn    *transport.Conn
	peer    socket.Peer
	decoder decoder
	answers *answerer
	small   [smallRead]byte

	reservation *transport.Reservation
	// reserved is the part of the limiter that the unfinished message has.
	reserved int
	// number is the transaction number of the last frame, and 0 until the session is open.
	number int

	// builder and owed belong to the present turn.
	builder *component.Builder
	owed    answers
}

func (in *input) newSession(conn *transport.Conn, peer socket.Peer) *session {
	// A message that was cut must still be too long once its line ending is trimmed.
	const longestEnding = len("\r\n\x00")
	return &session{
		input: in, conn: conn, peer: peer, decoder: decoder{limit: in.env.Records.MaxEventSize + longestEnding + 1},
		answers: &answerer{queue: make(chan answers, mostQueued), conn: conn, timeout: in.StallTimeout}, reservation: in.limiter.ReserveFor(conn),
	}
}

func (s *session) serve() {
	var writer sync.WaitGroup
	writer.Go(s.answers.run)
	stop := context.AfterFunc(s.running, func() { _ = s.conn.SetReadDeadline(time.Now()) })
	var err error
	for err == nil {
		err = s.read()
	}
	stop()
	s.decoder.held = nil // what was not answered comes again
	s.reservation.Release(0)
	close(s.answers.queue)
	writer.Wait()

	err = cmp.Or(s.answers.err, err)
	var farewell []byte
	switch {
	case errors.Is(err, errClosing):
		farewell = appendFrame(nil, s.number, commandAnswer, "")
	case s.running.Err() != nil:
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, transport.ErrSlow):
		s.env.Report.CountAndWarn("connections_stalled", "closed a RELP connection that stalled", "peer", s.peer.Source, "cause", err.Error())
	case errors.Is(err, errProtocol):
		s.env.Report.CountAndWarn("protocol_errors", "closed a RELP connection", "peer", s.peer.Source, "cause", err.Error())
	}
	if s.number > 0 && s.answers.err == nil {
		s.leave(appendFrame(farewell, 0, commandServerClose, ""))
	}
}

// read waits for bytes, and takes a turn with them.
func (s *session) read() error {
	granted := s.reserved > 0 && !s.reservation.MayGrow()
	if granted {
		if err := s.reservation.Grow(s.running, s.reserved+largeRead, nil); err != nil {
			return err
		}
	}
	var deadline time.Time
	if s.number == 0 || s.decoder.inFrame() {
		deadline = time.Now().Add(s.StallTimeout)
	}
	_ = s.conn.SetReadDeadline(deadline) // fails only as Read will
	if s.running.Err() != nil {          // that may have undone the interruption
		return s.running.Err()
	}
	n, readErr := s.conn.Read(s.small[:])
	if n == 0 {
		return readErr
	}

	t := <-s.turns
	s.builder, s.owed = t.builder, answers{}
	s.builder.SetSource(s.peer.Source)
	err := cmp.Or(s.decoder.push(s.small[:n], s.take), readErr)
	if err == nil && (granted || s.reservation.MayGrow()) {
		_ = s.conn.SetReadDeadline(time.Time{}) // the wait for a turn is not the sender's doing
		n, readErr = s.conn.ReadReady(t.buffer)
		err = cmp.Or(s.decoder.push(t.buffer[:n], s.take), readErr)
	}
	err = cmp.Or(s.submit(), err)
	s.account(granted)
	s.turns <- t

	// This can wait on the sender, so it comes after the turn.
	if s.owed.count > 0 {
		s.answers.queue <- s.owed
	}
	return err
}

// account tells the limiter what the unfinished message takes now.
func (s *session) account(granted bool) {
	held := cap(s.decoder.held)
	if held <= heldFreely {
		held = 0
	}
	if held < s.reserved {
		s.reservation.Release(held)
	} else if held > s.reserved || granted {
		s.reservation.Set(held)
	}
	s.reserved = held
}

func (s *session) take(f frame) error {
	if s.number == 0 {
		return s.open(f)
	}
	if f.number != numberAfter(s.number, 1) {
		return protocolError("a frame's number does not follow the one before")
	}
	s.number = f.number
	switch f.command {
	case commandSyslog:
		if s.owed.count == 0 {
			s.owed.first = f.number
		}
		s.owed.count++
		s.handle(s.builder, socket.Record{Data: f.data, Peer: &s.peer})
		if s.builder.Full() {
			return s.submit()
		}
		return nil
	case commandClose:
		return errClosing
	}
	return protocolError("an open session takes only the commands syslog and close")
}

func (s *session) open(f frame) error {
	if f.command != commandOpen || f.number == 0 {
		return protocolError("the first command is not open")
	}
	s.number = f.number
	// The specification says 1, but librelp offers 0 and refuses a higher answer.
	version := "0"
	if offered(f.data, "relp_version") == "1" {
		version = "1"
	}
	// Nothing else has been written, so this cannot wait on the sender.
	return s.conn.WriteWithin(appendFrame(nil, f.number, commandAnswer, statusOK+"\nrelp_version="+version+offers), s.StallTimeout)
}

// submit hands over the turn's events so far. Receipts come in order, and none
// succeeds after a failure, so the last one speaks for the whole turn.
func (s *session) submit() error {
	if s.builder.Empty() {
		return nil
	}
	stored := make(chan error, 1)
	s.owed.stored = stored
	err := s.intake.Submit(s.grace, s.builder.Take(), func(err error) { stored <- err })
	if err != nil {
		s.owed = answers{}
	}
	return err
}

// leave writes the last frames, and reads on while the sender is still writing.
// Closing on unread bytes would reset the connection, and the sender would then
// repeat messages whose answers it had not read.
func (s *session) leave(last []byte) {
	const quiet = 100 * time.Millisecond
	end := time.Now().Add(stopGrace)
	err := s.conn.WriteWithin(last, stopGrace)
	for err == nil && time.Now().Before(end) {
		_ = s.conn.SetReadDeadline(time.Now().Add(quiet))
		_, err = s.conn.Read(s.small[:])
	}
}
