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

	"github.com/skidway/skidway/internal/transport"
)

// A connection is one peer of a server.
type connection struct {
	*server
	conn   *transport.Conn
	secure bool
	source *Source
	small  [smallRead]byte

	counted     int // this connection's part of server.held
	isFinishing bool
	// patience is how much longer the half-sent record may keep us waiting.
	patience time.Duration
	draining bool
	received int64
}

func (c *connection) run() {
	if tcp, ok := c.conn.Plain().(*net.TCPConn); ok {
		if c.ReceiveBuffer > 0 {
			_ = tcp.SetReadBuffer(int(c.ReceiveBuffer)) // the kernel has the last word
		}
		// If this process is killed the peer sees a reset, and can repeat its tail.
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
	if c.isFinishing || c.source.splitter.Pending() > 0 {
		wait = max(min(cmp.Or(wait, c.patience), c.patience), time.Millisecond)
	}
	err := c.read(wait)
	quiet := errors.Is(err, os.ErrDeadlineExceeded)
	if c.ctx.Err() == nil && (quiet || c.isFinishing && c.patience <= 0) {
		c.inSlot(func(sink *Sink) {
			if c.patience <= 0 {
				c.source.EndRecord(sink, true)
			}
			c.source.EndJoin(sink)
		})
	}
	if quiet {
		return nil
	}
	return err
}

// read takes in what arrives within wait, which is 0 for no limit.
func (c *connection) read(wait time.Duration) error {
	var start time.Time
	if wait > 0 {
		start = time.Now()
		_ = c.conn.SetReadDeadline(start.Add(wait)) // if it is closed, Read says so
		if !c.draining && c.ctx.Err() != nil {
			return nil // that may have undone the interruption
		}
	}
	n, err := c.conn.Read(c.small[:])
	if wait > 0 {
		c.patience -= time.Since(start)
		_ = c.conn.SetReadDeadline(time.Time{})
	}
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		// A deadline can pass before a busy process has looked at the socket.
		if n, err = c.conn.ReadReady(c.small[:]); n == 0 && err == nil {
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
		for i := 0; i < readsPerTurn && n > 0 && err == nil && (c.isFinishing || c.held.Load() < heldTotal); i++ {
			n, err = c.conn.ReadReady(large[:])
			c.push(sink, large[:n])
		}
	})
	return err
}

func (c *connection) push(sink *Sink, chunk []byte) {
	c.source.Push(sink, chunk)
	if c.received += int64(len(chunk)); len(chunk) > 0 && !c.isFinishing {
		c.patience = c.PartialTimeout
	}
	c.account()
}

// inSlot submits before it gives up the slot, which keeps a connection in order.
func (c *connection) inSlot(work func(*Sink)) {
	sink := <-c.slots
	work(sink)
	sink.Submit()
	c.account()
	c.slots <- sink
}

func (c *connection) account() {
	held := c.source.held()
	if c.isFinishing && held < c.counted {
		c.isFinishing, c.patience = false, c.PartialTimeout
		<-c.finishing
	}
	if held != c.counted {
		c.held.Add(int64(held - c.counted))
		c.counted = held
	}
}

// waitForRoom bounds the memory in half-sent records without cutting any. The
// connection whose turn it is gets partial_timeout in all, however it trickles.
func (c *connection) waitForRoom() {
	if c.isFinishing || c.counted <= heldFreely || c.held.Load() < heldTotal {
		return
	}
	c.env.Report.Warn("half-sent records fill their 32 MiB, so long ones are read one at a time")
	c.finishing <- struct{}{}
	c.isFinishing = true
}

var errStillSending = errors.New("the peer was still sending")

// drain reads what the peer sent before the stop. Closing our half first tells
// a peer that watches for it to send no more.
func (c *connection) drain() error {
	if half, ok := c.conn.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // a failure shows in the next read
	}
	_ = c.conn.Plain().(interface{ CloseWrite() error }).CloseWrite()
	c.draining = true
	start, limit := time.Now(), int64(-1)
	for limit < 0 || c.received <= limit {
		c.waitForRoom()
		if err := c.read(stopQuiet); err != nil {
			return err
		}
		if limit < 0 && time.Since(start) > stopPatience {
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
