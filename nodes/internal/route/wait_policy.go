package route

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
)

// A waitPolicy says how long an input's batches wait for a full journal or a
// silent filter.
//
// They wait for ever while the input runs, and always if its source can give them
// again. Otherwise they are the only copy, and have to be stored when the input
// stops. That happens in two steps. At once, they stop waiting for space in a full
// journal, and use its reserve. Later, if the input is gone for good, the policy
// expires: what still waits for a filter becomes that filter's dead letters, and
// what the reserve could not take becomes overflow (overflow.go).
type waitPolicy struct {
	// onlyCopy is set once a batch has been submitted with no receipt.
	onlyCopy atomic.Bool
	// heldBack is set once a stopping input has met a full journal.
	heldBack atomic.Bool
	// noRoom says that the last write to the reserve failed, and met a journal that is
	// full or takes no writes.
	noRoom atomic.Bool

	// unexpired ends when the policy expires.
	unexpired context.Context
	expire    context.CancelFunc

	// mu sees to it that forSpace has ended exactly when both stopping and onlyCopy
	// are set, in whichever order they were.
	mu          sync.Mutex
	stopping    bool
	forSpace    context.Context
	endForSpace context.CancelFunc
	// overflowing journals take nothing more, which keeps the input's order.
	overflowing []*journal.Journal
}

func newWaitPolicy() *waitPolicy {
	p := new(waitPolicy)
	p.unexpired, p.expire = context.WithCancel(context.Background())
	p.forSpace, p.endForSpace = context.WithCancel(context.Background())
	return p
}

func (p *waitPolicy) noteOnlyCopy() {
	if p.onlyCopy.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onlyCopy.Store(true)
	if p.stopping {
		p.endForSpace()
	}
}

func (p *waitPolicy) inputStopping() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
	if p.onlyCopy.Load() {
		p.endForSpace()
	}
}

// inputStarting undoes inputStopping for a new input, unless that one, whose
// context is running, has been told to stop as well.
func (p *waitPolicy) inputStarting(running context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if running.Err() != nil {
		return
	}
	p.stopping = false
	p.heldBack.Store(false)
	p.noRoom.Store(false)
	if p.forSpace.Err() != nil {
		p.forSpace, p.endForSpace = context.WithCancel(context.Background())
	}
}

func (p *waitPolicy) spaceContext() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.forSpace
}

// usesReserve reports whether an input is stopping whose source cannot give its events again.
func (p *waitPolicy) usesReserve() bool { return p != nil && p.spaceContext().Err() != nil }

func (p *waitPolicy) hasExpired() bool { return p != nil && p.unexpired.Err() != nil }

// write stores entries as journal.Write does. Once usesReserve is true, it waits for
// space no longer: it uses the journals' reserve, and sets heldBack if one is full. A nil
// policy waits for ever.
func (p *waitPolicy) write(ctx context.Context, entries []journal.Entry, done func(error)) error {
	if p == nil {
		return journal.Write(ctx, entries, done)
	}
	if forSpace := p.spaceContext(); forSpace.Err() == nil {
		waiting, cancel := async.UntilEither(ctx, forSpace)
		defer cancel()
		if err := journal.Write(waiting, entries, done); err == nil || forSpace.Err() == nil {
			return err
		}
	}
	if slices.ContainsFunc(entries, isFull) {
		p.heldBack.Store(true)
	}
	return p.writeReserved(ctx, entries, done)
}

func isFull(e journal.Entry) bool { return e.Journal.Stats().Full }

// errOverflow asks for a batch to be routed again, round the journals that are full.
var errOverflow = errors.New("a journal and its reserve are full")

func (p *waitPolicy) writeReserved(ctx context.Context, entries []journal.Entry, done func(error)) error {
	waiting, cancel := async.UntilEither(ctx, p.unexpired)
	defer cancel()
	if p.hasExpired() {
		if slices.ContainsFunc(entries, func(e journal.Entry) bool { return p.overflows(e.Journal, false) }) {
			return errOverflow
		}
		waiting, cancel = context.WithTimeout(ctx, overflowInterval)
		defer cancel()
	}
	err := journal.WriteReserved(waiting, entries, done)
	p.noRoom.Store(err != nil && slices.ContainsFunc(entries, isFull))
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return errOverflow
	}
	return err
}

// overflows reports whether j is to take nothing more under an expired policy,
// because it is full now or has been before.
func (p *waitPolicy) overflows(j *journal.Journal, full bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := slices.Contains(p.overflowing, j)
	if full && !known {
		p.overflowing = append(p.overflowing, j)
	}
	return full || known
}

const reasonStopped = "the input stopped before the filter had answered"

// filter is f.Process, but gives up on b when the policy expires. A nil policy never does.
func (p *waitPolicy) filter(ctx context.Context, f *external.Filter, pass *filter.Pass, b *event.Batch) (*event.Batch, []external.Failure, error) {
	if p == nil {
		return f.Process(ctx, pass, b)
	}
	waiting, cancel := async.UntilEither(ctx, p.unexpired)
	defer cancel()
	out, failures, err := f.Process(waiting, pass, b)
	if err != nil && p.hasExpired() {
		return event.NewBatch(), []external.Failure{f.Abandon(pass, b, reasonStopped)}, nil
	}
	return out, failures, err
}
