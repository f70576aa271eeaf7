package transport

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/internal/async"
)

// watchInterval is how often the holders are looked at while others wait.
const watchInterval = time.Second

var lastTicket atomic.Uint64

// A MemoryLimiter bounds what a listener's peers hold in half-received records.
//
// It grants any request while some memory is left. Once none is, it lets one
// reservation at a time grow past the limit, since half-received records could
// otherwise wait for each other for ever. While any reservation waits, it asks each
// holder once a second whether its peer is too slow to keep what it has.
type MemoryLimiter struct {
	limit int64
	used  atomic.Int64

	// mu guards the rest, and the fields of every Reservation.
	mu      sync.Mutex
	holders map[*Reservation]struct{}
	// waiting is by ticket. It is served from both ends in turn, so that neither
	// a crowd of slow peers nor a stream of newcomers starves anyone.
	waiting            []*Reservation
	overdrawn          *Reservation
	fromBack, watching bool
}

// NewMemoryLimiter returns a limiter of so many units, which are usually bytes.
func NewMemoryLimiter(limit int) *MemoryLimiter {
	return &MemoryLimiter{limit: int64(limit), holders: map[*Reservation]struct{}{}}
}

// Used returns how much is held.
func (m *MemoryLimiter) Used() int { return int(m.used.Load()) }

// Full reports whether none is left.
func (m *MemoryLimiter) Full() bool { return m.used.Load() >= m.limit }

// A Reservation is one peer's part of a MemoryLimiter, for its reader to use.
type Reservation struct {
	limiter      *MemoryLimiter
	size, wanted int
	granted      chan struct{}
	// ticket is the peer's place in the queue of every limiter, from a wait until a
	// Release. place is what it was when this reservation began to wait.
	ticket *uint64
	place  uint64
	// evictIfSlow is called with the lock held. first says that the size has just become more than 0.
	evictIfSlow func(first bool)
	watched     bool
}

// Reserve returns an empty reservation. While others wait, evictIfSlow is called now
// and then to end the peer's read if it is too slow. It must not use the limiter.
func (m *MemoryLimiter) Reserve(evictIfSlow func()) *Reservation {
	return &Reservation{limiter: m, ticket: new(uint64), evictIfSlow: func(bool) { evictIfSlow() }}
}

// ReserveFor returns an empty reservation for c. If the peer keeps a read waiting and
// sends under 1 KiB a second for three seconds while others wait, Read gives ErrSlow.
func (m *MemoryLimiter) ReserveFor(c *Conn) *Reservation {
	const leastProgress, mostSlowWatches = 1 << 10, 3
	var before int64
	var slowWatches int
	return &Reservation{limiter: m, ticket: &c.socket.ticket, evictIfSlow: func(first bool) {
		received, reading := c.socket.progress()
		if first {
			slowWatches = 0
		}
		slowWatches++
		if !reading || received-before >= leastProgress {
			slowWatches = 0
		}
		before = received
		if slowWatches >= mostSlowWatches {
			c.socket.interrupt()
		}
	}}
}

// Set records what is held, without waiting.
func (r *Reservation) Set(size int) {
	r.limiter.mu.Lock()
	defer r.limiter.mu.Unlock()
	r.set(size)
	r.limiter.serve()
}

func (r *Reservation) set(size int) {
	if size == 0 {
		delete(r.limiter.holders, r)
	} else if r.size == 0 {
		r.limiter.holders[r], r.watched = struct{}{}, false
	}
	r.limiter.used.Add(int64(size - r.size))
	r.size = size
}

// Release ends a record, after which size is still held.
func (r *Reservation) Release(size int) {
	m := r.limiter
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.overdrawn == r {
		m.overdrawn = nil
	}
	*r.ticket = 0
	r.set(size)
	m.serve()
}

// MayGrow reports whether memory is left, or the reservation may go past the limit.
func (r *Reservation) MayGrow() bool {
	if !r.limiter.Full() {
		return true
	}
	r.limiter.mu.Lock()
	defer r.limiter.mu.Unlock()
	return r.limiter.overdrawn == r
}

// Grow is Set once it is the reservation's turn. If it has to wait, it first calls
// beforeWait, unless that is nil. After an error too, Release must follow.
func (r *Reservation) Grow(ctx context.Context, size int, beforeWait func()) error {
	granted := r.ask(size)
	if granted != nil && beforeWait != nil {
		beforeWait()
	}
	if granted == nil || async.Wait(ctx, granted) {
		return nil
	}
	m := r.limiter
	m.mu.Lock()
	defer m.mu.Unlock()
	if at, found := m.find(r); found {
		m.waiting = slices.Delete(m.waiting, at, at+1)
	}
	return ctx.Err()
}

// ask returns nil if it need not wait.
func (r *Reservation) ask(size int) <-chan struct{} {
	m := r.limiter
	m.mu.Lock()
	defer m.mu.Unlock()
	r.wanted = size
	if size <= r.size || m.grant(r) {
		return nil
	}
	*r.ticket = cmp.Or(*r.ticket, lastTicket.Add(1))
	r.place = *r.ticket
	at, _ := m.find(r)
	m.waiting, r.granted = slices.Insert(m.waiting, at, r), make(chan struct{})
	if !m.watching {
		m.watching = true
		time.AfterFunc(watchInterval, m.watch)
	}
	return r.granted
}

func (m *MemoryLimiter) find(r *Reservation) (int, bool) {
	return slices.BinarySearchFunc(m.waiting, r.place, func(w *Reservation, place uint64) int { return cmp.Compare(w.place, place) })
}

func (m *MemoryLimiter) grant(r *Reservation) bool {
	if m.Full() {
		m.overdrawn = cmp.Or(m.overdrawn, r)
		if m.overdrawn != r {
			return false
		}
	}
	r.set(r.wanted)
	return true
}

func (m *MemoryLimiter) serve() {
	for len(m.waiting) > 0 {
		at := 0
		if m.fromBack {
			at = len(m.waiting) - 1
		}
		if !m.grant(m.waiting[at]) {
			return
		}
		close(m.waiting[at].granted)
		m.waiting, m.fromBack = slices.Delete(m.waiting, at, at+1), !m.fromBack
	}
}

func (m *MemoryLimiter) watch() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watching = len(m.waiting) > 0
	for r := range m.holders {
		if m.watching {
			r.evictIfSlow(!r.watched)
		}
		r.watched = m.watching
	}
	if m.watching {
		time.AfterFunc(watchInterval, m.watch)
	}
}

// TryGrow is Grow, but reports false where that would wait.
func (r *Reservation) TryGrow(size int) bool {
	r.limiter.mu.Lock()
	defer r.limiter.mu.Unlock()
	r.wanted = size
	return size <= r.size || r.limiter.grant(r)
}
