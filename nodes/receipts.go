package nodes

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/component"
)

// receipts calls an input's receipts in order, though its batches may reach
// different journals and be synced in another.
type receipts struct {
	open atomic.Int32

	mu      sync.Mutex
	tickets []*ticket
	failure error
}

type ticket struct {
	receipts []component.Receipt
	settled  bool
	err      error
}

// add returns the function that settles the next batch, and then raises settled.
func (r *receipts) add(receipts []component.Receipt, settled signal) func(error) {
	t := &ticket{receipts: receipts}
	r.open.Add(1)
	r.mu.Lock()
	r.tickets = append(r.tickets, t)
	r.mu.Unlock()
	return func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.settled, t.err = true, err
		for len(r.tickets) > 0 && r.tickets[0].settled {
			first := r.tickets[0]
			r.tickets[0], r.tickets = nil, r.tickets[1:]
			r.failure = cmp.Or(r.failure, first.err)
			for _, receipt := range first.receipts {
				receipt(r.failure)
			}
			r.open.Add(-1)
		}
		settled.raise()
	}
}

func (r *receipts) idle() bool { return r.open.Load() == 0 }
