package wire

import (
	"bufio"
	"sync"
	"time"
)

// maxPosted is how much may wait for a peer that reads no commands.
const maxPosted = 1 << 20

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// Send buffers one message until Flush. It blocks while the peer does not read.
func (c *Conn) Send(frames ...[]byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	for i, frame := range frames {
		c.write(appendHeader(c.scratch[:0], moreFlag(i, frames), len(frame)))
		c.write(frame)
	}
	return c.writeErr
}

// Command is Send for a command.
func (c *Conn) Command(name string, body []byte) error {
	return c.sendRaw(appendCommand(nil, name, body))
}

func (c *Conn) sendRaw(frames []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.write(frames)
	return c.writeErr
}

func (c *Conn) write(data []byte) {
	if c.writeErr != nil {
		return
	}
	if c.out == nil {
		c.out = writers.Get().(*bufio.Writer)
		c.out.Reset(c.socket)
	}
	_, c.writeErr = c.out.Write(data)
}

// Flush sends what is buffered.
func (c *Conn) Flush() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.flush()
}

func (c *Conn) flush() error {
	if c.out != nil {
		c.writeErr = c.out.Flush()
		c.out.Reset(nil)
		writers.Put(c.out)
		c.out = nil
	}
	return c.writeErr
}

// Post has a command sent and flushed soon, and never blocks. Posts keep their
// order among themselves. Receive reports a failure.
func (c *Conn) Post(name string, body []byte) {
	c.post(func(dst []byte) []byte { return appendCommand(dst, name, body) })
}

func (c *Conn) post(add func([]byte) []byte) {
	c.posting.Lock()
	defer c.posting.Unlock()
	if len(c.posted) > maxPosted {
		c.socket.Abort()
		return
	}
	c.posted = add(c.posted)
	if !c.flushing {
		c.flushing = true
		go c.flushPosted()
	}
}

func (c *Conn) flushPosted() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.posting.Lock()
	posted := c.posted
	c.posted, c.flushing = nil, false
	c.posting.Unlock()
	c.write(posted)
	_ = c.flush()
}

// Finish sends what is buffered or posted and then the end of the stream, so
// that the peer reads it all before it closes. Receive fails when it does, or
// after linger.
func (c *Conn) Finish(linger time.Duration) {
	c.timing.Lock()
	c.cutoff = time.Now().Add(linger)
	_ = c.socket.SetDeadline(c.cutoff) // errors here mean that it is over already
	c.timing.Unlock()
	time.AfterFunc(2*linger, c.end)
	c.flushPosted()
	if half, ok := c.socket.Plain().(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
