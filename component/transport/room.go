package transport

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// While others wait for a Room, a holder is slow if it keeps a read waiting and
// sends under leastProgress in each of mostStrikes watches in a row.
const (
	watchInterval = time.Second
	leastProgress = 1 << 10
	mostStrikes   = 3
)

var tickets atomic.Uint64

// A Room is what a listener's connections share to hold half-received records.
// It grants any request while some is left, and lets one share at a time grow
// past the limit, or half-received records could wait for each other for ever.
type Room struct {
	limit int64
	used  atomic.Int64

	mu      sync.Mutex
	holders map[*Share]struct{}
	// waiting is by ticket. It is served from both ends in turn, so that neither
	// a crowd of slow peers nor a stream of newcomers starves anyone.
	waiting            []*Share
	overdrawn          *Share
	fromBack, watching bool
}

// NewRoom returns a Room of limit units, which are usually bytes.
func NewRoom(limit int) *Room { return &Room{limit: int64(limit), holders: map[*Share]struct{}{}} }

// Full reports whether none is left.
func (r *Room) Full() bool { return r.used.Load() >= r.limit }

// A Share is one connection's part of a Room, for its reader to use. If the
// peer is slow while others wait, the connection's Read gives ErrSlow.
type Share struct {
	room         *Room
	socket       *socket
	size, wanted int
	ticket       uint64
	granted      chan struct{}
	received     int64
	strikes      int
}

// Share returns an empty share for c.
func (r *Room) Share(c *Conn) *Share { return &Share{room: r, socket: c.socket} }

// Set records what is held, without waiting.
func (s *Share) Set(size int) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.set(size)
	s.room.serve()
}

func (s *Share) set(size int) {
	if size == 0 {
		delete(s.room.holders, s)
	} else if s.size == 0 {
		s.room.holders[s], s.strikes = struct{}{}, 0
	}
	s.room.used.Add(int64(size - s.size))
	s.size = size
}

// Release ends a record, after which size is still held.
func (s *Share) Release(size int) {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.overdrawn == s {
		r.overdrawn = nil
	}
	s.socket.ticket = 0
	s.set(size)
	r.serve()
}

// MayGrow reports whether there is room, or the share may go past the limit.
func (s *Share) MayGrow() bool {
	if !s.room.Full() {
		return true
	}
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	return s.room.overdrawn == s
}

// Grow is Set once it is the share's turn. If it has to wait, it first calls
// beforeWait, unless that is nil. After an error too, Release must follow.
func (s *Share) Grow(ctx context.Context, size int, beforeWait func()) error {
	granted := s.ask(size)
	if granted == nil {
		return nil
	}
	if beforeWait != nil {
		beforeWait()
	}
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, found := r.place(s); found {
		r.waiting = slices.Delete(r.waiting, at, at+1)
	}
	return ctx.Err()
}

// ask returns nil if it need not wait.
func (s *Share) ask(size int) <-chan struct{} {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	s.wanted = size
	if size <= s.size || r.grant(s) {
		return nil
	}
	s.socket.ticket = cmp.Or(s.socket.ticket, tickets.Add(1))
	s.ticket = s.socket.ticket
	at, _ := r.place(s)
	r.waiting, s.granted = slices.Insert(r.waiting, at, s), make(chan struct{})
	if !r.watching {
		r.watching = true
		time.AfterFunc(watchInterval, r.watch)
	}
	return s.granted
}

func (r *Room) place(s *Share) (int, bool) {
	return slices.BinarySearchFunc(r.waiting, s.ticket, func(w *Share, ticket uint64) int { return cmp.Compare(w.ticket, ticket) })
}

func (r *Room) grant(s *Share) bool {
	if r.Full() {
		r.overdrawn = cmp.Or(r.overdrawn, s)
		if r.overdrawn != s {
			return false
		}
	}
	s.set(s.wanted)
	return true
}

func (r *Room) serve() {
	for len(r.waiting) > 0 {
		at := 0
		if r.fromBack {
			at = len(r.waiting) - 1
		}
		if !r.grant(r.waiting[at]) {
			return
		}
		close(r.waiting[at].granted)
		r.waiting, r.fromBack = slices.Delete(r.waiting, at, at+1), !r.fromBack
	}
}

func (r *Room) watch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = len(r.waiting) > 0
	for s := range r.holders {
		received, reading := s.socket.progress()
		s.strikes++
		if !r.watching || !reading || received-s.received >= leastProgress {
			s.strikes = 0
		}
		s.received = received
		if s.strikes >= mostStrikes {
			s.socket.interrupt()
		}
	}
	if r.watching {
		time.AfterFunc(watchInterval, r.watch)
	}
}
