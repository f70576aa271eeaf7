package journal

import (
	"sync"
	"sync/atomic"
)

// A broadcast wakes all the goroutines that wait for room or for an empty journal.
//
// A waiter takes the version, checks its condition, and then waits on after. A
// change between the check and the wait is not missed, so the condition may span
// several locks.
type broadcast struct {
	count atomic.Uint64

	mu      sync.Mutex
	waiters chan struct{} // nil if there are none
}

func (b *broadcast) version() uint64 { return b.count.Load() }

// after returns a channel that is closed once the version is past seen.
func (b *broadcast) after(seen uint64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.version() != seen {
		past := make(chan struct{})
		close(past)
		return past
	}
	if b.waiters == nil {
		b.waiters = make(chan struct{})
	}
	return b.waiters
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count.Add(1)
	if b.waiters != nil {
		close(b.waiters)
		b.waiters = nil
	}
}
