package nodes

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

const (
	// intakeBytes bounds what one input has read and not yet routed. Each input
	// has its own, so that one held back by a full journal starves no other.
	intakeBytes = 2 * event.FullSize
	// smallBatch is the size below which a batch is worth merging.
	smallBatch = event.FullSize / 4
	// A trickle that no sender waits on is taken every gatherTime once it brings
	// busyTrickle events to an fsync, which costs as much as hundreds of them.
	gatherTime  = 2 * time.Millisecond
	busyTrickle = 4
)

var errStopped = errors.New("the node is stopping")

// An intake carries one input's batches, in order, through its routes into
// the journals.
type intake struct {
	name   string
	node   *Node
	report *observe.Reporter
	ctx    context.Context
	abort  context.CancelFunc
	done   chan struct{}

	room     *semaphore.Weighted
	wake     signal
	receipts receipts
	patience *patience

	mu     sync.Mutex
	queue  []*arrival
	closed bool
}

// An arrival is one or more submitted batches, merged.
type arrival struct {
	batch    *event.Batch
	record   []byte // the batch as it was received, if nothing has changed it
	weight   int64
	receipts []component.Receipt
}

func (n *Node) startIntake(name string, report *observe.Reporter) *intake {
	in := &intake{name: name, node: n, report: report, done: make(chan struct{}), room: semaphore.NewWeighted(intakeBytes), wake: newSignal(), patience: newPatience()}
	in.ctx, in.abort = context.WithCancel(context.Background())
	go in.run()
	return in
}

func (in *intake) Submit(ctx context.Context, b *event.Batch, receipt component.Receipt) error {
	return in.submit(ctx, &arrival{batch: b}, receipt)
}

func (in *intake) SubmitRecord(ctx context.Context, record []byte, receipt component.Receipt) error {
	b, err := event.Decode(record)
	if err != nil {
		return err
	}
	if !b.Valid() {
		b.Release()
		return event.ErrMalformed
	}
	if plan := in.node.graph.Load().plan.Inputs[in.name]; plan != nil {
		for _, c := range plan.Fields {
			record = nil
			value := b.Put(c.Kind, c.Data)
			for _, e := range b.All() {
				e.Set(c.Name, value)
			}
		}
	}
	return in.submit(ctx, &arrival{batch: b, record: record}, receipt)
}

func (in *intake) submit(ctx context.Context, a *arrival, receipt component.Receipt) error {
	if receipt == nil {
		in.patience.noteOnlyCopy()
	}
	a.weight = int64(min(a.batch.Size()+1, intakeBytes))
	if !in.room.TryAcquire(a.weight) {
		ctx, cancel := untilEither(ctx, in.ctx)
		defer cancel()
		if err := in.room.Acquire(ctx, a.weight); err != nil {
			a.batch.Release()
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		in.room.Release(a.weight)
		a.batch.Release()
		return errStopped
	}
	n := len(in.queue)
	merged := n > 0 && a.batch.Size() < smallBatch && !in.queue[n-1].batch.Full()
	if merged {
		last := in.queue[n-1]
		last.batch.AddAll(a.batch)
		a.batch.Release()
		last.record, last.weight, a = nil, last.weight+a.weight, last
	} else {
		in.queue = append(in.queue, a)
	}
	if receipt != nil {
		a.receipts = append(a.receipts, receipt)
	}
	if !merged || a.batch.Size() >= smallBatch {
		in.wake.raise()
	}
	return nil
}

// next returns the next arrival, or nil once the intake is aborted and empty.
func (in *intake) next() *arrival {
	for {
		in.mu.Lock()
		in.closed = in.ctx.Err() != nil
		// A small batch would wait for the fsync under way in any case, so it
		// waits here, where others can join it.
		if len(in.queue) > 1 || len(in.queue) == 1 && (in.closed || in.queue[0].batch.Size() >= smallBatch || in.receipts.idle()) {
			a := in.queue[0]
			in.queue[0], in.queue = nil, in.queue[1:]
			in.mu.Unlock()
			in.room.Release(a.weight)
			return a
		}
		closed := in.closed
		in.mu.Unlock()
		if closed {
			return nil
		}
		select {
		case <-in.wake:
		case <-in.ctx.Done():
		}
	}
}

func (in *intake) run() {
	defer close(in.done)
	var encoders sequence
	defer encoders.wait()
	for a := in.next(); a != nil; a = in.next() {
		trickle := a.batch.Size() < smallBatch && len(a.receipts) == 0 && a.batch.Len() >= busyTrickle
		for _, part := range in.node.graph.Load().divide(in.name, a) {
			settle := in.receipts.add(part.receipts, in.wake)
			r, workers := in.route(part), 1
			if r != nil && part.batch.Size() >= smallBatch {
				workers = r.graph.encoders
			}
			encoders.do(workers, r.encode, func() { in.store(part, r, settle) })
		}
		if trickle {
			time.Sleep(gatherTime)
		}
	}
}

// route runs the input's routes. If a reload takes them away meanwhile it
// starts again with the new ones. It returns nil if the intake is aborted.
func (in *intake) route(a *arrival) *routing {
	for in.ctx.Err() == nil {
		r := in.node.graph.Load().newRouting(in.ctx)
		r.patience = in.patience
		err := r.fromInput(in.name, a.batch, a.record)
		if err == nil && in.patience.lasting.Err() != nil {
			err = r.divertOverflow()
		}
		if err == nil {
			return r
		}
		r.release()
		r.graph.pauseAfter(in.ctx, in.report, err)
	}
	return nil
}

func (in *intake) store(a *arrival, r *routing, settle func(error)) {
	defer a.batch.Release()
	for r != nil && in.ctx.Err() == nil {
		err := r.write(settle)
		if r.release(); err == nil {
			in.report.Counter("events").Add(int64(a.batch.Len()))
			in.report.Counter("bytes").Add(int64(a.batch.DataSize()))
			return
		}
		if !errors.Is(err, errOverflow) {
			r.graph.pauseAfter(in.ctx, in.report, err)
		}
		r = in.route(a)
		r.encode()
	}
	r.release()
	if a.batch.Len() > 0 {
		in.report.Counter("unjournaled_at_stop").Add(int64(a.batch.Len()))
		in.report.Warn("stopped with events that no journal had taken; a file or an acknowledged source gives them again")
	}
	settle(errStopped)
}

// HeldBack makes the intake a component.Pressured.
func (in *intake) HeldBack() bool { return in.patience.heldBack.Load() }

// flush returns true when all that was submitted so far is settled, and false
// if ctx ends first.
func (in *intake) flush(ctx context.Context) bool {
	settled := make(chan struct{})
	if in.Submit(ctx, event.NewBatch(), func(error) { close(settled) }) != nil {
		return false
	}
	select {
	case <-settled:
		return true
	case <-ctx.Done():
		return false
	}
}

// resume readies the intake for an input that replaces one which has ended.
// What that one read is stored first, since it alone may use the reserve.
func (in *intake) resume(running context.Context) {
	if in.patience.roomContext().Err() != nil {
		in.flush(running)
	}
	in.patience.inputReplaced(running)
}
