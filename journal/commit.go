package journal

import (
	"slices"
	"time"
)

// This file is how queued records become durable.

const (
	firstRetryWait   = 20 * time.Millisecond
	longestRetryWait = time.Second

	// syncInterval is the least time from one fsync to the next, if nobody waits for it.
	// It is what a steady trickle from a socket adds to its latency.
	syncInterval = 6 * time.Millisecond
)

// commitState belongs to the journal's goroutine.
type commitState struct {
	group     []queued // reused from one commit to the next
	failure   error    // why the last commit failed
	retryWait time.Duration
	retryAt   time.Time
	syncedAt  time.Time
	syncTimer *time.Timer
}

// commitDue returns when the queue is to be written, or zero if it is empty.
func (d *disk) commitDue() time.Time {
	due := d.queue.due()
	if !due.IsZero() && d.commits.failure != nil {
		return d.commits.retryAt
	}
	return due
}

// commit syncs as much of the queue as the head has room for, and tells the reader
// and the writers. If that fails, the records stay queued for another try.
func (d *disk) commit() {
	c := &d.commits
	d.mu.Lock()
	c.failure = d.writeGroup()
	d.failing.Store(c.failure != nil)
	if c.failure == nil {
		d.lastChange = time.Now()
		d.queue.publish(c.group)
	}
	d.mu.Unlock()
	defer clear(c.group)
	if c.failure != nil {
		c.retryWait = min(max(2*c.retryWait, firstRetryWait), longestRetryWait)
		c.retryAt = time.Now().Add(c.retryWait)
		return
	}
	c.retryWait = 0
	d.readable.Raise()
	d.tellObserver(false)
	for _, item := range c.group {
		item.receipt.settle(true)
	}
}

// writeGroup chooses the group of records, and makes it durable. Whatever has to
// hold after a crash if they do is written before them.
func (d *disk) writeGroup() error {
	c, segmentSize := &d.commits, d.limits().SegmentSize
	var size int64
	c.group, size = d.queue.front(c.group[:0], segmentSize)
	if len(c.group) == 0 || !d.head.hasRoom() {
		if err := d.head.rotate(); err != nil {
			return err
		}
		c.group, size = d.queue.front(c.group[:0], segmentSize)
	}
	if err := d.makeRoom(size); err != nil {
		return err
	}
	if err := d.reserveSeq(c.group[len(c.group)-1].Seq); err != nil {
		return err
	}
	if err := d.saveOrder(); err != nil {
		return err
	}
	d.tellObserver(false) // the log may be written over an old one
	if err := d.head.append(c.group, true, segmentSize); err != nil {
		return err
	}
	if err := d.extendGroup(segmentSize); err != nil {
		return err
	}
	c.syncedAt = time.Now()
	if err := d.head.sync(); err != nil {
		return err
	}
	d.ledger.noteSynced(c.group[len(c.group)-1].Seq + 1)
	return nil
}

// extendGroup puts off the fsync of records that nobody waits for, and writes those that
// arrive meanwhile. So a killed process loses no more than if each had its own fsync.
func (d *disk) extendGroup(segmentSize int64) error {
	c := &d.commits
	isAwaited := func(item queued) bool { return !item.SyncMayWait }
	wait := time.Until(c.syncedAt.Add(syncInterval))
	if wait <= 0 || slices.ContainsFunc(c.group, isAwaited) {
		return nil
	}
	c.syncTimer.Reset(wait)
	defer c.syncTimer.Stop()
	defer d.work.Raise() // it may have been raised for something else
	d.work.Raise()       // a writer may have been waiting since before the commit
	for !d.closed.Load() && d.contenders.Load() == 0 {
		select {
		case <-d.work:
		case <-c.syncTimer.C:
			return nil
		}
		written := len(c.group)
		group, size := d.queue.front(c.group, segmentSize)
		// What needs more than a write is left to the next commit.
		if d.index.usage().segments+size > d.limits().capacity || group[len(group)-1].Seq >= d.ledger.ceiling || d.saveOrder() != nil {
			return nil
		}
		c.group = group
		if err := d.head.append(group[written:], false, segmentSize); err != nil {
			return err
		}
		if slices.ContainsFunc(group[written:], isAwaited) || d.queue.holdsMoreThan(len(group)) {
			return nil
		}
	}
	return nil
}
