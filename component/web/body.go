package web

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/transport"
)

const (
	pageSize = 16 << 10
	// A client that sends steadyRate bytes a second is not slow, however long it takes.
	steadyRate = 128 << 10
)

type page [pageSize]byte

var pages = sync.Pool{New: func() any { return new(page) }}

// A body is a request's bytes as they arrive. Its first page is free, and it reserves
// the others as it needs them, so it never pays for what is only announced.
type body struct {
	class       *sizeClass
	reservation *transport.Reservation
	pages       []*page
	size        int
	// windowed says that it comes over HTTP/2, where unread bytes take our memory.
	windowed bool
	// abort ends the read under way.
	abort     func()
	allowance time.Duration // how much longer it may wait for memory
	evicted   atomic.Bool
	waited    time.Duration // for the client, in all
	// lag is how far the client has fallen behind steadyRate, not counting the
	// read that began at reading. That is nil between reads.
	lag     atomic.Int64
	reading atomic.Pointer[time.Time]
}

func (c *sizeClass) newBody(allowance time.Duration, abort func()) *body {
	b := &body{class: c, allowance: allowance, abort: abort}
	b.reservation = c.memory.Reserve(b.evictIfSlow)
	return b
}

func (b *body) evictIfSlow() {
	if start := b.reading.Load(); start != nil && time.Duration(b.lag.Load())+time.Since(*start) > patience {
		b.evicted.Store(true)
		b.abort()
	}
}

// fill reads from r until the end, or until the body has limit bytes. It calls
// resumed after each wait for memory.
func (b *body) fill(ctx context.Context, r io.Reader, limit int, resumed func()) error {
	for b.size < limit {
		if b.size == len(b.pages)*pageSize {
			if err := b.reserve(ctx, len(b.pages), resumed); err != nil {
				return err
			}
			b.pages = append(b.pages, pages.Get().(*page))
		}
		room := b.pages[len(b.pages)-1][b.size%pageSize:]
		start := time.Now()
		b.reading.Store(&start)
		n, err := r.Read(room[:min(len(room), limit-b.size)])
		b.reading.Store(nil)
		took := time.Since(start)
		b.waited += took
		b.lag.Store(max(0, b.lag.Load()+int64(took-time.Duration(n)*time.Second/steadyRate)))
		b.size += n
		switch {
		case b.evicted.Load():
			return errBusy
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

// reserve waits, within the body's allowance, until it may hold so many pages.
func (b *body) reserve(ctx context.Context, count int, resumed func()) error {
	if b.reservation.TryGrow(count) {
		return nil
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, b.allowance)
	defer cancel()
	if !b.class.wait(b.windowed, func() error { return b.reservation.Grow(ctx, count, nil) }) {
		return errBusy
	}
	b.allowance -= time.Since(start)
	resumed()
	return nil
}

// moveTo has another class pay for the body's pages, if it has memory for them now.
func (b *body) moveTo(c *sizeClass) bool {
	next := c.memory.Reserve(b.evictIfSlow)
	moved := next.TryGrow(len(b.pages) - 1)
	if moved {
		b.reservation.Release(0)
		b.class, b.reservation = c, next
	}
	return moved
}

// release frees the body's pages. It may be called again.
func (b *body) release() {
	for _, p := range b.pages {
		pages.Put(p)
	}
	b.pages, b.size = nil, 0
	b.reservation.Release(0)
}

func (b *body) reader() io.Reader {
	parts := make([]io.Reader, len(b.pages))
	for i := range parts {
		parts[i] = bytes.NewReader(b.page(i))
	}
	return io.MultiReader(parts...)
}

func (b *body) appendTo(dst []byte) []byte {
	dst = slices.Grow(dst, b.size)
	for i := range b.pages {
		dst = append(dst, b.page(i)...)
	}
	return dst
}

func (b *body) page(i int) []byte { return b.pages[i][:min(pageSize, b.size-i*pageSize)] }
