package web

import (
	"context"
	"math"
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component/transport"
)

// smallBody is the longest body, once decompressed, that is in the small class.
const smallBody = 2 << 20

// hugeBody is the length from which a garbage collection costs little beside a body's own work.
const hugeBody = 8 << 20

// A sizeClass is the memory and the turns for bodies up to some size. Large ones have
// their own, so that they go one at a time and keep no small one waiting.
type sizeClass struct {
	longest   int
	memory    *transport.MemoryLimiter // in pages
	turns     *semaphore.Weighted      // to unpack a body and submit it
	places    *semaphore.Weighted      // to wait for memory or a turn
	unpackers unpackers
}

func newSizeClass(longest, memorySize, turns int, http2 *http.HTTP2Config) *sizeClass {
	places := math.MaxInt32
	if http2 != nil { // a client that is kept waiting fills its window, which is our memory and not the kernel's
		places = 2 * memorySize / http2.MaxReceiveBufferPerStream
	}
	return &sizeClass{
		longest: longest, memory: transport.NewMemoryLimiter(memorySize / pageSize),
		turns: semaphore.NewWeighted(int64(turns)), places: semaphore.NewWeighted(int64(places)),
	}
}

func (s *Server) classOf(size int) *sizeClass {
	if size > smallBody {
		return s.large
	}
	return s.small
}

// enter waits for a turn, which leave ends.
func (c *sizeClass) enter(ctx context.Context, windowed bool) error {
	if c.turns.TryAcquire(1) || c.wait(windowed, func() error { return c.turns.Acquire(ctx, 1) }) {
		return nil
	}
	return errBusy
}

func (c *sizeClass) leave() { c.turns.Release(1) }

// wait reports whether there was a place to wait in, and waiting then succeeded.
// Only a request with an HTTP/2 window needs a place.
func (c *sizeClass) wait(windowed bool, waiting func() error) bool {
	if windowed {
		if !c.places.TryAcquire(1) {
			return false
		}
		defer c.places.Release(1)
	}
	return waiting() == nil
}
