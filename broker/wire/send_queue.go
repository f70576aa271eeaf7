package wire

import "sync"

// maxSpare is the largest buffer that a SendQueue keeps for reuse.
const maxSpare = 1 << 20

// A SendQueue takes a connection's requests or replies without ever waiting
// for the peer. What gathers during one write goes out in the next.
type SendQueue struct {
	conn *Conn
	wake chan struct{}

	mu      sync.Mutex
	pending Messages
	count   int
	frames  [][]byte
}

// NewSendQueue returns a queue for c, which sends nothing until Run.
func NewSendQueue(c *Conn) *SendQueue { return &SendQueue{conn: c, wake: make(chan struct{}, 1)} }

// Put copies one message into the queue, and returns the bytes that it takes.
func (q *SendQueue) Put(envelope, body [][]byte) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames = append(append(q.frames[:0], envelope...), body...)
	before := len(q.pending)
	q.pending = q.pending.Append(q.frames...)
	clear(q.frames)
	q.count++
	select {
	case q.wake <- struct{}{}:
	default:
	}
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
