package journal

import (
	"errors"
	"fmt"
	"time"
)

// This file is what the journal's goroutine does between commits.

const (
	// idleAfter is how long after its last use a journal gives back memory.
	idleAfter = 5 * time.Second

	subjectSize = "journal"
	subjectDisk = "journal disk"
)

var errUndeletable = errors.New("files that are no longer needed cannot be removed")

// upkeepState is what one round of upkeep remembers for the next.
type upkeepState struct {
	limits      *limits
	expiryDue   time.Time
	reported    Stats
	delivered   int64     // the count of delivered events,
	deliveredAt time.Time // and when it was last seen to grow
}

// doUpkeep does whatever is due besides commits, and returns when more will be,
// or zero if nothing will.
func (d *disk) doUpkeep() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, u := time.Now(), &d.upkeep
	if lim := d.limits(); lim != u.limits {
		u.limits, u.expiryDue, d.tables.retainedDue = lim, time.Time{}, now
	}
	due := earliest(d.expire(now), d.followReader(now))
	sealDue, err := d.updateFiles(now)
	due = earliest(earliest(due, sealDue), d.restIfIdle(now))
	d.tables.sweep()
	if err != nil {
		d.report.Warn("the journal could not update its files and will try again", "dir", d.dir.path, "cause", err.Error())
		d.lastChange = now
	}
	if err != nil || len(d.tables.obsolete) > 0 {
		due = earliest(due, now.Add(longestRetryWait))
	}
	d.reportState()
	return earliest(due, d.tables.retainedDue)
}

// updateFiles saves acknowledgements, and frees the disk that the limits ask for.
// It returns when the head has to be sealed for its age.
func (d *disk) updateFiles(now time.Time) (sealDue time.Time, err error) {
	used, lim := d.index.usage(), d.limits()
	if d.index.unsaved.Load() {
		err = d.saveLedger(d.ledger.ceiling, false)
	}
	if used.segments > lim.capacity {
		err = errors.Join(err, d.makeRoom(0))
	}
	switch {
	case used.head == 0:
	case !d.head.isOpen() && used.waiting.records == 0:
		err = errors.Join(err, d.head.seal()) // this needs no free disk now
	case !d.head.isOpen() || lim.headLife() == 0:
	case now.Before(d.head.since.Add(lim.headLife())):
		sealDue = d.head.since.Add(lim.headLife())
	default:
		err = errors.Join(err, d.head.seal())
	}
	return sealDue, err
}

// expire drops waiting records that are past MaxAge, and returns when it is next needed.
func (d *disk) expire(now time.Time) time.Time {
	u, maxAge := &d.upkeep, d.limits().MaxAge
	if maxAge <= 0 || now.Before(u.expiryDue) {
		return u.expiryDue
	}
	for _, l := range d.index.allLanes() {
		for request := d.index.expire(l); request != nil; request = d.index.expire(l) {
			records, err := d.load(request.segment, request.from, request.budget)
			if err != nil || !d.index.expireRecords(request, records) {
				break
			}
		}
	}
	u.expiryDue = time.Time{}
	if oldest := d.index.stats().Oldest; !oldest.IsZero() {
		// It works in steps, or a backlog would wake the journal for each record.
		u.expiryDue = now.Add(max(oldest.Add(maxAge).Sub(now), min(maxAge/16, time.Second)))
	}
	return u.expiryDue
}

// followReader puts the reader in the pool of memory that suits it, and returns
// when that may change with no further acknowledgement.
func (d *disk) followReader(now time.Time) time.Time {
	u, stats := &d.upkeep, d.index.stats()
	if stats.Delivered != u.delivered {
		u.delivered, u.deliveredAt = stats.Delivered, now
	}
	sending := now.Sub(u.deliveredAt) < idleAfter
	d.memory.sending.SetMember(sending)
	// An empty journal counts too, since one batch may reach them all at once.
	d.memory.waiting.SetMember(!sending)
	if sending {
		return u.deliveredAt.Add(idleAfter)
	}
	if d.memos.size() > d.memory.mostMemos() {
		d.memos.releaseAll()
	}
	return time.Time{}
}

// restIfIdle merges the edits and gives back the memory of a journal that is not
// being changed. It returns when the journal will count as idle.
func (d *disk) restIfIdle(now time.Time) time.Time {
	if d.lastChange.IsZero() && d.index.usage().edited { // a read has found damage
		d.lastChange = now
	}
	if d.lastChange.IsZero() {
		return time.Time{}
	}
	if now.Sub(d.lastChange) < idleAfter {
		return d.lastChange.Add(idleAfter)
	}
	if d.queue.isEmpty() {
		d.memos.releaseAll()
	}
	err := d.restoreDir()
	if err == nil {
		err = d.mergeEdits()
		if !d.head.isSmall() {
			err = errors.Join(err, d.head.sealAndClose())
		}
	}
	d.index.dropLoggedData()
	d.queue.leaveWritingPool(d.head.store != nil)
	if err != nil {
		d.lastChange = now
		return now.Add(idleAfter)
	}
	d.lastChange = time.Time{}
	return time.Time{}
}

// makeRoom removes files until size more bytes fit: first delivered ones, and then
// under DropOldest waiting ones. Under the other policies, the queue has admitted
// only what the first make room for.
func (d *disk) makeRoom(size int64) error {
	for {
		used, lim := d.index.usage(), d.limits()
		if used.segments+size <= lim.capacity {
			return nil
		}
		dropsOldest := lim.WhenFull == DropOldest
		progress := d.tables.sortEmptied() || d.tables.evictRetained() || dropsOldest && d.dropOldest()
		obsolete := len(d.tables.obsolete) > 0
		removed := d.tables.removeObsolete()
		switch {
		case progress, obsolete && removed:
		case obsolete:
			return errUndeletable
		case used.head > 0 && (used.segments > used.live || dropsOldest):
			if err := d.head.seal(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

// dropOldest drops the oldest sealed segment, and reports whether there was one.
func (d *disk) dropOldest() bool {
	oldest := d.index.oldestSealed()
	if oldest == nil {
		return false
	}
	events := d.tables.discard(oldest)
	d.index.count(func(s *Stats) { s.DroppedFull += events })
	d.queue.full.Store(true)
	return true
}

// reportState tells the operator what has changed since the last time.
func (d *disk) reportState() {
	d.queue.updateFull()
	before, now, lim := d.upkeep.reported, d.index.stats(), d.limits()
	now.Full = d.queue.full.Load()
	d.upkeep.reported = now

	if now.Full && !before.Full {
		d.report.Broken(subjectSize, fmt.Errorf("%s has reached its max_size of %d MiB, and when_full is %q", d.dir.path, lim.MaxSize>>20, lim.WhenFull),
			"bring the destination back, or raise max_size")
	} else if before.Full && !now.Full {
		d.report.Healed(subjectSize)
	}
	d.report.SetFault(subjectDisk, d.commits.failure, "free space or repair the disk; writers wait, and resume by themselves")
	if now.DroppedFull > before.DroppedFull {
		d.report.Warn("the journal is full and drops events", "when_full", string(lim.WhenFull), "dropped", now.DroppedFull)
	}
	if now.DroppedAge > before.DroppedAge {
		d.report.Warn("the journal drops events older than its max_age", "dropped", now.DroppedAge)
	}
}
