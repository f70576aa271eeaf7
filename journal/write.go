package journal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// An Entry is a record and the journal it is for.
type Entry struct {
	Journal *Journal
	Record  Record
}

// Write queues all the entries or none. It waits while a journal under Block is
// full, and holds no room in the others meanwhile.
//
// If it returns nil it owns each Memo, and calls done exactly once: with nil
// when every record is synced or was dropped by policy, or with ErrClosed. The
// journal waits for done to return, so done must not wait for the journal.
// If Write returns an error, nothing was queued and done is not called.
func Write(ctx context.Context, entries []Entry, done func(error)) error {
	return write(ctx, entries, false, done)
}

// WriteReserved is Write for events that were read before a stop, and have
// nowhere else to go. A full journal under Block takes them into a reserve
// within its MaxSize, and waits only when that is spent too.
func WriteReserved(ctx context.Context, entries []Entry, done func(error)) error {
	return write(ctx, entries, true, done)
}

func write(ctx context.Context, entries []Entry, reserved bool, done func(error)) error {
	demands, err := sumByJournal(make([]demand, 0, 4), entries, reserved)
	if err != nil {
		return err
	}
	letReadersCatchUp(demands)
	rc := &receipt{done: done}
	rc.pending.Store(1) // so that done is not called before all are queued
	for ctx.Err() == nil {
		wait, err := enqueueAll(demands, entries, rc)
		if err != nil {
			return err
		}
		if wait.queue == nil {
			rc.settle(true)
			return nil
		}
		wait.sleep(ctx)
	}
	return ctx.Err()
}

// A demand is all that one Write wants of one journal.
type demand struct {
	queue     *queue
	events    int
	bytes     int64
	largest   int
	memoBytes int
	priority  int  // the most urgent
	reserved  bool // it may use the room that is kept for a stop
	drop      bool // the journal is full, and its policy drops new records
}

// sumByJournal returns the demands in the order in which their queues are locked.
func sumByJournal(demands []demand, entries []Entry, reserved bool) ([]demand, error) {
	for _, e := range entries {
		r := normalized(e.Record)
		if r.Count < 1 || r.Count > math.MaxInt32 || !validPriority(r.Priority) {
			return nil, fmt.Errorf("a record of %d events with priority %d is not valid", r.Count, r.Priority)
		}
		i, found := searchDemands(demands, e.Journal)
		if !found {
			demands = slices.Insert(demands, i, demand{queue: e.Journal.queue, priority: r.Priority, reserved: reserved})
		}
		d := &demands[i]
		if r.Memo != nil {
			d.memoBytes += r.Memo.Size()
		}
		d.events += r.Count
		d.bytes += r.diskCost()
		d.largest, d.priority = max(d.largest, len(r.Data)), min(d.priority, r.Priority)
	}
	return demands, nil
}

func searchDemands(demands []demand, j *Journal) (int, bool) {
	return slices.BinarySearchFunc(demands, j.queue.id, func(d demand, id uint64) int { return cmp.Compare(d.queue.id, id) })
}

func normalized(r Record) Record {
	r.Priority, r.logged = cmp.Or(r.Priority, DefaultPriority), logPlace{}
	if len(r.Note) > maxNote {
		r.Note = strings.ToValidUTF8(r.Note[:maxNote], "")
	}
	return r
}

// enqueueAll queues the entries if every journal has room. Otherwise it returns
// what to wait for. It holds all their queues' locks at once, which is what makes
// a write all or nothing.
func enqueueAll(demands []demand, entries []Entry, rc *receipt) (writerWait, error) {
	for _, d := range demands {
		d.queue.mu.Lock()
	}
	defer func() {
		for _, d := range demands {
			d.queue.mu.Unlock()
		}
	}()
	for i := range demands {
		if err := demands[i].queue.refusal(&demands[i]); err != nil {
			return writerWait{}, err
		}
	}
	for i := range demands {
		if wait := demands[i].queue.admitLocked(&demands[i]); wait.queue != nil {
			return wait, nil
		}
	}
	now := time.Now()
	for _, e := range entries {
		i, _ := searchDemands(demands, e.Journal)
		demands[i].queue.pushLocked(queued{normalized(e.Record), rc, now}, demands[i].drop)
	}
	for i := range demands {
		q := demands[i].queue
		q.shares.spend(&demands[i], q.limits().SegmentSize)
		q.work.Raise()
	}
	return writerWait{}, nil
}

// A receipt calls a Write's done when all its records are settled.
type receipt struct {
	pending atomic.Int64
	failed  atomic.Bool
	done    func(error)
}

func (r *receipt) settle(synced bool) {
	if !synced {
		r.failed.Store(true)
	}
	left := r.pending.Add(-1)
	switch {
	case left > 0 || r.done == nil:
	case r.failed.Load():
		r.done(ErrClosed)
	default:
		r.done(nil)
	}
}

// letReadersCatchUp has a writer that is just ahead of a reader wait briefly for
// room to keep its memos, since a record without one costs more to send.
func letReadersCatchUp(demands []demand) {
	const longestWait = 2 * time.Millisecond
	var timeout <-chan time.Time
	for _, d := range demands {
		for d.queue.readerIsJustBehind(d.memoBytes) {
			if timeout == nil {
				timeout = time.After(longestWait)
			}
			select {
			case <-d.queue.taken:
			case <-timeout:
				return
			}
		}
	}
}
