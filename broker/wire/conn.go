package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/transport"
)

// The commands of ZMTP itself.
const (
	Ping = "PING"
	Pong = "PONG"
)

const (
	maxCommandSize = 4 << 10
	pingTTLSize    = 2
	maxPingContext = 16
	// growthStep is the most memory that a header gets on its word alone.
	growthStep = 128 << 10
	// frameCost is the memory that a frame takes besides its bytes.
	frameCost = 32
)

// A Conn is one ZMTP connection. One goroutine may receive; any may send.
type Conn struct {
	// PeerType is the peer's socket type.
	PeerType Type
	// Skidway says that the peer is not a stock ZeroMQ library.
	Skidway bool

	socket             *transport.Conn
	kind               Type
	maxSize, maxFrames int
	// alive ends when the connection is closed, or has had its time to finish.
	alive       context.Context
	end         context.CancelFunc
	reservation *transport.Reservation // nil if its messages are not counted

	unsealer *unsealer // nil without CURVE
	sink     io.Writer // the socket, or with CURVE a sealer

	in     *bufio.Reader
	body   []byte
	ends   []int
	frames [][]byte

	timing  sync.Mutex
	silence time.Duration // how long one read may wait, unless 0
	cutoff  time.Time     // when reading ends, unless zero

	writing  sync.Mutex
	out      *bufio.Writer // borrowed while it holds something
	writeErr error
	scratch  [longHeader]byte

	posting  sync.Mutex
	posted   []byte
	flushing bool
}

// A Message is some frames, or a command with its body as the only frame.
type Message struct {
	Command string
	Frames  [][]byte
}

// Peer returns the peer's address.
func (c *Conn) Peer() string { return c.socket.RemoteAddr().String() }

// Close ends the connection at once, and with it any call that is waiting.
func (c *Conn) Close() {
	c.end()
	c.socket.Abort()
}

// Receive waits for a message or a command, whose bytes last until the next
// call. It answers a PING itself. An error closes the connection.
func (c *Conn) Receive() (Message, error) {
	for {
		m, err := c.receive()
		if err != nil {
			c.Close()
		}
		if err != nil || m.Command != Ping {
			return m, err
		}
	}
}

func (c *Conn) receive() (Message, error) {
	if c.held() > 2*growthStep || c.held() > c.in.Size() && (c.in.Buffered() == 0 || c.reservation != nil && !c.reservation.MayGrow()) {
		c.body, c.ends, c.frames = nil, nil, nil // an idle connection holds little
	}
	if c.reservation != nil {
		c.reservation.Release(beyond(c.held(), c.in.Size()))
	}
	c.body, c.ends, c.frames = c.body[:0], c.ends[:0], c.frames[:0]
	for more := true; more; {
		h, err := c.readCheckedHeader(len(c.body), len(c.ends))
		if err == nil {
			err = c.reserveMemory(beyond(len(c.body)+int(h.size)+frameCost*len(c.ends), c.in.Size()))
		}
		if err == nil {
			c.body, err = c.readBody(c.body, int(h.size))
		}
		if err != nil {
			return Message{}, err
		}
		start := len(c.body) - int(h.size)
		if !h.command() {
			c.ends, more = append(c.ends, len(c.body)), h.more()
			continue
		}
		name, body, err := c.command(c.body[start:])
		if err != nil || len(c.ends) == 0 {
			c.frames = append(c.frames, body)
			return Message{name, c.frames}, err
		}
		c.body = c.body[:start] // libzmq sends heartbeats even between a message's frames
	}
	start := 0
	for _, end := range c.ends {
		c.frames, start = append(c.frames, c.body[start:end:end]), end
	}
	return Message{Frames: c.frames}, nil
}

func (c *Conn) held() int { return cap(c.body) + frameCost*cap(c.ends) }

func (c *Conn) readHeader() (header, error) {
	data, err := c.in.Peek(1)
	if err == nil {
		data, err = c.in.Peek(headerSize(data[0]))
	}
	if err != nil {
		return header{}, err
	}
	h := parseHeader(data)
	_, err = c.in.Discard(len(data))
	return h, err
}

func (c *Conn) readCheckedHeader(size, frames int) (header, error) {
	h, err := c.readHeader()
	if err != nil {
		return h, err
	}
	return h, c.check(h, size, frames)
}

// check judges a frame, given the size and the frames of its message so far.
func (c *Conn) check(h header, size, frames int) error {
	switch {
	case h.flags > flagMore|flagLong|flagCommand, h.command() && h.more():
		return errors.New("the peer sent something that is not a ZeroMQ frame")
	case h.command() && h.size > maxCommandSize:
		return fmt.Errorf("a command claims %d bytes; the limit is %d", h.size, maxCommandSize)
	case !h.command() && h.size > uint64(max(c.maxSize-size, 0)):
		return fmt.Errorf("a frame claims %d bytes; the limit for a message is %d", h.size, c.maxSize)
	case !h.command() && frames >= c.maxFrames:
		return fmt.Errorf("a message has more than %d frames", c.maxFrames)
	}
	return nil
}

// readBody appends size bytes to dst, which grows only as they arrive.
func (c *Conn) readBody(dst []byte, size int) ([]byte, error) {
	for size > 0 {
		step := min(size, max(growthStep, len(dst), cap(dst)-len(dst)))
		dst = slices.Grow(dst, step)[:len(dst)+step]
		if _, err := io.ReadFull(c.in, dst[len(dst)-step:]); err != nil {
			return nil, err
		}
		size -= step
	}
	return dst, nil
}

// command takes a command's frame apart, and answers it if it is a PING.
func (c *Conn) command(frame []byte) (name string, body []byte, err error) {
	if len(frame) == 0 || frame[0] == 0 || int(frame[0]) >= len(frame) {
		return "", nil, errors.New("the peer sent a command without a name")
	}
	end := 1 + int(frame[0])
	name, body = string(frame[1:end]), frame[end:]
	if name == Ping {
		c.Post(Pong, body[min(len(body), pingTTLSize):min(len(body), pingTTLSize+maxPingContext)])
	}
	return name, body, nil
}

// heartbeat sends a PING at every interval, for as long as the connection lives.
func (c *Conn) heartbeat(interval time.Duration) {
	time.AfterFunc(interval, func() {
		if c.alive.Err() == nil {
			c.Post(Ping, make([]byte, pingTTLSize))
			c.heartbeat(interval)
		}
	})
}

// limitSilence bounds each wait within a read. No other time counts as silence.
func (c *Conn) limitSilence(d time.Duration) {
	c.timing.Lock()
	c.silence = d
	c.timing.Unlock()
	c.setReadDeadline()
}

// setReadDeadline returns the silence that it allows, or 0 after a cutoff.
func (c *Conn) setReadDeadline() (silence time.Duration) {
	c.timing.Lock()
	defer c.timing.Unlock()
	deadline := c.cutoff
	if deadline.IsZero() && c.silence > 0 {
		silence, deadline = c.silence, time.Now().Add(c.silence)
	}
	_ = c.socket.SetReadDeadline(deadline) // the read reports a closed socket
	return silence
}

// A timedReader reads a Conn's socket within its time limits.
type timedReader struct{ c *Conn }

func (r timedReader) Read(p []byte) (int, error) {
	r.c.setReadDeadline()
	n, err := r.c.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if silence := r.c.setReadDeadline(); silence > 0 {
			return n, fmt.Errorf("the peer was silent for %s", silence)
		}
		return n, net.ErrClosed
	}
	return n, err
}
