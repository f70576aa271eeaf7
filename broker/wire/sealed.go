package wire

import (
	"errors"
	"io"

	"github.com/skidway/skidway/broker/curve"
)

// This file is the layer that CURVE puts under a Conn. Above it is the same stream
// of frames as without CURVE; below it, each frame is sealed in a MESSAGE.

// leastRead is the smallest read of sealed bytes that is worth a system call.
const leastRead = 1 << 10

var errNotSealed = errors.New("the peer sent a frame that cannot be a CURVE message")

// An unsealer reads the frames that a peer has sealed.
//
// No byte of a body comes out before its whole box has been authenticated. The
// header of a frame that is still arriving does, so that the limits, credit and
// memory above apply before its body is collected here.
type unsealer struct {
	session       *curve.Session
	source        io.Reader
	sealed, plain byteQueue
	announced     bool  // the header of the first frame in sealed has come out
	err           error // follows what is in plain, and lasts
}

func (u *unsealer) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		n, err = u.readFrom(u.source.Read, p)
	}
	return n, err
}

// readFrom calls read at most once, and may give no bytes and no error.
func (u *unsealer) readFrom(read func([]byte) (int, error), p []byte) (n int, err error) {
	n = u.take(p)
	if n == 0 && len(p) > 0 && u.err == nil {
		err = u.collect(read, p[:min(len(p), growthStep)])
		u.unseal()
		n = u.take(p)
	}
	switch {
	case len(u.plain.data) > 0:
		return n, nil // a socket gives its error again
	case u.err != nil:
		return n, u.err
	}
	return n, err
}

func (u *unsealer) take(p []byte) int {
	n := copy(p, u.plain.data)
	u.plain.drop(n)
	return n
}

// collect reads about as much as scratch holds. Between frames, where a connection
// may be idle for long, it waits with scratch and so with no buffer of its own.
func (u *unsealer) collect(read func([]byte) (int, error), scratch []byte) error {
	have := len(u.sealed.data)
	if have == 0 {
		n, err := read(scratch)
		u.sealed.add(scratch[:n])
		return err
	}
	step := max(len(scratch), leastRead)
	u.sealed.grow(step)
	n, err := read(u.sealed.data[have : have+step])
	u.sealed.data = u.sealed.data[:have+n]
	return err
}

// unseal moves all that it can from sealed to plain, which is empty.
func (u *unsealer) unseal() {
	rest := u.sealed.data
	for u.err == nil && len(rest) > 0 && len(rest) >= headerSize(rest[0]) {
		h, message := parseHeader(rest), rest[headerSize(rest[0]):]
		if h.flags&^(flagLong|flagCommand) != 0 || h.size > uint64(MaxMessageSize+curve.Overhead+1) {
			u.err = errNotSealed
		} else if len(message) < int(h.size) {
			u.err = u.announce(message, int(h.size))
			break
		} else {
			if len(u.plain.data) == 0 {
				u.plain.grow(len(rest)) // frames only get shorter
			}
			u.err, rest = u.open(message[:h.size]), message[h.size:]
		}
	}
	opened := len(rest) < len(u.sealed.data)
	u.sealed.data = rest
	if opened || len(rest) < cap(rest)/4 {
		u.sealed.resize(len(rest))
	}
}

// announce gives out the header of a MESSAGE of this size, if enough of it is there.
func (u *unsealer) announce(start []byte, size int) error {
	if u.announced || len(start) <= curve.Overhead {
		return nil
	}
	flags, err := u.session.PeekFlags(start)
	if err == nil {
		u.plain.grow(longHeader)
		u.plain.data, u.announced = appendHeader(u.plain.data, plainFlags(flags), size-curve.Overhead-1), true
	}
	return err
}

// open puts the flags where the header is to end, and so the body in its place.
func (u *unsealer) open(message []byte) error {
	start, size := len(u.plain.data), len(message)-curve.Overhead-1
	header := appendHeader(u.plain.data, 0, size)
	data, err := u.session.Open(header[:len(header)-1], message)
	if err != nil {
		return err
	}
	appendHeader(data[:start], plainFlags(data[len(header)-1]), size)
	if u.announced { // then it is the first in plain
		data, u.announced = data[len(header):], false
	}
	u.plain.data = data
	return nil
}

func plainFlags(sealed byte) byte { return sealed&curve.FlagMore | (sealed&curve.FlagCommand)<<1 }
func sealedFlags(plain byte) byte { return plain&flagMore | (plain&flagCommand)>>1 }

// A sealer writes a stream of frames, however it is cut, with each frame sealed.
type sealer struct {
	session *curve.Session
	sink    io.Writer
	header  []byte    // as much of the next one as has come
	plain   byteQueue // the flags and the body so far; empty between frames
	missing int       // from that body
}

func (s *sealer) Write(p []byte) (int, error) {
	var out byteQueue
	defer out.resize(0)
	for rest := p; len(rest) > 0; {
		if len(s.plain.data) == 0 {
			s.header, rest = append(s.header, rest[0]), rest[1:]
			if len(s.header) < headerSize(s.header[0]) {
				continue
			}
			h := parseHeader(s.header)
			s.header, s.missing = s.header[:0], int(h.size)
			s.plain.grow(1 + s.missing)
			s.plain.data = append(s.plain.data, sealedFlags(h.flags))
		}
		n := min(s.missing, len(rest))
		s.plain.data, s.missing, rest = append(s.plain.data, rest[:n]...), s.missing-n, rest[n:]
		if s.missing == 0 {
			size := curve.Overhead + len(s.plain.data)
			out.grow(longHeader + size)
			out.data = s.session.Seal(appendHeader(out.data, 0, size), s.plain.data)
			s.plain.drop(len(s.plain.data))
		}
		if len(out.data) >= growthStep {
			if err := s.flush(&out); err != nil {
				return 0, err
			}
		}
	}
	return len(p), s.flush(&out)
}

func (s *sealer) flush(out *byteQueue) (err error) {
	if len(out.data) > 0 {
		_, err = s.sink.Write(out.data)
		out.data = out.data[:0]
	}
	return err
}

// seal puts the layer in place, once the handshake is over.
func (c *Conn) seal(session *curve.Session) {
	c.unsealer = &unsealer{session: session, source: timedReader{c}}
	c.sink = &sealer{session: session, sink: c.socket}
	early, _ := c.in.Peek(c.in.Buffered()) // it cannot fail
	c.unsealer.sealed.add(early)
	c.unsealer.unseal()
	c.in.Reset(c.unsealer)
}

// readReady is the socket's ReadReady, above any CURVE.
func (c *Conn) readReady(p []byte) (total int, err error) {
	if c.unsealer == nil {
		return c.socket.ReadReady(p)
	}
	total = c.unsealer.take(p)
	n, err := c.unsealer.readFrom(c.socket.ReadReady, p[total:])
	return total + n, err
}
