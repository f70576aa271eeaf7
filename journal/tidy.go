package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// idleAfter is how long after its last write a journal gives back memory.
	idleAfter = 5 * time.Second
	// smallHead is how much a head can take before its memtable grows.
	smallHead = 128 << 10

	subjectSize = "journal"
	subjectDisk = "journal disk"
)

var errUndeletable = errors.New("files that are no longer needed cannot be removed")

// A leftover is a file that is to be removed.
type leftover struct {
	name    string
	segment *segment // whose size it is, if any
}

// tidy does whatever is due besides commits, and returns when more will be.
func (j *Journal) tidy() (due time.Time) {
	j.lockDisk()
	defer j.disk.Unlock()
	c := &j.chores
	j.resolveEarlyAcks()
	due = j.expire()

	j.mu.Lock()
	unsaved, inHead := j.unsaved, j.totals.head > 0
	delivered := j.totals.waiting.records == 0
	over := j.totals.used > c.limits.capacity
	due = earliest(due, j.followReader(time.Now()))
	if !j.memory.sending.Member() && j.memos.bytes > j.memory.mostMemos() {
		j.memos.releaseAll()
	}
	j.mu.Unlock()

	var err error
	if unsaved {
		err = j.saveLedger(j.ledger.ceiling, false)
	}
	if over {
		err = errors.Join(err, j.makeRoom(0))
	}
	now := time.Now()
	if life := c.limits.headLife(); inHead && life > 0 && j.hasHead() {
		if end := c.headSince.Add(life); now.Before(end) {
			due = earliest(due, end)
		} else {
			err = errors.Join(err, j.seal())
		}
	}
	if c.abandoned && !j.hasHead() && inHead && delivered {
		err = errors.Join(err, j.rescue())
	}
	if !c.active.IsZero() && now.Sub(c.active) >= idleAfter {
		j.rest()
	}
	if !c.active.IsZero() {
		due = earliest(due, c.active.Add(idleAfter))
	}
	j.sweep()
	if err != nil {
		j.report.Warn("the journal could not update its files and will try again", "dir", j.dir, "cause", err.Error())
		c.active = now
	}
	if err != nil || len(c.trash) > 0 {
		due = earliest(due, now.Add(lastRetry))
	}
	j.reportState()
	return earliest(due, c.keptDue)
}

// rest gives back the memory of a journal that is not being written to.
func (j *Journal) rest() {
	j.mu.Lock()
	if len(j.queue.items) == 0 {
		j.memos.releaseAll()
	}
	j.mu.Unlock()
	err := j.restoreDir()
	if err == nil {
		err = j.fold()
		if !j.headIsSmall() {
			err = errors.Join(err, j.retireHead())
		}
	}
	j.mu.Lock()
	j.dropLoggedData()
	j.memory.writing.SetMember(j.head != nil || len(j.queue.items) > 0)
	j.mu.Unlock()
	if j.chores.active = (time.Time{}); err != nil {
		j.chores.active = time.Now()
	}
}

// headIsSmall reports whether the head is open, and not worth a segment yet.
func (j *Journal) headIsSmall() bool {
	return j.head != nil && j.head.written <= smallHead || j.log.takesRecords() && j.log.length <= smallHead
}

// sweep retains or removes the segments that have been delivered.
func (j *Journal) sweep() {
	c := &j.chores
	j.mu.Lock()
	spent := j.spent
	j.spent = nil
	j.mu.Unlock()
	now := time.Now()
	for _, s := range spent {
		if s.gone {
			continue
		}
		if c.limits.Retain > 0 && j.retain(s, now) {
			c.kept = append(c.kept, s)
			c.keptDue = earliest(c.keptDue, j.keptUntil(s))
		} else {
			j.throwAway(s)
		}
	}
	if !c.keptDue.IsZero() && !now.Before(c.keptDue) {
		c.keptDue = time.Time{}
		c.kept = slices.DeleteFunc(c.kept, func(s *segment) bool {
			if until := j.keptUntil(s); now.Before(until) {
				c.keptDue = earliest(c.keptDue, until)
			} else {
				j.throwAway(s)
			}
			return s.gone
		})
	}
	// Space does not allow retaining on a disk that takes no writes.
	if c.failure != nil {
		j.evictRetained()
	}
	j.emptyTrash()
}

// retain puts the time of delivery in the name of s, where a restart finds it.
func (j *Journal) retain(s *segment, now time.Time) bool {
	if s.finished != 0 {
		return true
	}
	name := s.summary
	name.finished = now.UnixNano()
	if j.fs.Rename(j.path(s.name()), j.path(name.name())) != nil {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s.finished = name.finished
	return true
}

func (j *Journal) keptUntil(s *segment) time.Time {
	lim := &j.chores.limits
	until := time.Unix(0, s.finished).Add(lim.Retain)
	if lim.MaxAge > 0 {
		return earliest(until, time.Unix(0, s.newest).Add(lim.MaxAge))
	}
	return until
}

func (j *Journal) evictRetained() bool {
	c := &j.chores
	if len(c.kept) == 0 {
		return false
	}
	j.throwAway(c.kept[0])
	c.kept = c.kept[1:]
	return true
}

// throwAway queues a sealed segment for removal, and returns the events that
// were waiting in it.
func (j *Journal) throwAway(s *segment) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s.gone {
		return 0
	}
	events := s.waiting.events
	j.detach(s)
	j.chores.trash = append(j.chores.trash, leftover{s.name(), s})
	return events
}

func (j *Journal) emptyTrash() {
	c := &j.chores
	c.trash = slices.DeleteFunc(c.trash, func(f leftover) bool {
		if f.segment != nil && f.segment.damaged {
			j.moveAside(j.path(f.name))
		}
		if err := ignoreMissing(j.fs.Remove(j.path(f.name))); err != nil {
			j.report.Warn("the journal could not remove a file and will try again", "cause", err.Error())
			return false
		}
		if f.segment != nil {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.release(f.segment)
		}
		return true
	})
}

// makeRoom removes files until size more bytes fit: retained ones, and then
// under DropOldest waiting ones. Under the other policies Write has seen to it
// that the first are enough.
func (j *Journal) makeRoom(size int64) error {
	c := &j.chores
	for {
		j.mu.Lock()
		fits, inHead := j.totals.used+size <= c.limits.capacity, j.totals.head > 0
		spent, reclaimable := len(j.spent) > 0, j.totals.used > j.totals.live
		j.mu.Unlock()
		switch {
		case fits:
			return nil
		case spent:
			j.sweep()
		case j.evictRetained() || c.limits.WhenFull == DropOldest && j.dropOldest():
			j.emptyTrash()
		case len(c.trash) > 0:
			if j.emptyTrash(); len(c.trash) > 0 {
				return errUndeletable
			}
		case inHead && (reclaimable || c.limits.WhenFull == DropOldest):
			if err := j.seal(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

// dropOldest drops the oldest sealed segment, and reports whether there was one.
func (j *Journal) dropOldest() bool {
	j.mu.Lock()
	var oldest *segment
	for _, l := range j.lanes {
		if s := l.waitingFrom(0); s != nil && s.sealed && (oldest == nil || s.first < oldest.first) {
			oldest = s
		}
	}
	j.mu.Unlock()
	if oldest == nil {
		return false
	}
	events := j.throwAway(oldest)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts.DroppedFull += events
	j.full = true
	return true
}

// reportState tells the operator what has changed since the last time.
func (j *Journal) reportState() {
	c := &j.chores
	j.mu.Lock()
	// Some way below the limit, so that steady pressure is reported only once.
	if j.full && j.blocked == 0 && j.free(0) >= min(max(4*c.limits.SegmentSize, c.limits.capacity/50), c.limits.capacity/2) {
		j.full = false
	}
	now := j.counts
	now.Full = j.full
	j.mu.Unlock()
	before := c.reported
	c.reported = now

	if now.Full && !before.Full {
		j.report.Broken(subjectSize, fmt.Errorf("%s has reached its max_size of %d MiB, and when_full is %q", j.dir, c.limits.MaxSize>>20, c.limits.WhenFull),
			"bring the destination back, or raise max_size")
	} else if before.Full && !now.Full {
		j.report.Healed(subjectSize)
	}
	if c.failure != nil {
		j.report.Broken(subjectDisk, c.failure, "free space or repair the disk; writers wait, and resume by themselves")
	} else {
		j.report.Healed(subjectDisk)
	}
	if now.DroppedFull > before.DroppedFull {
		j.report.Warn("the journal is full and drops events", "when_full", string(c.limits.WhenFull), "dropped", now.DroppedFull)
	}
	if now.DroppedAge > before.DroppedAge {
		j.report.Warn("the journal drops events older than its max_age", "dropped", now.DroppedAge)
	}
}
