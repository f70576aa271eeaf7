package route

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/internal/async"
)

// receipts calls an input's receipts in order, though its batches may reach
// different journals and be synced in another.
type receipts struct {
	open atomic.Int32

	// mu is held while receipts are called, so that they run one at a time.
	mu      sync.Mutex
	batches []*openBatch
	failure error
}

// An openBatch is one whose receipts have not been called yet.
type openBatch struct {
	receipts []component.Receipt
	settled  bool
	err      error
}

// add returns the function that settles the next batch, and then raises settled.
func (r *receipts) add(receipts []component.Receipt, settled async.Signal) func(error) {
	t := &openBatch{receipts: receipts}
	r.open.Add(1)
	r.mu.Lock()
	r.batches = append(r.batches, t)
	r.mu.Unlock()
	return func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.settled, t.err = true, err
		for len(r.batches) > 0 && r.batches[0].settled {
			first := r.batches[0]
			r.batches[0], r.batches = nil, r.batches[1:]
			r.failure = cmp.Or(r.failure, first.err)
			for _, receipt := range first.receipts {
				receipt(r.failure)
			}
			r.open.Add(-1)
		}
		settled.Raise()
	}
}

func (r *receipts) idle() bool { return r.open.Load() == 0 }
