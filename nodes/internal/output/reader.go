package output

import (
	"context"
	"errors"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/store"
)

// A reader takes records from the journal, on one goroutine.
type reader struct {
	*shared
	// notify is called with the lock held, so that the sink sees changes in order.
	notify func(draining)

	// mu guards the rest, which callers of Drain change too. It is taken before the
	// sink's own lock.
	mu            sync.Mutex
	state         draining
	gathering     context.Context // has ended while the runner is being drained
	stopGathering context.CancelFunc
}

// draining says how near a runner is to the end of its work.
type draining struct {
	// callers is how many calls of Drain are under way. While there is one, nothing
	// is held back in the hope of more events.
	callers int
	// finishing says that every input has ended, and the node waits for the journal.
	finishing bool
	// exhausted says that the journal has nothing more.
	exhausted bool
}

func newReader(s *shared, notify func(draining)) *reader {
	r := &reader{shared: s, notify: notify}
	r.gathering, r.stopGathering = context.WithCancel(s.reading)
	return r
}

// countDrain counts a caller of Drain in or out.
func (r *reader) countDrain(change int, finishing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.callers, r.state.finishing = r.state.callers+change, finishing
	r.stopGathering()
	if r.state.callers == 0 {
		r.gathering, r.stopGathering = context.WithCancel(r.reading)
	}
	r.notify(r.state)
}

// gatheringContext ends when more events are no longer worth waiting for.
func (r *reader) gatheringContext() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gathering
}

func (r *reader) setExhausted(exhausted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.exhausted = exhausted
	if r.state.callers > 0 {
		r.notify(r.state)
	}
}

// nextRecord returns false if there is none: at once or, with wait, when ctx ends.
func (r *reader) nextRecord(ctx context.Context, wait bool) (journal.Record, bool) {
	record, ok := r.journal.TryNext()
	if ok || !wait {
		return record, ok
	}
	r.setExhausted(true)
	defer r.setExhausted(false)
	record, err := r.journal.Next(ctx)
	return record, err == nil
}

// next is nextRecord for the next record that can be decoded. It returns nil for none.
func (r *reader) next(ctx context.Context, wait bool) *pendingBatch {
	for {
		record, ok := r.nextRecord(ctx, wait)
		if !ok {
			return nil
		}
		if p, err := r.decode(record); err == nil {
			return p
		}
	}
}

// decode reports and deals with its own error. A damaged record is set aside, and one
// from a newer Skidway stays in the journal.
func (s *shared) decode(record journal.Record) (*pendingBatch, error) {
	b, readOnly, err := store.Events(&record)
	switch {
	case err == nil:
		return &pendingBatch{group: &recordGroup{records: []journal.Record{record}}, batch: b, readOnly: readOnly, record: record.Data}, nil
	case errors.Is(err, event.ErrVersion):
		s.Report.Broken("journal", err, "upgrade Skidway on this node")
	default:
		s.journal.SetAside(record.Seq, err)
	}
	return nil, err
}
