package async

import (
	"context"
	"sync"
	"time"
)

// An Allowance limits how long its users wait, in all. It grows by a fraction of the
// time that passes, so something slow or dead costs them that fraction and no more.
// It starts full, and is safe for concurrent use.
type Allowance struct {
	// Most is the longest that they wait in a row.
	Most time.Duration

	mu      sync.Mutex
	left    time.Duration
	updated time.Time
}

// waitShare is how many times more time passes than is spent waiting, at the least.
const waitShare = 5

// Wait reports whether done was closed before the allowance ran out or ctx ended.
func (a *Allowance) Wait(ctx context.Context, done <-chan struct{}) bool {
	if IsClosed(done) {
		return true
	}
	began, left := time.Now(), a.spend(0)
	if left < time.Millisecond {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	Wait(ctx, done)
	a.spend(time.Since(began))
	return IsClosed(done)
}

// spend takes some time off the allowance, and returns what is left.
func (a *Allowance) spend(waited time.Duration) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.left, a.updated = min(a.left+now.Sub(a.updated)/waitShare, a.Most)-waited, now
	return a.left
}
