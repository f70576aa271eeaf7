package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

func (s *Sender) dialStream(ctx context.Context, to *component.Destination) (*tracker, error) {
	dialed, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	_ = dialed.Control(func(fd int) { limitSilence(fd, s.env.KeepAliveTimeout) })
	// A delivery held past ack_timeout would be taken for a stuck one.
	hold := min(holdTime, cmp.Or(s.env.AckTimeout/4, holdTime))
	return s.newTracker(&stream{Conn: dialed, sender: s, to: to}, hold, 0), nil
}

// keptBuffer is the most memory that a connection keeps between deliveries.
const keptBuffer = 4 << 20

// A stream is a tracked socket over TCP, TLS or a Unix stream socket.
type stream struct {
	*transport.Conn
	sender *Sender
	to     *component.Destination
	buffer []byte
	// owedSince is when the peer was first seen to owe an answer.
	owedSince time.Time
}

func (s *stream) write(d component.Delivery) (_ int64, err error) {
	if s.sender.Stream == nil {
		_, err = s.Write(d.Lines())
	} else {
		s.buffer = s.sender.Stream(s.buffer[:0], s.to, d)
		_, err = s.Write(s.buffer)
	}
	if cap(s.buffer) > keptBuffer {
		s.buffer = nil
	}
	return s.Written(), err
}

func (s *stream) progress() (position int64, err error) {
	position = s.Written() // read first, so that a write in between errs low
	closed := s.Control(func(fd int) {
		var queued int
		queued, err = unacknowledged(fd)
		position -= int64(queued)
		// Unlike a read or SO_ERROR, this sees a reset that another call has seen.
		if _, gone := unix.Getpeername(fd); errors.Is(gone, unix.ENOTCONN) || errors.Is(gone, unix.EINVAL) {
			err = syscall.ECONNRESET
		} else if s.isSilent(fd) {
			err = fmt.Errorf("the peer has not answered for %s", s.sender.env.KeepAliveTimeout)
		}
	})
	return position, cmp.Or(closed, err)
}

// isSilent covers a connection with bytes outstanding, which TCP's keep-alive
// does not. The last answer of a quiet peer is old, so it gets time for the next.
func (s *stream) isSilent(fd int) bool {
	silent, timeout := silence(fd), s.sender.env.KeepAliveTimeout
	if silent == 0 {
		s.owedSince = time.Time{}
	} else if s.owedSince.IsZero() {
		s.owedSince = time.Now()
	}
	return silent > timeout && timeout > 0 && time.Since(s.owedSince) > timeout/2
}

// isStale sees a close that the tracker's reader has not yet woken for.
func (s *stream) isStale(context.Context) (closed bool) {
	_ = s.Control(func(fd int) {
		var b [1]byte
		n, _, err := unix.Recvfrom(fd, b[:], unix.MSG_PEEK)
		closed = n == 0 && err == nil
	})
	return closed
}

// end says TLS's goodbye only if that cannot block.
func (s *stream) end() {
	if position, err := s.progress(); err == nil && position == s.Written() {
		s.Close()
	} else {
		s.Abort()
	}
}
