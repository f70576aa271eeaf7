package web

import (
	"context"
	"math"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// smallBody is the longest body, once decompressed, that takes the small lane.
const smallBody = 2 << 20

// A lane is the memory and the turns for bodies up to some size. Large ones have
// their own, so that they go one at a time and keep no small one waiting.
type lane struct {
	longest   int
	memory    memory
	turns     *semaphore.Weighted // to unpack a body and submit it
	unpackers unpackers
}

func newLane(longest, memorySize, turns int, http2 *http.HTTP2Config) *lane {
	l := &lane{
		longest: longest, memory: memory{limit: memorySize / pageSize, claims: map[*claim]struct{}{}},
		turns: semaphore.NewWeighted(int64(turns)),
	}
	// An HTTP/2 client that is kept waiting fills its window, which is our memory
	// and not the kernel's.
	l.memory.queue.places.Store(math.MaxInt32)
	if http2 != nil {
		l.memory.queue.places.Store(int64(2 * memorySize / http2.MaxReceiveBufferPerConnection))
	}
	return l
}

func (s *Server) lane(size int) *lane {
	if size > smallBody {
		return s.large
	}
	return s.small
}

// enter waits for a turn, which leave ends.
func (l *lane) enter(ctx context.Context) error {
	if l.turns.TryAcquire(1) || l.memory.queue.wait(func() bool { return l.turns.Acquire(ctx, 1) == nil }) {
		return nil
	}
	return errBusy
}

func (l *lane) leave() { l.turns.Release(1) }

// A queue limits how many requests wait for memory or a turn at once.
type queue struct{ places atomic.Int64 }

// wait returns false if there is no place, and else what waiting gives.
func (q *queue) wait(waiting func() bool) bool {
	defer q.places.Add(1)
	return q.places.Add(-1) >= 0 && waiting()
}
