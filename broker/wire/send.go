package wire

import (
	"bufio"
	"sync"
	"time"

	"github.com/skidway/skidway/internal/async"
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
		c.out.Reset(c.sink)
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
	_ = c.socket.EndWrites()
}

// maxSpare is the largest buffer that a SendQueue keeps for reuse.
const maxSpare = 1 << 20

// A SendQueue takes a connection's requests or replies without ever waiting
// for the peer. What gathers during one write goes out in the next.
type SendQueue struct {
	conn *Conn
	wake async.Signal

	mu      sync.Mutex
	pending Messages
	count   int
	frames  [][]byte
}

// NewSendQueue returns a queue for c, which sends nothing until Run.
func NewSendQueue(c *Conn) *SendQueue { return &SendQueue{conn: c, wake: async.NewSignal()} }

// Put copies one message into the queue, and returns the bytes that it takes.
func (q *SendQueue) Put(envelope, body [][]byte) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames = append(append(q.frames[:0], envelope...), body...)
	before := len(q.pending)
	q.pending = q.pending.Append(q.frames...)
	clear(q.frames)
	q.count++
	q.wake.Raise()
	return len(q.pending) - before
}

// Run writes until done is closed, and tells sent how much each write took.
// A failed write is for Receive to report.
func (q *SendQueue) Run(done <-chan struct{}, sent func(messages, bytes int)) {
	var taken Messages
	for {
		select {
		case <-done:
			return
		case <-q.wake:
		}
		q.mu.Lock()
		count := q.count
		taken, q.pending, q.count = q.pending, taken[:0], 0
		q.mu.Unlock()
		if q.conn.sendRaw(taken) != nil || q.conn.Flush() != nil {
			q.conn.Close()
		}
		sent(count, len(taken))
		if cap(taken) > maxSpare {
			taken = nil
		}
	}
}
