package lumberjack

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/klauspost/compress/zlib"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

const (
	// mostWindows is how many windows may await acknowledgement.
	mostWindows = 8
	// lastAcksWait is how long a connection that cannot be written to is still
	// read, for what the receiver acknowledged before it left.
	lastAcksWait = time.Second
)

// A conn is an output's connection to one receiver.
type conn struct {
	*sender
	socket      *transport.Conn
	compression string

	writing sync.Mutex
	frames  []byte
	wire    bytes.Buffer
	zlib    *zlib.Writer

	places chan struct{}
	// broken is closed, with err set, once acknowledgements have ended.
	broken chan struct{}
	prober sync.WaitGroup

	mu      sync.Mutex
	err     error
	windows []window
	// probed says that a probe is unanswered. Some receivers never answer one,
	// so that counts only against those that have.
	probed, answersProbes bool
}

// A window is a delivery that was sent and not yet wholly acknowledged.
type window struct {
	delivery    component.Delivery
	size, acked int
}

func newConn(s *sender, socket *transport.Conn, compression string) *conn {
	c := &conn{sender: s, socket: socket, compression: compression, places: make(chan struct{}, mostWindows), broken: make(chan struct{})}
	if compression != compressNone {
		c.zlib, _ = zlib.NewWriterLevel(&c.wire, zlib.BestSpeed) // fails only on a bad level
	}
	go c.readAcks()
	if s.version == version2 {
		c.prober.Go(c.probe)
	}
	return c
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	select {
	case c.places <- struct{}{}:
	case <-c.broken:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, c.socket.Abort)()
	c.writing.Lock()
	defer c.writing.Unlock()
	size := d.Len()
	c.frames = c.appendEvents(c.frames[:0], d)
	if err := c.expect(window{delivery: d, size: size}); err != nil {
		return err
	}
	if c.write(size, c.frames) != nil {
		defer time.AfterFunc(lastAcksWait, c.socket.Abort).Stop()
		<-c.broken
	}
	return nil // readAcks ends d either way
}

// write sends a window of size events.
func (c *conn) write(size int, frames []byte) error {
	header := appendHeader(make([]byte, 0, 2*headerSize), c.version, frameWindow, size)
	c.wire.Reset() // a bytes.Buffer takes every write
	switch {
	case c.compression == compressSocket:
		_, _ = c.zlib.Write(header)
		_, _ = c.zlib.Write(frames)
		_ = c.zlib.Flush()
	case c.compression == compressFrames && size > 0:
		c.wire.Write(appendHeader(header, c.version, frameCompressed, 0))
		c.zlib.Reset(&c.wire)
		_, _ = c.zlib.Write(frames)
		_ = c.zlib.Close()
		fillSize(c.wire.Bytes(), 2*headerSize)
	default:
		c.wire.Write(header)
		c.wire.Write(frames)
	}
	_, err := c.socket.Write(c.wire.Bytes())
	return err
}

func (c *conn) expect(w window) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	c.windows = append(c.windows, w)
	if len(c.windows) == 1 {
		c.watchSilence()
	}
	return nil
}

// watchSilence starts the wait for the receiver's next word, if it owes one.
// Version 1 has no keep-alives, so there silence means nothing.
func (c *conn) watchSilence() {
	var deadline time.Time
	if c.version == version2 && (len(c.windows) > 0 || c.probed && c.answersProbes) {
		deadline = time.Now().Add(c.KeepAliveTimeout)
	}
	_ = c.socket.SetReadDeadline(deadline) // fails only as Read will
}

// probe sends empty windows while there is nothing else to send.
func (c *conn) probe() {
	for tick := time.Tick(c.KeepAliveInterval); ; {
		select {
		case <-c.broken:
			return
		case <-tick:
		}
		c.writing.Lock()
		c.mu.Lock()
		idle := len(c.windows) == 0
		if idle && !c.probed {
			c.probed = true
			c.watchSilence()
		}
		c.mu.Unlock()
		if idle {
			_ = c.write(0, nil) // readAcks meets the same failure
		}
		c.writing.Unlock()
	}
}

func (c *conn) readAcks() {
	var err error
	for frame := make([]byte, headerSize); err == nil; {
		_, err = io.ReadFull(c.socket, frame)
		if err == nil {
			err = c.acknowledge(frame)
		}
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = component.Failure{Err: fmt.Errorf("no acknowledgement or keep-alive for %s", c.KeepAliveTimeout), Kind: component.TimedOut}
	case errors.Is(err, io.EOF):
		err = errors.New("the receiver closed the connection")
	}
	c.socket.Abort()
	c.mu.Lock()
	unanswered := c.windows
	c.err, c.windows = err, nil
	c.mu.Unlock()
	for _, w := range unanswered {
		w.delivery.Done(err)
	}
	close(c.broken)
}

func (c *conn) acknowledge(frame []byte) error {
	// Logstash sends v2 keep-alives even to a v1 sender.
	if frame[0] != version1 && frame[0] != version2 || frame[1] != frameAck {
		return errors.New("the answer is not Lumberjack; check the port, and whether it wants tls://")
	}
	sequence := int(binary.BigEndian.Uint32(frame[2:]))
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.watchSilence()
	c.answersProbes = c.answersProbes || c.probed && len(c.windows) == 0
	c.probed = false
	if sequence == 0 {
		return nil
	}
	if len(c.windows) == 0 || sequence > c.windows[0].size {
		return errors.New("the receiver acknowledged more than was sent")
	}
	switch w := &c.windows[0]; {
	case sequence == w.size:
		w.delivery.Done(nil)
		c.windows = c.windows[1:]
		<-c.places
	case sequence > w.acked:
		w.delivery.Accept(w.acked, sequence)
		w.acked = sequence
	}
	return nil
}

func (c *conn) Close() error {
	c.socket.Abort()
	<-c.broken
	c.prober.Wait()
	return nil
}
