package web

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pageSize = 16 << 10
	// A client that sends steadyRate bytes a second is not slow, however long it takes.
	steadyRate = 128 << 10
)

type page [pageSize]byte

var pages = sync.Pool{New: func() any { return new(page) }}

// memory shares pages among the bodies being received. A body pays for what has
// arrived, never for what is announced.
type memory struct {
	limit int // pages, not counting each body's first
	queue queue

	mu     sync.Mutex
	used   int
	claims map[*claim]struct{}
	// One body at a time may grow past the limit. Otherwise half-read ones could
	// fill it and wait for each other.
	overdrawn *claim
	freed     chan struct{} // closed when pages are; nil if nobody waits
	swept     time.Time
}

// A claim holds one body.
type claim struct {
	memory *memory
	pages  []*page
	size   int
	// abort ends the read under way. It is called with the memory's lock held.
	abort     func()
	allowance time.Duration // how much longer it may wait for memory
	evicted   atomic.Bool
	waited    time.Duration // for the client, in all
	// lag is how far the client has fallen behind steadyRate, not counting the
	// read that began at reading. That is nil between reads.
	lag     atomic.Int64
	reading atomic.Pointer[time.Time]
}

// fill reads from r until the end, or until the claim has limit bytes. It calls
// resumed after each wait for memory.
func (c *claim) fill(ctx context.Context, r io.Reader, limit int, resumed func()) error {
	for c.size < limit {
		if c.size == len(c.pages)*pageSize {
			if err := c.grow(ctx, resumed); err != nil {
				return err
			}
		}
		room := c.pages[len(c.pages)-1][c.size%pageSize:]
		start := time.Now()
		c.reading.Store(&start)
		n, err := r.Read(room[:min(len(room), limit-c.size)])
		c.reading.Store(nil)
		took := time.Since(start)
		c.waited += took
		c.lag.Store(max(0, c.lag.Load()+int64(took-time.Duration(n)*time.Second/steadyRate)))
		c.size += n
		switch {
		case c.evicted.Load():
			return errBusy
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

func (c *claim) grow(ctx context.Context, resumed func()) error {
	for len(c.pages) > 0 {
		freed := c.memory.take(c)
		if freed == nil {
			break
		}
		start := time.Now()
		alive := c.memory.queue.wait(func() bool {
			select {
			case <-freed:
			case <-time.After(sweepInterval):
			case <-ctx.Done():
			}
			return ctx.Err() == nil
		})
		c.allowance -= time.Since(start)
		if !alive || c.allowance < 0 {
			return errBusy
		}
		resumed()
	}
	c.pages = append(c.pages, pages.Get().(*page))
	return nil
}

// take gives c a page, or else returns what to wait for.
func (m *memory) take(c *claim) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.charge(c, 1) {
		return nil
	}
	if m.freed == nil {
		m.freed = make(chan struct{})
	}
	return m.freed
}

// charge counts pages against c if there is room. If not, it ends the reads of
// slow clients. It is called with the lock held.
func (m *memory) charge(c *claim, pages int) bool {
	fits := m.used+pages <= m.limit
	if !fits && m.overdrawn == nil {
		m.overdrawn = c
	}
	if fits || m.overdrawn == c {
		m.used += pages
		m.claims[c] = struct{}{}
		return true
	}
	if time.Since(m.swept) >= sweepInterval {
		m.swept = time.Now()
		m.evictSlow()
	}
	return false
}

// moveTo has another memory pay for c's pages, if it has room for them now.
func (c *claim) moveTo(m *memory) bool {
	paid := len(c.pages) - 1
	m.mu.Lock()
	moved := m.charge(c, paid)
	m.mu.Unlock()
	if moved {
		c.memory.refund(c, paid)
		c.memory = m
	}
	return moved
}

func (m *memory) evictSlow() {
	for c := range m.claims {
		if start := c.reading.Load(); start != nil && time.Duration(c.lag.Load())+time.Since(*start) > patience {
			c.evicted.Store(true)
			c.abort()
		}
	}
}

// release frees the claim's pages. It may be called again.
func (c *claim) release() {
	for _, p := range c.pages {
		pages.Put(p)
	}
	paid := len(c.pages) - 1
	c.pages, c.size = nil, 0
	if paid > 0 {
		c.memory.refund(c, paid)
	}
}

func (m *memory) refund(c *claim, pages int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= pages
	delete(m.claims, c)
	if m.overdrawn == c {
		m.overdrawn = nil
	}
	if m.freed != nil {
		close(m.freed)
		m.freed = nil
	}
}

// reader returns the body.
func (c *claim) reader() io.Reader {
	parts := make([]io.Reader, len(c.pages))
	for i := range parts {
		parts[i] = bytes.NewReader(c.page(i))
	}
	return io.MultiReader(parts...)
}

func (c *claim) appendTo(dst []byte) []byte {
	dst = slices.Grow(dst, c.size)
	for i := range c.pages {
		dst = append(dst, c.page(i)...)
	}
	return dst
}

func (c *claim) page(i int) []byte { return c.pages[i][:min(pageSize, c.size-i*pageSize)] }
