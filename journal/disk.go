package journal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The disk is a journal's files, and the goroutine that writes them.
//
// Its lock guarantees that files are made, renamed and removed by one goroutine
// at a time, so that whoever holds it finds each record where the index says. It
// also guards the parts listed under it. The methods run, read and change take the
// lock, as do the steps of run. All others, and those of the parts, need it held.
type disk struct {
	*shared
	queue *queue
	index *index

	// contenders counts those who wait for the lock, so that no commit lingers with it.
	contenders atomic.Int32

	mu      sync.Mutex
	dir     *directory
	ledger  *ledger
	head    *head
	tables  *tables
	damaged *damagedFiles

	lastChange time.Time // the last commit or edit; zero once the journal is idle
	commits    commitState
	upkeep     upkeepState
}

func newDisk(q *queue, dir *directory) *disk {
	d := &disk{shared: q.shared, queue: q, index: q.index, dir: dir}
	d.commits.syncTimer = time.NewTimer(0)
	d.damaged = &damagedFiles{index: d.index, dir: dir}
	d.tables = &tables{shared: d.shared, index: d.index, dir: dir, damaged: d.damaged}
	d.head = &head{shared: d.shared, index: d.index, dir: dir, tables: d.tables, damaged: d.damaged, checkDir: d.restoreDir, syncLedger: d.syncLedger}
	return d
}

// run commits records and does the upkeep, until the journal is closed. It sleeps
// without a timer when nothing is due.
func (d *disk) run() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-d.work:
		case <-timer.C:
		}
		if d.closed.Load() {
			return d.close()
		}
		if d.readOnly {
			continue
		}
		if due := d.commitDue(); !due.IsZero() && !due.After(time.Now()) {
			d.commit()
		}
		upkeepDue := d.doUpkeep()
		if due := earliest(upkeepDue, d.commitDue()); due.IsZero() {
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

// saveLedger writes down what has been delivered. It syncs only when the ceiling
// moves or the journal is closing: a lost entry costs repeats, and no loss.
func (d *disk) saveLedger(ceiling uint64, closing bool) error {
	return d.writeLedger(ceiling, closing, closing || ceiling != d.ledger.ceiling)
}

func (d *disk) syncLedger() error { return d.writeLedger(d.ledger.ceiling, false, true) }

func (d *disk) writeLedger(ceiling uint64, closing, sync bool) error {
	if d.readOnly {
		return ErrReadOnly
	}
	if err := d.dir.claimLate(); err != nil { // nothing is stored before the ledger
		return err
	}
	l := d.ledger
	l.generation++
	d.generation.Store(int64(l.generation))
	l.buf = d.index.ledgerSlot(l.buf[:0], ledgerEntry{generation: l.generation, ceiling: ceiling}, closing)
	d.tellObserver(false)
	if err := l.write(l.buf, sync); err != nil {
		d.index.unsaved.Store(true)
		return err
	}
	l.ceiling = ceiling
	return nil
}

// reserveSeq makes sure that after any crash, numbering resumes above seq.
func (d *disk) reserveSeq(seq uint64) error {
	if seq < d.ledger.ceiling {
		return nil
	}
	return d.saveLedger(seq+reservedSeqs, false)
}

func (d *disk) saveOrder() error {
	if !d.index.orderUnsaved.Load() {
		return nil
	}
	err := replaceFile(d.dir.fs, d.dir.join(orderName), d.dir.join(orderTemp), d.index.orderText())
	if err != nil {
		d.index.orderUnsaved.Store(true)
	}
	return err
}

// read answers a request of the index. A table never changes, so it is first read
// without the lock, out of the writer's way. That fails if it has just been renamed.
func (d *disk) read(request *readRequest) ([]Record, error) {
	if request.direct {
		records, err := d.tables.read(request.table, request.from, request.budget)
		if err == nil && len(records) > 0 {
			noteGoodRead(d.report, request.segment)
			return records, nil
		}
	}
	d.interruptAndLock()
	defer d.mu.Unlock()
	return d.load(request.segment, request.from, request.budget)
}

// load returns records of s from a seq on: at least one if there is any, and
// about budget bytes at most.
func (d *disk) load(s *segment, from uint64, budget int) ([]Record, error) {
	switch {
	case s.removed:
		return nil, nil
	case s.sealed:
		return d.tables.load(s, from, budget)
	}
	return d.head.load(s, from, budget)
}

// interruptAndLock takes the lock, and ends the wait of a commit that has it.
func (d *disk) interruptAndLock() {
	if d.mu.TryLock() {
		return
	}
	d.contenders.Add(1)
	defer d.contenders.Add(-1)
	d.work.Raise()
	d.mu.Lock()
}

// change runs f with the lock held, if the journal can still be changed.
func (d *disk) change(f func() error) error {
	d.interruptAndLock()
	defer d.mu.Unlock()
	switch {
	case d.readOnly:
		return ErrReadOnly
	case d.closed.Load():
		return ErrClosed
	}
	return f()
}

// close writes what is queued, leaves the files as tidy as the disk allows, and
// lets go of the directory.
func (d *disk) close() error {
	if d.readOnly {
		d.tellObserver(true)
		return nil
	}
	for failed := false; !failed && !d.queue.isEmpty(); failed = d.commits.failure != nil {
		d.commit()
	}
	d.memos.releaseAll()
	d.memory.leave()
	d.queue.abandon()

	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.restoreDir()
	if err == nil {
		// If these fail, the log and the edits stay, and the next Open reads them.
		_, _, _ = d.head.sealAndClose(), d.mergeEdits(), d.saveOrder()
		d.tables.sweep()
		nextSeq, _ := d.queue.position()
		err = d.saveLedger(nextSeq, true)
	}
	d.head.close()
	d.head.closePlainLog()
	if d.ledger.length == 0 && !d.index.usage().hasHadRecords {
		err = nil // it never had room, and so has nothing to save
	} else if err != nil {
		err = fmt.Errorf("journal %s: could not save what was delivered, so some of it will be sent again: %w", d.dir.path, err)
	}
	d.tellObserver(true)
	return errors.Join(cmp.Or(err, d.ledger.close()), d.dir.unlock())
}
