// Package async holds the small tools for goroutines that the standard library
// lacks. Every layer may use it.
package async

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Signal wakes one waiting goroutine. If none is waiting, it wakes the next.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks. Raising a signal that is already raised does nothing.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait reports whether the signal was raised before ctx ended.
func (s Signal) Wait(ctx context.Context) bool { return Wait(ctx, s) }

// Wait reports whether c was closed, or gave a value, before ctx ended.
func Wait[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// IsClosed reports whether a channel that is only ever closed has been.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// UntilEither returns a context that ends when a or b does.
func UntilEither(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() { stop(); cancel() }
}

// Each calls f for all the items at once, and returns when all the calls have.
func Each[T any](items []T, f func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { f(item) })
	}
	all.Wait()
}

// Background starts run on a goroutine of its own. The function that it returns ends
// run's context and waits for it, and may be called again.
func Background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// A Broadcast wakes all the goroutines that wait for something to change. A waiter
// calls Next before it checks its condition, and so misses no change. The zero
// value is ready.
type Broadcast struct{ next atomic.Pointer[chan struct{}] }

// Next returns a channel that the next Notify closes.
func (b *Broadcast) Next() <-chan struct{} {
	for {
		if c := b.next.Load(); c != nil {
			return *c
		}
		b.next.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Notify wakes those who wait now. It never blocks.
func (b *Broadcast) Notify() {
	if c := b.next.Swap(nil); c != nil {
		close(*c)
	}
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return Wait(ctx, time.After(d)) }

// tick is the grain of periodic work. Waking an idle process costs more than most of that
// work, so all of it is done at the same moments.
const tick = 500 * time.Millisecond

var firstTick = time.Now()

// UntilTick returns the time until the tick that is nearest to d from now. It returns d
// itself if that is shorter than a tick.
func UntilTick(d time.Duration) time.Duration {
	if d < tick {
		return d
	}
	elapsed := time.Since(firstTick)
	return (elapsed + d).Round(tick) - elapsed
}

// SleepToTick is Sleep for periodic work, which may be done a little earlier or later.
func SleepToTick(ctx context.Context, d time.Duration) bool { return Sleep(ctx, UntilTick(d)) }
