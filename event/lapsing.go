package event

import (
	"sync"
	"time"
)

// A lapsing holds something large between uses, and leaves it to the collector
// if the next use is long in coming.
type lapsing[T any] struct {
	mu    sync.Mutex
	held  *T
	timer *time.Timer
}

// take returns what is held, or nil, and holds it no longer.
func (l *lapsing[T]) take() *T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	held := l.held
	l.held = nil
	return held
}

func (l *lapsing[T]) keep(held *T, longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = held
	if l.timer == nil {
		l.timer = time.AfterFunc(longest, func() { l.take() })
	} else {
		l.timer.Reset(longest)
	}
}

// A lender shares a few large things among all goroutines, which wait their turn.
type lender[T any] struct {
	turns  chan struct{}
	spares Spares[lapsing[T]]
}

func newLender[T any](most int) *lender[T] {
	return &lender[T]{make(chan struct{}, most), Spares[lapsing[T]]{Most: most}}
}

// lend calls use with one that was used before, or a zero one.
func (l *lender[T]) lend(use func(*T)) {
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	spare := l.spares.Get()
	lent := orNew(spare.take())
	use(lent)
	spare.keep(lent, keptIdle)
	l.spares.Put(spare)
}

func orNew[T any](held *T) *T {
	if held == nil {
		return new(T)
	}
	return held
}
