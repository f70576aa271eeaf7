package wire

import (
	"cmp"
	"io"
	"net"
	"time"

	"github.com/skidway/skidway/event"
)

const (
	// gatherSize is how much of a stock peer's stream is read at once.
	gatherSize = 128 << 10
	// gatherSlack is left free for the end of the last message.
	gatherSlack = 4 << 10
	// maxStockSize bounds a stock peer's message, which must fit in a record.
	maxStockSize = event.MaxSize / 2
	// stallTimeout is how long a stock peer may fall silent within a message.
	stallTimeout = 25 * time.Second
)

// serveStock sends a stock peer nothing but PONGs: a program that exits with
// unread bytes resets its connection, and that discards its last messages.
func (r *Receiver) serveStock(c *Conn) error {
	c.maxSize = min(c.maxSize, maxStockSize)
	source := "tcp://" + c.Peer()
	if c.socket.RemoteAddr().Network() == "unix" {
		source = "unix://" + c.socket.LocalAddr().String()
	}
	nextID := event.NewID()
	c.reservation = r.limiter.ReserveFor(c.socket)
	for {
		c.limitSilence(0)
		if _, err := c.in.Peek(1); err != nil {
			return err
		}
		g := stockReader{conn: c, Receiver: r}
		g.reserve(gatherSize)
		c.limitSilence(stallTimeout)
		err := g.read()
		held := g.finish()
		p := &Transfer{
			Messages: g.data, Events: g.events, Answer: func(error) { r.creditPool.release(held) },
			Source: source, Arrived: time.Now(), FirstID: nextID,
			topical: c.topical(), buffer: g.pooled,
		}
		nextID = nextID.Plus(uint64(g.frames))
		if g.whole > 0 {
			r.take(p)
		} else {
			p.Done(nil)
		}
		if err != nil {
			return err
		}
	}
}

// A stockReader reads what a stock peer has sent into one buffer, as it is.
type stockReader struct {
	*Receiver
	conn     *Conn
	reserved int // of the pool; 0 once it has had to wait for the peer, in the Limiter
	byteQueue

	whole          int // how much of data is whole messages
	frames, events int
}

func (g *stockReader) reserve(size int) {
	g.reserved = size + recordOverhead
	g.conn.waitWithoutCutoff(func() { g.creditPool.reserve(g.reserved) })
}

// read takes all that has arrived, and waits only for the end of the last
// message. What was whole before an error is still good.
func (g *stockReader) read() (readErr error) {
	c := g.conn
	g.pooled = newBuffer(gatherSize)
	g.data = (*g.pooled)[:gatherSize-gatherSlack]
	buffered, _ := c.in.Read(g.data[:min(c.in.Buffered(), len(g.data))])
	var ready int
	if !g.limiter.Full() { // or there is nowhere to keep much, should the peer stall
		ready, readErr = c.readReady(g.data[buffered:])
	}
	g.data = g.data[:buffered+ready]
	return cmp.Or(g.scan(), readErr)
}

// finish keeps the whole messages, and returns how much of the pool they hold.
func (g *stockReader) finish() int {
	g.data = g.data[:g.whole]
	if g.whole < cap(g.data)/2 {
		g.resize(g.whole)
	}
	if g.reserved == 0 {
		g.reserve(cap(g.data))
		g.conn.reservation.Release(0)
	}
	held := min(g.reserved, cap(g.data)+recordOverhead)
	g.creditPool.release(g.reserved - held)
	return held
}

// scan checks the frames, and obeys the commands and cuts them out.
func (g *stockReader) scan() error {
	c := g.conn
	// Frames before next were scanned, and those that stay now end at kept.
	for next, kept, parts := 0, 0, 0; next < len(g.data) || parts > 0; {
		if err := g.fill(next + shortHeader); err != nil {
			return err
		}
		start := next + headerSize(g.data[next])
		if err := g.fill(start); err != nil {
			return err
		}
		h := parseHeader(g.data[next:])
		if err := c.check(h, kept-g.whole, parts); err != nil {
			return err
		}
		end := start + int(h.size)
		if err := g.fill(end); err != nil {
			return err
		}
		if h.command() {
			if _, _, err := c.command(g.data[start:end]); err != nil {
				return err
			}
			next = end
			if end == len(g.data) { // or heartbeats within a message would pile up
				g.data, next = g.data[:kept], kept
			}
			continue
		}
		if kept < next {
			copy(g.data[kept:], g.data[next:end])
		}
		next, kept, parts = end, kept+end-next, parts+1
		if !h.more() {
			g.frames, g.events = g.frames+parts, g.events+parts
			if parts > 1 && c.topical() {
				g.events--
			}
			g.whole, parts = kept, 0
		}
	}
	return nil
}

// fill reads until data has size bytes.
func (g *stockReader) fill(size int) error {
	c := g.conn
	if have := len(g.data); have < size && g.reserved > 0 {
		if size <= cap(g.data) && (size <= gatherSlack || !g.limiter.Full()) {
			n, err := c.readReady(g.data[have:size])
			g.data = g.data[:have+n]
			if have+n == size {
				return nil // TLS gives its error again
			} else if err != nil {
				return err
			}
		}
		g.resize(len(g.data))
		c.reservation.Set(beyond(cap(g.data), gatherSlack))
		g.creditPool.release(g.reserved)
		g.reserved = 0
	}
	if c.unsealer != nil && len(g.data) < size { // a box is collected whole before any of it comes out
		if err := c.reserveMemory(beyond(size, gatherSlack)); err != nil {
			return err
		}
	}
	for have := len(g.data); have < size; have = len(g.data) {
		if have == cap(g.data) {
			grown := have + min(max(size-have, have/4), max(have, growthStep))
			if err := c.reserveMemory(beyond(grown, gatherSlack)); err != nil {
				return err
			}
			g.resize(grown)
		}
		g.data = g.data[:min(size, cap(g.data))]
		if _, err := io.ReadFull(c.in, g.data[have:]); err != nil {
			return err
		}
	}
	return nil
}

// beyond returns size, or 0 if a connection may hold that much freely.
func beyond(size, free int) int {
	if size <= free {
		return 0
	}
	return size
}

// reserveMemory waits until the connection may hold size bytes of a message.
func (c *Conn) reserveMemory(size int) (err error) {
	if c.reservation != nil && size > 0 {
		c.waitWithoutCutoff(func() { err = c.reservation.Grow(c.alive, size, nil) })
	}
	if err != nil {
		return net.ErrClosed
	}
	return nil
}

// waitWithoutCutoff keeps a wait for memory from using up a peer's time to finish.
func (c *Conn) waitWithoutCutoff(wait func()) {
	began := time.Now()
	wait()
	c.timing.Lock()
	defer c.timing.Unlock()
	if !c.cutoff.IsZero() {
		c.cutoff = time.Now().Add(min(c.cutoff.Sub(began), linger))
	}
}
