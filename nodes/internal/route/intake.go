package route

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/nodes/store"
)

const (
	// intakeBytes bounds what one input has read and not yet routed. Each input
	// has its own, so that one held back by a full journal starves no other.
	intakeBytes = 2 * event.FullSize
	// SmallBatch is the size below which a batch is worth merging with others.
	SmallBatch = event.FullSize / 4
	// An fsync costs as much as hundreds of events. So after a small batch of at least
	// leastToGather events that no sender waits on, the next waits for gatherTime.
	gatherTime    = 2 * time.Millisecond
	leastToGather = 4
)

// An Intake carries one input's batches, in order, through its routes into the
// journals. It is a component.Intake, and outlives reloads of its input.
type Intake struct {
	// Abort fails what is not stored yet, and all that is submitted later.
	Abort context.CancelFunc

	name   string
	router *Router
	report *observe.Reporter
	ctx    context.Context
	done   chan struct{}

	memory   *semaphore.Weighted
	wake     async.Signal
	receipts receipts
	policy   *waitPolicy

	// mu guards the queue. Once closed is set nothing joins it, so the receipt of
	// every batch that was taken is called.
	mu     sync.Mutex
	queue  []*submission
	closed bool
	// syncWaits says that the last batch to leave the queue did not ask for an fsync at once.
	syncWaits bool
}

// A submission is one or more submitted batches, merged.
type submission struct {
	batch    *event.Batch
	record   []byte // the batch as it was received, if nothing has changed it
	weight   int64  // its part of intakeBytes
	receipts []component.Receipt
	awaited  bool // a sender waits for one of them
	// syncMayWait is as in a journal.Record.
	syncMayWait bool
}

// StartIntake starts the intake of the input with this name. It runs until Abort.
func (r *Router) StartIntake(name string, report *observe.Reporter) *Intake {
	in := &Intake{
		name: name, router: r, report: report, done: make(chan struct{}),
		memory: semaphore.NewWeighted(intakeBytes), wake: async.NewSignal(), policy: newWaitPolicy(),
	}
	in.ctx, in.Abort = context.WithCancel(context.Background())
	go in.run()
	return in
}

// Submit implements component.Intake.
func (in *Intake) Submit(ctx context.Context, b *event.Batch, receipt component.Receipt) error {
	return in.submit(ctx, &submission{batch: b, awaited: receipt != nil}, receipt)
}

// SubmitUnawaited implements component.Patient.
func (in *Intake) SubmitUnawaited(ctx context.Context, b *event.Batch, receipt component.Receipt) error {
	return in.submit(ctx, &submission{batch: b}, receipt)
}

// SubmitRecord implements component.Intake.
func (in *Intake) SubmitRecord(ctx context.Context, record []byte, receipt component.Receipt) error {
	b, err := event.Decode(record)
	if err != nil {
		return err
	}
	if !b.Valid() {
		b.Release()
		return event.ErrMalformed
	}
	if plan := in.router.Graph().Plan.Inputs[in.name]; plan != nil {
		for _, c := range plan.Fields {
			record = nil
			value := b.Put(c.Kind, c.Data)
			for _, e := range b.All() {
				e.Set(c.Name, value)
			}
		}
	}
	return in.submit(ctx, &submission{batch: b, record: record, awaited: receipt != nil}, receipt)
}

// submit waits for memory, and then queues s or adds it to the last one in the queue.
func (in *Intake) submit(ctx context.Context, s *submission, receipt component.Receipt) error {
	if receipt == nil {
		in.policy.noteOnlyCopy()
	}
	s.weight = int64(min(s.batch.Size()+1, intakeBytes))
	if !in.memory.TryAcquire(s.weight) {
		ctx, cancel := async.UntilEither(ctx, in.ctx)
		defer cancel()
		if err := in.memory.Acquire(ctx, s.weight); err != nil {
			s.batch.Release()
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		in.memory.Release(s.weight)
		s.batch.Release()
		return store.ErrStopped
	}
	n := len(in.queue)
	merged := n > 0 && s.batch.Size() < SmallBatch && !in.queue[n-1].batch.Full()
	if merged {
		last := in.queue[n-1]
		last.batch.AddAll(s.batch)
		s.batch.Release()
		last.record, last.weight, last.awaited, s = nil, last.weight+s.weight, last.awaited || s.awaited, last
	} else {
		in.queue = append(in.queue, s)
	}
	if receipt != nil {
		s.receipts = append(s.receipts, receipt)
	}
	if !merged || s.batch.Size() >= SmallBatch {
		in.wake.Raise()
	}
	return nil
}

// take returns the next submission if one is ready, and whether any can follow.
func (in *Intake) take() (_ *submission, more bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = in.ctx.Err() != nil
	// A small batch would wait for the fsync under way in any case, so it waits
	// here, where others can join it.
	if len(in.queue) == 0 || len(in.queue) == 1 && !in.closed && in.queue[0].batch.Size() < SmallBatch && !in.receipts.idle() && !in.syncWaits {
		return nil, !in.closed
	}
	s := in.queue[0]
	s.syncMayWait = !s.awaited && int(in.receipts.open.Load())+1 < mostSharing(s.batch)
	in.syncWaits = s.syncMayWait
	in.queue[0], in.queue = nil, in.queue[1:]
	in.memory.Release(s.weight)
	return s, true
}

// mostSharing returns how many batches like b, that no sender waits on, may share an fsync.
func mostSharing(b *event.Batch) int {
	switch {
	case b.Size() >= SmallBatch: // more would not stay decoded for the sender
		return 4
	case b.Len() < leastToGather:
		return 8
	}
	return 1 // it has been gathered, and has waited enough
}

// run routes one batch at a time, since rules may have state. Compressing them
// overlaps, and they are written in order.
func (in *Intake) run() {
	defer close(in.done)
	var encoders async.Ordered
	defer encoders.Wait()
	for s, more := in.take(); more; s, more = in.take() {
		if s == nil {
			in.wake.Wait(in.ctx)
			continue
		}
		gather := s.batch.Size() < SmallBatch && len(s.receipts) == 0 && s.batch.Len() >= leastToGather
		for _, part := range in.divide(s) {
			settle := in.receipts.add(part.receipts, in.wake)
			r, workers := in.route(part), 1
			if r != nil && part.batch.Size() >= SmallBatch {
				workers = r.graph.encoders
			}
			encoders.Do(workers, r.encode, func() { in.write(part, r, settle) })
		}
		if gather {
			time.Sleep(gatherTime)
		}
	}
}

// divide splits a submission whose copies, one for each route, would take too much
// memory. The receipts go with the last part, since parts are settled in order.
func (in *Intake) divide(s *submission) (parts []*submission) {
	g := in.router.Graph()
	events, copies := s.batch.Len(), len(g.Plan.RoutesFrom(in.name))+g.streamRoutes
	// A few batches are on their way at once, and a route with steps copies twice.
	most := budget.ProcessMemory().Writing.Size() / 4
	count := min(copies*s.batch.Size()/most+1, events)
	if copies < 2 || count < 2 {
		return []*submission{s}
	}
	for i := range count {
		parts = append(parts, &submission{batch: s.batch.Slice(i*events/count, (i+1)*events/count)})
	}
	parts[count-1].receipts = s.receipts
	s.batch.Release()
	return parts
}

// route runs the input's routes. If a reload takes them away meanwhile it
// starts again with the new ones. It returns nil if the intake is aborted.
func (in *Intake) route(s *submission) *routing {
	for in.ctx.Err() == nil {
		r := in.router.Graph().newRouting(in.ctx, in.policy)
		err := r.fromInput(in.name, s.batch, s.record)
		if err == nil {
			err = r.divertOverflow()
		}
		if err == nil {
			r.SyncMayWait = s.syncMayWait && !r.saves
			return r
		}
		r.release()
		r.graph.PauseAfter(in.ctx, in.report, err)
	}
	return nil
}

// write hands a routed batch to its journals, and routes it again for as long as
// that fails. It calls settle in any case.
func (in *Intake) write(s *submission, r *routing, settle func(error)) {
	defer s.batch.Release()
	for r != nil && in.ctx.Err() == nil {
		err := r.start(settle)
		r.release()
		if err == nil {
			in.report.Counter("events").Add(int64(s.batch.Len()))
			in.report.Counter("bytes").Add(int64(s.batch.DataSize()))
			return
		}
		if !errors.Is(err, errOverflow) {
			r.graph.PauseAfter(in.ctx, in.report, err)
		}
		r = in.route(s)
		r.encode()
	}
	r.release()
	if s.batch.Len() > 0 {
		in.report.Counter("unjournaled_at_stop").Add(int64(s.batch.Len()))
		in.report.Warn("stopped with events that no journal had taken; a file or an acknowledged source gives them again")
	}
	settle(store.ErrStopped)
}

// Flush returns true when all that was submitted so far is settled, and false if
// ctx ends first.
func (in *Intake) Flush(ctx context.Context) bool {
	settled := make(chan struct{})
	return in.Submit(ctx, event.NewBatch(), func(error) { close(settled) }) == nil && async.Wait(ctx, settled)
}

// HeldBack makes the intake a component.Pressured.
func (in *Intake) HeldBack() bool { return in.policy.heldBack.Load() }

// OutputsFailing makes the intake a component.Diagnosed.
func (in *Intake) OutputsFailing() bool { return in.router.FeedsFailingOutput(in.name) }

// MayGather implements component.Patient. A throttle would take gathered events
// for a burst and drop some, and a drain would never find the input empty.
func (in *Intake) MayGather() bool {
	return !in.router.Graph().Plan.Throttles && !in.router.Draining()
}

// InputStopping lets what the input cannot read again use the journals' reserve.
func (in *Intake) InputStopping() { in.policy.inputStopping() }

// InputStarting readies the intake for an input, whose context is running, that
// replaces one which has ended. What that one read is stored first, since it alone
// may use the reserve.
func (in *Intake) InputStarting(running context.Context) {
	if in.policy.usesReserve() {
		in.Flush(running)
	}
	in.policy.inputStarting(running)
}

// StopWaiting has what the input cannot read again stored past silent filters and
// full journals. It returns false if the input has submitted nothing of that kind.
func (in *Intake) StopWaiting() bool {
	if in.policy.onlyCopy.Load() {
		in.policy.expire()
	}
	return in.policy.onlyCopy.Load()
}

// IsStoring reports whether the intake has batches that lack only time, and not room.
func (in *Intake) IsStoring() bool { return !in.receipts.idle() && !in.policy.noRoom.Load() }

// Wait returns once an aborted intake has handed its last batch to the journals.
func (in *Intake) Wait() { <-in.done }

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
