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

// A receipt settles one Write.
type receipt struct {
	pending atomic.Int64
	failed  atomic.Bool
	done    func(error)
}

func (r *receipt) settle(ok bool) {
	if !ok {
		r.failed.Store(true)
	}
	switch {
	case r.pending.Add(-1) > 0 || r.done == nil:
	case r.failed.Load():
		r.done(ErrClosed)
	default:
		r.done(nil)
	}
}

type queued struct {
	Record
	receipt *receipt
	since   time.Time // monotonic, unlike Time
}

// The queue holds records that have room and are not yet synced.
type queue struct {
	items   []queued
	events  int
	bytes   int64
	crowded bool // a writer is waiting for it to empty
}

// A demand is all that one Write wants of one journal.
type demand struct {
	journal  *Journal
	events   int
	bytes    int64
	largest  int
	memos    int  // their bytes
	priority int  // the most urgent
	reserved bool // it may use the room that is kept for a stop
	drop     bool
}

// Write queues all the entries or none, waiting while a journal under Block is
// full and holding no room in the others meanwhile.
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
	demands, err := gather(make([]demand, 0, 4), entries)
	if err != nil {
		return err
	}
	for i := range demands {
		demands[i].reserved = reserved
	}
	letReadersCatchUp(demands)
	rc := &receipt{done: done}
	rc.pending.Store(1)
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, d := range demands {
			d.journal.mu.Lock()
		}
		wait, err := admit(demands)
		if err == nil && wait.journal == nil {
			enqueue(demands, entries, rc)
		}
		for _, d := range demands {
			d.journal.mu.Unlock()
		}
		if err != nil {
			return err
		}
		if wait.journal == nil {
			rc.settle(true)
			return nil
		}
		wait.sleep(ctx)
	}
}

// gather sums entries by journal, in the order in which they are locked.
func gather(demands []demand, entries []Entry) ([]demand, error) {
	for _, e := range entries {
		r := normalized(e.Record)
		if r.Count < 1 || r.Count > math.MaxInt32 || r.Priority < 1 || r.Priority > maxPriority {
			return nil, fmt.Errorf("a record of %d events with priority %d is not valid", r.Count, r.Priority)
		}
		i, found := slices.BinarySearchFunc(demands, e.Journal, compareDemand)
		if !found {
			demands = slices.Insert(demands, i, demand{journal: e.Journal, priority: r.Priority})
		}
		d := &demands[i]
		if r.Memo != nil {
			d.memos += r.Memo.Size()
		}
		d.events += r.Count
		d.bytes += cost(&r)
		d.largest, d.priority = max(d.largest, len(r.Data)), min(d.priority, r.Priority)
	}
	return demands, nil
}

func compareDemand(d demand, j *Journal) int { return cmp.Compare(d.journal.id, j.id) }

func normalized(r Record) Record {
	r.Priority, r.logged = cmp.Or(r.Priority, DefaultPriority), logPlace{}
	if len(r.Note) > maxNote {
		r.Note = strings.ToValidUTF8(r.Note[:maxNote], "")
	}
	return r
}

// A pause is what a writer waits for before it tries again.
type pause struct {
	journal *Journal
	changed <-chan struct{}
	forRoom *contender
	poll    bool // room is being kept for a writer that may not come back
}

func (p pause) sleep(ctx context.Context) {
	var timeout <-chan time.Time
	if p.poll {
		timeout = time.After(shareGrace)
	}
	select {
	case <-p.changed:
	case <-timeout:
	case <-ctx.Done():
	}
	if p.forRoom != nil {
		p.journal.mu.Lock()
		p.journal.blocked--
		p.forRoom.leave()
		p.journal.mu.Unlock()
		signal(p.journal.work)
	}
}

// admit decides on demands whose journals are all locked. It returns the zero
// pause if they may be queued.
func admit(demands []demand) (pause, error) {
	for _, d := range demands {
		switch lim := &d.journal.limits; {
		case d.journal.closed:
			return pause{}, ErrClosed
		case d.journal.readOnly:
			return pause{}, ErrReadOnly
		case d.largest > lim.maxRecord:
			return pause{}, fmt.Errorf("a record of %d bytes is %w, which allows %d", d.largest, ErrTooLarge, lim.maxRecord)
		case d.bytes > lim.capacity:
			return pause{}, fmt.Errorf("a write of %d bytes is %w", d.bytes, ErrTooLarge)
		}
	}
	for i := range demands {
		if p := demands[i].journal.admit(&demands[i]); p.journal != nil {
			return p, nil
		}
	}
	return pause{}, nil
}

func (j *Journal) admit(d *demand) pause {
	q, lim := &j.queue, &j.limits
	// Whatever is not too large fits an empty journal.
	empty := j.totals.live == 0 && len(q.items) == 0
	free := j.free(d.bytes)
	d.drop = lim.WhenFull == DropNewest && !empty && d.bytes > free
	if d.drop {
		return pause{}
	}
	if lim.WhenFull == Block && !empty && !(d.reserved && d.bytes <= free+j.reserve()) && !j.shares.allow(d, free, lim.SegmentSize) {
		j.blocked++
		if !j.full {
			j.full = true
			signal(j.work)
		}
		return pause{j, j.nextChange(), j.shares.join(d, lim.SegmentSize), d.bytes <= free}
	}
	if len(q.items) > 0 && (q.events+d.events > lim.BufferSize || q.bytes+d.bytes > j.memory.mostQueued()) {
		if !q.crowded {
			q.crowded = true
			signal(j.work)
		}
		return pause{journal: j, changed: j.nextChange()}
	}
	return pause{}
}

// free returns the room for new records, counting retained ones as gone. It
// allows for the tables that the queue and extra more bytes can end up in.
func (j *Journal) free(extra int64) int64 {
	seals := 2 + 2*(j.queue.bytes+extra)/j.limits.SegmentSize
	tables := seals * int64(len(j.lanes)+1)
	return j.limits.capacity - j.totals.live - j.queue.bytes - tables*tableOverhead
}

// reserve returns the room beyond capacity that a stop may use. It is the part
// of the working space that edits and damaged files are not using.
func (j *Journal) reserve() int64 {
	return max(2*j.limits.slack-max(j.limits.SegmentSize, j.edits.size)-j.asideSize, 0)
}

func enqueue(demands []demand, entries []Entry, rc *receipt) {
	now := time.Now()
	for _, e := range entries {
		j, r := e.Journal, normalized(e.Record)
		if i, _ := slices.BinarySearchFunc(demands, j, compareDemand); demands[i].drop {
			j.counts.DroppedFull += int64(r.Count)
			j.full = true
			if r.Memo != nil {
				r.Memo.Release()
			}
			continue
		}
		r.Seq, r.Time = j.nextSeq, now.Round(0)
		j.nextSeq++
		j.lane(r.Priority)
		j.noteSource(&r)
		j.memory.writing.SetMember(true)
		j.memos.keep(&r, j.memoRoom())
		rc.pending.Add(1)
		j.queue.items = append(j.queue.items, queued{r, rc, now})
		j.queue.events += r.Count
		j.queue.bytes += cost(&r)
	}
	for i := range demands {
		j := demands[i].journal
		j.shares.spend(&demands[i], j.limits.SegmentSize)
		signal(j.work)
	}
}
