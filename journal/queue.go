package journal

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A queue admits records, numbers them, and holds them until they are synced.
//
// Its lock guarantees that a record is admitted only if there is room on disk for
// it and for everything queued before it, and that records reach the disk in the
// order of their numbers. Methods that end in Locked need that lock held.
type queue struct {
	*shared
	id    uint64 // a write to several journals locks their queues in this order
	index *index
	// full says that the journal has reached its size, and has not recovered since.
	full atomic.Bool

	mu      sync.Mutex
	items   []queued
	events  int
	bytes   int64
	nextSeq uint64
	crowded bool // a writer is waiting for the queue to empty
	shares  shares
	blocked int // writers that are waiting for room on disk
}

type queued struct {
	Record
	receipt *receipt
	since   time.Time // monotonic, unlike Time
}

var lastQueueID atomic.Uint64

// refusal returns the reason why a demand can never be met, if there is one.
func (q *queue) refusal(d *demand) error {
	lim := q.limits()
	switch {
	case q.closed.Load():
		return ErrClosed
	case q.readOnly:
		return ErrReadOnly
	case d.largest > lim.maxRecord:
		return fmt.Errorf("a record of %d bytes is %w, which allows %d", d.largest, ErrTooLarge, lim.maxRecord)
	case d.bytes > lim.capacity:
		return fmt.Errorf("a write of %d bytes is %w", d.bytes, ErrTooLarge)
	}
	return nil
}

// admitLocked returns what d has to wait for, or the zero writerWait if nothing.
func (q *queue) admitLocked(d *demand) writerWait {
	changed := q.changed.Next()
	lim, used := q.limits(), q.index.usage()
	free := q.freeLocked(used, d.bytes)
	// Whatever is not too large fits an empty journal.
	empty := used.live == 0 && len(q.items) == 0
	d.drop = lim.WhenFull == DropNewest && !empty && d.bytes > free
	if d.drop {
		return writerWait{}
	}
	fitsReserve := d.reserved && d.bytes <= free+lim.reserve(used)
	if lim.WhenFull == Block && !empty && !fitsReserve && !q.shares.allow(d, free, lim.SegmentSize) {
		q.blocked++
		if !q.full.Load() {
			q.full.Store(true)
			q.work.Raise()
		}
		return writerWait{q, changed, q.shares.join(d, lim.SegmentSize), d.bytes <= free}
	}
	if len(q.items) > 0 && (q.events+d.events > lim.BufferSize || q.bytes+d.bytes > q.memory.mostQueued()) {
		if !q.crowded {
			q.crowded = true
			q.work.Raise()
		}
		return writerWait{queue: q, changed: changed}
	}
	return writerWait{}
}

// freeLocked returns the room for new records, counting retained ones as gone. It
// allows for the tables that the queue, and extra more bytes, can end up in.
func (q *queue) freeLocked(used usage, extra int64) int64 {
	lim := q.limits()
	seals := 2 + 2*(q.bytes+extra)/lim.SegmentSize
	tables := seals * int64(used.lanes+1)
	return lim.capacity - used.live - q.bytes - tables*tableOverhead
}

// pushLocked queues a record that has been admitted, or drops it.
func (q *queue) pushLocked(item queued, drop bool) {
	r := &item.Record
	if drop {
		q.index.count(func(s *Stats) {
			s.DroppedFull, s.DroppedNew = s.DroppedFull+int64(r.Count), s.DroppedNew+int64(r.Count)
		})
		q.full.Store(true)
		if r.Memo != nil {
			r.Memo.Release()
		}
		return
	}
	r.Seq, r.Time = q.nextSeq, item.since.Round(0)
	q.nextSeq++
	q.index.expect(r)
	q.memory.writing.SetMember(true)
	q.memos.keep(r, q.memory)
	item.receipt.pending.Add(1)
	q.items = append(q.items, item)
	q.events += r.Count
	q.bytes += r.diskCost()
}

// A writerWait is what a writer waits for before it tries again.
type writerWait struct {
	queue   *queue
	changed <-chan struct{} // closed at the first change after there was no room
	forRoom *contender      // nil if only the queue is full, and not the disk
	poll    bool            // room is being kept for a writer that may not come back
}

func (w writerWait) sleep(ctx context.Context) {
	q := w.queue
	var timeout <-chan time.Time
	if w.poll {
		timeout = time.After(shareGrace)
	}
	select {
	case <-w.changed:
	case <-timeout:
	case <-ctx.Done():
	}
	if w.forRoom != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.blocked--
		w.forRoom.leave()
		q.work.Raise()
	}
}

// readerIsJustBehind reports whether memos of this size would fit if the reader
// took a few more records. One that is far behind is slow or has stopped. On a
// slow disk the reader waits too, and more records should join the next fsync.
func (q *queue) readerIsJustBehind(memoBytes int) bool {
	const mostUnread, slowSync = 64, 5 * time.Millisecond
	if memoBytes == 0 || q.memos.size() == 0 || q.memos.fits(memoBytes, q.memory) {
		return false
	}
	return q.index.unread() <= mostUnread && q.limits().FlushInterval+time.Duration(q.syncTime.Load()) < slowSync
}

// due returns when the queue is to be written, or zero if it is empty.
func (q *queue) due() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.items) == 0:
		return time.Time{}
	case q.crowded:
		return q.items[0].since
	}
	return q.items[0].since.Add(q.limits().FlushInterval)
}

// front extends group to be the first records, as far as they fit in a head of this
// size, and returns the disk that they will take. An empty head takes one record
// of any size. The records stay queued until publish.
func (q *queue) front(group []queued, headSize int64) (_ []queued, size int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	used := q.index.usage()
	var counted [maxPriority + 1]bool
	for i, item := range q.items {
		more := item.diskCost()
		if !counted[item.Priority] && !q.index.hasOpenSegment(item.Priority) {
			more += tableOverhead
		}
		filled := used.head - used.deferred + size
		if i == len(group) {
			if filled > 0 && filled+more > headSize {
				break
			}
			group = append(group, item)
		}
		counted[item.Priority], size = true, size+more
	}
	return group, size
}

// holdsMoreThan reports whether more records than this are queued, or a writer waits for
// the queue to empty.
func (q *queue) holdsMoreThan(records int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items) > records || q.crowded
}

// publish moves the first records, which have been synced, to the index.
func (q *queue) publish(group []queued) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.index.add(group)
	for _, item := range group {
		q.events -= item.Count
		q.bytes -= item.diskCost()
	}
	q.items = slices.Delete(q.items, 0, len(group))
	q.crowded = q.crowded && len(q.items) > 0
	q.changed.Notify()
}

// close admits nothing more. What is queued stays, to be written.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed.Store(true)
	q.changed.Notify()
}

// abandon fails the writes that the disk did not take before the journal closed.
func (q *queue) abandon() {
	q.mu.Lock()
	unwritten := q.items
	q.items, q.events, q.bytes = nil, 0, 0
	q.mu.Unlock()
	for _, item := range unwritten {
		item.receipt.settle(false)
	}
}

// position returns the next record's seq, and the disk that queued records will take.
func (q *queue) position() (nextSeq uint64, bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.nextSeq, q.bytes
}

func (q *queue) isEmpty() bool { return q.due().IsZero() }

// updateFull ends the state of being full, but only some way below the limit, so
// that steady pressure is reported once.
func (q *queue) updateFull() {
	q.mu.Lock()
	defer q.mu.Unlock()
	lim := q.limits()
	margin := min(max(4*lim.SegmentSize, lim.capacity/50), lim.capacity/2)
	if q.full.Load() && q.blocked == 0 && q.freeLocked(q.index.usage(), 0) >= margin {
		q.full.Store(false)
	}
}

// leaveWritingPool gives up the journal's share of memory, unless it has just
// been written to.
func (q *queue) leaveWritingPool(needed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.memory.writing.SetMember(needed || len(q.items) > 0)
}
