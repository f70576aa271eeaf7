package transport

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/skidway/skidway/internal/async"
)

// A Backoff spaces out retries: soon at first, then up to Max apart.
type Backoff struct {
	Max  time.Duration
	wait time.Duration
}

const firstWait = 20 * time.Millisecond

// Next returns how long to wait before the next try.
func (b *Backoff) Next() time.Duration {
	b.wait = min(max(2*b.wait, firstWait), b.Max)
	return b.wait - rand.N(b.wait/4+1) // so that many peers do not retry in step
}

// Wait sleeps until the next try, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Reset starts again from the shortest wait, after a success.
func (b *Backoff) Reset() { b.wait = 0 }

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return async.Sleep(ctx, d) }
