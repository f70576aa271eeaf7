package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
)

// chores is the state of the journal's goroutine. It is under the disk lock.
type chores struct {
	limits    limits // as of this round
	abandoned bool   // the head directory has files, and no open store
	group     []queued

	failure error // why the last commit failed
	backoff time.Duration
	retry   time.Time

	headSince time.Time // when the head got its first record
	active    time.Time // the last commit or edit; zero once idle
	ageDue    time.Time
	keptDue   time.Time
	kept      []*segment // retained, in order of delivery
	trash     []leftover
	badLogs   []string

	reported Stats
}

// run does all the writing. It sleeps without a timer when nothing is due.
func (j *Journal) run() {
	defer close(j.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-j.work:
		case <-timer.C:
		}
		j.mu.Lock()
		closing := j.closed
		j.mu.Unlock()
		if closing {
			j.closeErr = j.shutDown()
			return
		}
		if j.readOnly {
			continue
		}
		due := j.commitDue()
		if !due.IsZero() && !due.After(time.Now()) {
			j.commit()
		}
		if due = earliest(j.tidy(), j.commitDue()); due.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(due))
		}
	}
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// commitDue returns when the queue is to be written, or zero if it is empty.
func (j *Journal) commitDue() time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	q := &j.queue
	switch {
	case len(q.items) == 0:
		return time.Time{}
	case j.failing:
		return j.chores.retry
	case q.crowded:
		return q.items[0].since
	}
	return q.items[0].since.Add(j.limits.FlushInterval)
}

// lockDisk takes the disk lock and notes the limits to work by.
func (j *Journal) lockDisk() {
	j.disk.Lock()
	j.mu.Lock()
	defer j.mu.Unlock()
	c := &j.chores
	if c.limits.MaxAge != j.limits.MaxAge || c.limits.Retain != j.limits.Retain {
		c.ageDue, c.keptDue = time.Time{}, time.Now()
	}
	c.limits = j.limits
}

// commit syncs as much of the queue as the head has room for, and reports
// whether that worked. On a failure the records stay queued.
func (j *Journal) commit() bool {
	j.lockDisk()
	c := &j.chores
	group, err := j.writeGroup()
	j.mu.Lock()
	c.failure, j.failing = err, err != nil
	if err != nil {
		c.backoff = min(max(2*c.backoff, firstRetry), lastRetry)
		c.retry = time.Now().Add(c.backoff)
	} else {
		c.backoff, c.active = 0, time.Now()
		j.publish(group)
	}
	j.mu.Unlock()
	j.disk.Unlock()
	if err == nil {
		signal(j.readable)
		for _, item := range group {
			item.receipt.settle(true)
		}
	}
	clear(group)
	return err == nil
}

func (j *Journal) writeGroup() ([]queued, error) {
	group, size := j.nextGroup()
	if len(group) == 0 || !j.hasHead() {
		if err := j.turn(); err != nil {
			return nil, err
		}
		group, size = j.nextGroup()
	}
	if err := j.makeRoom(size); err != nil {
		return group, err
	}
	last := group[len(group)-1].Seq
	if err := j.lease(last); err != nil {
		return group, err
	}
	if err := j.saveOrder(); err != nil {
		return group, err
	}
	if err := j.readyHead(); err != nil {
		return group, err
	}
	began := time.Now()
	var err error
	if j.head != nil {
		err = j.head.commit(group)
	} else {
		err = j.log.commit(group)
	}
	j.syncTime.Store((3*j.syncTime.Load() + int64(time.Since(began))) / 4)
	if err != nil {
		j.closeHead()
		return group, err
	}
	j.ledger.noteSynced(last + 1)
	return group, nil
}

// hasHead reports whether a store or a plain log is open for records.
func (j *Journal) hasHead() bool { return j.head != nil || j.log.takesRecords() }

// readyHead opens a store, or a plain log if there is not the memory for one.
func (j *Journal) readyHead() (err error) {
	c := &j.chores
	j.mu.Lock()
	affordable := j.memory.affordsStore(c.limits.SegmentSize)
	j.mu.Unlock()
	if j.head != nil && (j.head.segmentSize != c.limits.SegmentSize || !affordable) {
		if err := j.retireHead(); err != nil {
			return err
		}
	}
	switch {
	case j.hasHead():
	case affordable:
		j.head, err = openHead(j.fs, j.path(headDir), c.limits.SegmentSize)
		c.abandoned = err != nil
	default:
		j.log, err = createPlainLog(j.fs, j.path(headDir))
		c.abandoned = true
	}
	return err
}

// nextGroup returns a copy of the queue's front that fits in the head, and the
// disk it will take. An empty head takes one record of any size.
func (j *Journal) nextGroup() (group []queued, size int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	group = j.chores.group[:0]
	if j.log.takesRecords() && j.log.records >= j.memory.mostHeld() {
		return group, 0
	}
	var counted [maxPriority + 1]bool
	for _, item := range j.queue.items {
		more := cost(&item.Record)
		if l := j.lane(item.Priority); !counted[l.priority] && (len(l.segments) == 0 || !l.segments[len(l.segments)-1].takesRecords()) {
			more += tableOverhead
		}
		if filled := j.totals.head - j.totals.resting + size; filled > 0 && filled+more > j.chores.limits.SegmentSize {
			break
		}
		counted[item.Priority] = true
		group, size = append(group, item), size+more
	}
	j.chores.group = group
	return group, size
}

// publish moves synced records from the queue to the reader. It needs both locks.
func (j *Journal) publish(group []queued) {
	if j.totals.head == 0 {
		j.chores.headSince = time.Now()
	}
	q := &j.queue
	for _, item := range group {
		j.hold(j.withinMemory(item.Record))
		j.syncedSeq = item.Seq + 1
		j.counts.Written += int64(item.Count)
		q.events -= item.Count
		q.bytes -= cost(&item.Record)
	}
	q.items = slices.Delete(q.items, 0, len(group))
	q.crowded = q.crowded && len(q.items) > 0
	j.broadcast()
}

func (j *Journal) shutDown() error {
	if j.readOnly {
		return nil
	}
	for !j.commitDue().IsZero() && j.commit() {
	}
	j.mu.Lock()
	unwritten := j.queue.items
	j.queue = queue{}
	j.memos.releaseAll()
	j.memory.leave()
	j.mu.Unlock()
	for _, item := range unwritten {
		item.receipt.settle(false)
	}

	j.lockDisk()
	defer j.disk.Unlock()
	j.resolveEarlyAcks()
	err := j.restoreDir()
	if err == nil {
		// If these fail, the log and the edits stay, and the next Open reads them.
		_, _, _ = j.retireHead(), j.fold(), j.saveOrder()
		j.sweep()
		err = j.saveLedger(j.nextSeq, true)
	}
	j.closeHead()
	j.closePlainLog()
	if j.ledger.length == 0 && j.syncedSeq == 1 {
		err = nil // it never had room, and so has nothing to save
	} else if err != nil {
		err = fmt.Errorf("journal %s: could not save what was delivered, so some of it will be sent again: %w", j.dir, err)
	}
	if j.ledger.file != nil {
		err = cmp.Or(err, j.ledger.file.Close())
	}
	if j.lock != nil {
		err = errors.Join(err, j.lock.Close())
	}
	return err
}
