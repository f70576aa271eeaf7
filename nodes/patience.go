package nodes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/journal"
)

// A patience says how long an input's batches wait for what holds them back.
//
// They wait for ever while the input runs, and always if its source can give
// them again. Otherwise they are the only copy, and are stored when the input
// leaves, in two steps. At once, they stop waiting for room in a full journal,
// and take its reserve. Later, if the input is gone for good, the patience runs
// out: what still waits for a filter becomes that filter's dead letters, and
// what the reserve could not take becomes overflow (overflow.go).
type patience struct {
	// onlyCopy is set once a batch has been submitted with no receipt.
	onlyCopy atomic.Bool
	// heldBack is set once a leaving input has met a full journal.
	heldBack atomic.Bool

	// lasting ends when the patience runs out.
	lasting context.Context
	runOut  context.CancelFunc

	mu         sync.Mutex
	leaving    bool
	forRoom    context.Context // has ended exactly when leaving and onlyCopy are both set
	endForRoom context.CancelFunc
	// overflowing journals take nothing more, which keeps the input's order.
	overflowing []*journal.Journal
}

func newPatience() *patience {
	p := new(patience)
	p.lasting, p.runOut = context.WithCancel(context.Background())
	p.forRoom, p.endForRoom = context.WithCancel(context.Background())
	return p
}

func (p *patience) noteOnlyCopy() {
	if p.onlyCopy.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onlyCopy.Store(true)
	if p.leaving {
		p.endForRoom()
	}
}

func (p *patience) inputLeaving() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leaving = true
	if p.onlyCopy.Load() {
		p.endForRoom()
	}
}

// inputReplaced undoes inputLeaving for a new input, unless that one, whose
// context is running, has been told to leave as well.
func (p *patience) inputReplaced(running context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if running.Err() != nil {
		return
	}
	p.leaving = false
	p.heldBack.Store(false)
	if p.forRoom.Err() != nil {
		p.forRoom, p.endForRoom = context.WithCancel(context.Background())
	}
}

func (p *patience) roomContext() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.forRoom
}

// write is journal.Write, which turns to the reserve when the patience for room
// ends. Like filter, it accepts a nil patience, which never ends.
func (p *patience) write(ctx context.Context, entries []journal.Entry, done func(error)) error {
	if p == nil {
		return journal.Write(ctx, entries, done)
	}
	if forRoom := p.roomContext(); forRoom.Err() == nil {
		waiting, cancel := untilEither(ctx, forRoom)
		defer cancel()
		if err := journal.Write(waiting, entries, done); err == nil || forRoom.Err() == nil {
			return err
		}
	}
	for _, entry := range entries {
		if entry.Journal.Stats().Full {
			p.heldBack.Store(true)
		}
	}
	return p.writeReserved(ctx, entries, done)
}

// errOverflow asks for a batch to be routed again, round the journals that are full.
var errOverflow = errors.New("a journal and its reserve are full")

func (p *patience) writeReserved(ctx context.Context, entries []journal.Entry, done func(error)) error {
	waiting, cancel := untilEither(ctx, p.lasting)
	defer cancel()
	if p.lasting.Err() != nil {
		if slices.ContainsFunc(entries, func(e journal.Entry) bool { return p.isOverflowing(e.Journal) }) {
			return errOverflow
		}
		waiting, cancel = context.WithTimeout(ctx, overflowInterval)
		defer cancel()
	}
	err := journal.WriteReserved(waiting, entries, done)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return errOverflow
	}
	return err
}

// overflows reports whether j is to take nothing more from the input, whose
// patience has run out. Once true, it stays so.
func (p *patience) overflows(j *journal.Journal) bool {
	full := j.Stats().Full
	p.mu.Lock()
	defer p.mu.Unlock()
	known := slices.Contains(p.overflowing, j)
	if full && !known {
		p.overflowing = append(p.overflowing, j)
	}
	return full || known
}

func (p *patience) isOverflowing(j *journal.Journal) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.overflowing, j)
}

const reasonStopped = "the input stopped before the filter had answered"

// filter is f.Process, which gives up on b when the patience runs out.
func (p *patience) filter(ctx context.Context, f *external.Filter, pass *filter.Pass, b *event.Batch) (*event.Batch, []external.Failure, error) {
	if p == nil {
		return f.Process(ctx, pass, b)
	}
	waiting, cancel := untilEither(ctx, p.lasting)
	defer cancel()
	out, failures, err := f.Process(waiting, pass, b)
	if err != nil && p.lasting.Err() != nil {
		return event.NewBatch(), []external.Failure{f.Abandon(pass, b, reasonStopped)}, nil
	}
	return out, failures, err
}

// untilEither returns a context that ends with a or b.
func untilEither(a, b context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() { stop(); cancel() }
}
