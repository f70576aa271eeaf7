// Package async holds the small tools for goroutines that the standard library
// lacks. Every layer may use it.
package async

import (
	"context"
	"sync"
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
func Wait(ctx context.Context, c <-chan struct{}) bool {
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
