package fluent

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// A connection waits with a small buffer, and borrows a large one while it is
// busy. A chunk is held whole, since its options come after its events.
const (
	smallBuffer = 4 << 10
	largeBuffer = 256 << 10
)

// A stream holds what a connection has sent and the session has not yet taken.
type stream struct {
	small, buffer []byte
	start, end    int
}

func (s *stream) unread() []byte { return s.buffer[s.start:s.end] }

func tooLarge(limit int) error {
	return refusal("a chunk of more than %s; lower the sender's chunk size or raise `max_chunk_size`", option.Size(limit))
}

// grown returns the next size of a buffer that needs to hold at most limit bytes.
func grown(size, limit int) int { return max(largeBuffer, min(2*size, limit)) }

// next returns a whole message, which is good until the next call.
func (s *session) next() ([]byte, error) {
	for scan := (scanner{values: 1}); ; {
		unread := s.unread()
		size, valid := scan.scan(unread)
		switch {
		case !valid || len(unread) > 0 && headerOf(unread).kind != kindArray && headerOf(unread).kind != kindNil:
			return nil, notForward()
		case s.expectsPing && size > smallBuffer:
			return nil, noPing()
		case size > uint64(s.MaxChunkSize):
			return nil, tooLarge(int(s.MaxChunkSize))
		case size <= uint64(len(unread)):
			s.start += int(size)
			return unread[:size], nil
		}
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
}

// fill reads more. Before it waits it submits the events so far, and gives back
// the memory that it can.
func (s *session) fill() error {
	if s.grace.Err() != nil {
		return s.grace.Err()
	}
	s.makeRoom()
	n, err := s.conn.ReadReady(s.buffer[s.end:])
	if n == 0 && err == nil {
		if err := s.flush(); err != nil {
			return err
		}
		if len(s.unread()) < smallBuffer {
			s.moveTo(s.small)
			s.reservation.Release(0)
			s.reserved = 0
		}
		n, err = s.await()
	}
	s.end += n
	switch {
	case n > 0: // an error comes again
		return nil
	case errors.Is(err, io.EOF) && len(s.unread()) > 0:
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *session) makeRoom() {
	size, unread := len(s.buffer), len(s.unread())
	switch {
	case unread == size, size == smallBuffer && s.end == size:
		size = grown(size, int(s.MaxChunkSize))
	case s.start == 0:
		return
	case size > largeBuffer && unread < largeBuffer:
		size = largeBuffer
	}
	if size > len(s.buffer) {
		s.reserve(size)
	}
	switch size {
	case len(s.buffer):
		s.moveTo(s.buffer)
	case largeBuffer:
		s.moveTo(s.buffers.Get().(*[largeBuffer]byte)[:])
	default:
		s.moveTo(make([]byte, size))
	}
	if s.tookChunk {
		s.settle()
	}
}

// moveTo puts the unread bytes at the start of a buffer, which may be the present one.
func (s *session) moveTo(buffer []byte) {
	old := s.buffer
	s.buffer, s.start, s.end = buffer, 0, copy(buffer, s.unread())
	if len(old) == largeBuffer && len(buffer) != largeBuffer {
		s.buffers.Put((*[largeBuffer]byte)(old))
	}
}

// reserve waits until the connection may hold size bytes, and a batch. The wait
// ends even at a stop, since every holder then finishes or is cut off.
func (s *session) reserve(size int) {
	size += event.FullSize
	if size > s.reserved {
		_ = s.reservation.Grow(context.WithoutCancel(s.running), size, func() { _ = s.flush() }) // s.refused keeps a failure
		s.reserved = size
	}
}

// settle gives back what finished chunks held, and lets another connection go past the limit.
func (s *session) settle() {
	s.reserved, s.tookChunk = min(s.reserved, len(s.buffer)+event.FullSize), false
	s.reservation.Release(s.reserved)
}

// await waits for bytes. An idle sender may take as long as it likes, until a stop.
func (s *session) await() (int, error) {
	var deadline time.Time
	if len(s.unread()) > 0 || s.expectsPing {
		deadline = time.Now().Add(s.StallTimeout)
	}
	_ = s.conn.SetReadDeadline(deadline) // fails only as Read will
	defer context.AfterFunc(s.running, func() { _ = s.conn.SetReadDeadline(time.Now().Add(stopQuiet)) })()
	n, err := s.conn.Read(s.buffer[s.end:])
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = s.conn.SetReadDeadline(time.Time{})
	}
	return n, err
}
