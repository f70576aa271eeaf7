package socket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

// A connection is one peer of a server.
type connection struct {
	*server
	conn   *transport.Conn
	secure bool
	source *Source
	small  [smallRead]byte

	reservation *transport.Reservation
	// counted is what the unfinished record takes, if more than heldFreely.
	counted int
	// granted says that the reservation has room for one large read.
	granted bool
	// silence is how long the peer has kept us waiting since its last byte.
	silence  time.Duration
	draining bool
	received int64
}

func (c *connection) run() {
	if tcp, ok := c.conn.Plain().(*net.TCPConn); ok {
		if c.ReceiveBuffer > 0 {
			_ = tcp.SetReadBuffer(int(c.ReceiveBuffer)) // the kernel has the last word
		}
		// If this process is killed the peer sees a reset, and can repeat its last writes.
		_ = tcp.SetLinger(0)
		defer func() { _ = tcp.SetLinger(-1) }()
	}
	interrupted := make(chan struct{})
	defer context.AfterFunc(c.ctx, func() {
		_ = c.conn.SetReadDeadline(past)
		close(interrupted)
	})()

	var err error
	for err == nil && c.ctx.Err() == nil {
		err = c.step()
	}
	if err == nil {
		<-interrupted
		err = c.drain()
	}
	clean := errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded)
	c.inSlot(func(sink *Sink) { c.source.End(sink, !clean) })
}

// step waits for bytes, or for an unfinished record's time to run out.
func (c *connection) step() error {
	c.waitForRoom()
	wait := c.source.Joining()
	if c.source.splitter.Pending() > 0 {
		wait = min(cmp.Or(wait, c.PartialTimeout), c.PartialTimeout-c.silence)
		wait = max(wait, time.Millisecond)
	}
	err := c.read(wait)
	slow := errors.Is(err, transport.ErrSlow)
	if !slow && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	if slow {
		c.env.Report.Warn("cut a half-sent record short", "peer", c.source.Source, "cause", err.Error())
	}
	c.silence += wait
	if c.ctx.Err() == nil {
		c.inSlot(func(sink *Sink) {
			if slow || c.silence >= c.PartialTimeout {
				c.source.EndRecord(sink, true)
			}
			c.source.EndJoin(sink)
		})
	}
	return nil
}

// read takes in what arrives within wait, which is 0 for no limit.
func (c *connection) read(wait time.Duration) error {
	if wait > 0 {
		_ = c.conn.SetReadDeadline(time.Now().Add(wait)) // if it is closed, Read says so
		if !c.draining && c.ctx.Err() != nil {
			return nil // that may have undone the interruption
		}
	}
	n, err := c.conn.Read(c.small[:])
	if wait > 0 {
		_ = c.conn.SetReadDeadline(time.Time{})
	}
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		// A deadline can pass before a busy process has looked at the socket.
		n, err = c.conn.ReadReady(c.small[:])
		if n == 0 && err == nil {
			return os.ErrDeadlineExceeded
		}
	}
	if n > 0 {
		return c.turn(n, err)
	}
	return err
}

// turn takes in the n bytes just read, with their error, and what more is ready.
func (c *connection) turn(n int, err error) error {
	c.inSlot(func(sink *Sink) {
		c.push(sink, c.small[:n])
		if n < smallRead && !c.secure { // TLS reads stop at the end of its own records
			return
		}
		large := largeBuffers.Get().(*[largeRead]byte)
		defer largeBuffers.Put(large)
		for i := 0; i < readsPerTurn && n > 0 && err == nil && (i == 0 && c.granted || c.reservation.MayGrow()); i++ {
			n, err = c.conn.ReadReady(large[:])
			c.push(sink, large[:n])
		}
	})
	return err
}

func (c *connection) push(sink *Sink, chunk []byte) {
	c.source.Push(sink, chunk)
	c.received, c.silence = c.received+int64(len(chunk)), 0
	c.account()
}

// inSlot submits before it gives up the slot, which keeps a connection in order.
func (c *connection) inSlot(work func(*Sink)) {
	sink := <-c.slots
	work(sink)
	sink.Submit()
	c.account()
	if c.granted {
		c.reservation.Set(c.counted)
	}
	c.slots <- sink
}

func (c *connection) account() {
	held := c.source.held()
	if held <= heldFreely {
		held = 0
	}
	if held < c.counted {
		c.reservation.Release(held)
	} else if held > c.counted {
		c.reservation.Set(held)
	}
	c.counted = held
}

// waitForRoom bounds the memory in half-sent records.
func (c *connection) waitForRoom() {
	c.granted = c.counted > 0 && !c.reservation.MayGrow()
	if c.granted {
		_ = c.reservation.Grow(context.Background(), c.counted+largeRead, func() { // it never ends
			c.env.Report.Warn("half-sent records fill their 32 MiB, so long ones wait their turn")
		})
	}
}

// lateBytes is how much an input reads of what arrives after it was told to
// stop, if a journal is full. It covers what a few held-back peers have in their
// own kernels, but keeps one that never pauses from using up the reserve.
const lateBytes = 16 << 20

// allowsLate counts size more of those bytes, and reports whether reading may go on.
func (s *server) allowsLate(size int64) bool {
	total := s.late.Add(size)
	pressured, ok := s.intake.(component.Pressured)
	return total < lateBytes || !ok || !pressured.HeldBack()
}

var errStillSending = errors.New("the peer was still sending")

// drain reads what the peer sent before the stop. Closing our half first tells
// a peer that watches for it to send no more.
func (c *connection) drain() error {
	if half, ok := c.conn.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // a failure shows in the next read
	}
	_ = c.conn.EndWrites()
	c.draining = true
	start, limit := time.Now(), int64(-1)
	arrived := c.received + c.unread()
	for limit < 0 || c.received <= limit {
		c.waitForRoom()
		before := max(c.received, arrived)
		if err := c.read(stopQuiet); err != nil {
			return err
		}
		if c.received > before && !c.allowsLate(c.received-before) {
			break
		}
		if limit < 0 && time.Since(start) > stopReadTime {
			limit = c.received + c.unread()
		}
	}
	return errStillSending
}

// unread returns at least how much has arrived and is yet to be read.
func (c *connection) unread() (size int64) {
	_ = c.conn.Control(func(fd int) {
		n, _ := unix.IoctlGetInt(fd, unreadBytes)
		size = int64(n)
	})
	if c.secure {
		size += 64 << 10 // TLS reads ahead
	}
	return size
}
