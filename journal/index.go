package journal

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The index is all that a journal knows of its stored records: which segment has
// each, whether it was handed out or delivered, and how much disk they take.
//
// Its lock guards it, its lanes and their segments, and guarantees that the
// totals always agree with the segments. It does no I/O. Where a method needs
// records that are not in memory, it returns a readRequest for the disk. Methods
// that end in Locked need the lock held, and all others take it.
type index struct {
	*shared
	// These say that the ledger, and the file of the order, are behind. They are cleared
	// with the lock held, when the contents are taken.
	unsaved, orderUnsaved atomic.Bool

	mu        sync.Mutex
	lanes     []*lane // in order of priority
	totals    usage
	counts    Stats  // only the counts since Open
	syncedSeq uint64 // every record below it has been synced
	order     order

	unsealed   []*segment // also some that have since been sealed or removed
	emptied    []*segment // sealed ones in which nothing waits any more
	loggedData int        // at least the bytes of held data that the plain log has too

	// edits replace stored records until their tables are rewritten. A Count of 0
	// removes a record. mergedEdits counts the times that they were all merged.
	edits          map[uint64]Record
	editedSegments map[*segment]struct{}
	mergedEdits    int
}

// usage is the sums over all of a journal's segments and files.
type usage struct {
	waiting        amount
	storedEvents   int64
	lanes          int
	edited         bool // some edit is not yet in the tables
	editedSegments int  // about how many tables the next merge has to rewrite
	hasHadRecords  bool // some record was once stored in this directory

	// These are bytes of disk.
	segments int64
	live     int64 // segments in which something is waiting
	head     int64 // segments that are not sealed
	deferred int64 // the part of those in logs that take no more records
	edits    int64
	growth   int64 // the most that merging the edits adds to the segments
	damaged  int64
}

func (x *index) usage() usage {
	x.mu.Lock()
	defer x.mu.Unlock()
	u := x.totals
	u.edited, u.editedSegments = len(x.edits) > 0, len(x.editedSegments)
	u.lanes, u.hasHadRecords = len(x.lanes), x.syncedSeq > 1
	return u
}

func (x *index) stats() Stats {
	x.mu.Lock()
	defer x.mu.Unlock()
	s, t, lim := x.counts, &x.totals, x.limits()
	s.Events, s.Records, s.Bytes = t.waiting.events, t.waiting.records, t.waiting.bytes
	if lim.Retain > 0 {
		s.Retained = t.storedEvents - t.waiting.events
	}
	s.Disk, s.MaxSize = t.segments+t.edits+t.damaged+ledgerSize, lim.MaxSize
	for _, l := range x.lanes {
		if oldest, ok := l.oldest(); ok {
			s.Oldest = earliest(s.Oldest, time.Unix(0, oldest))
		}
	}
	return s
}

// count changes the counts since Open.
func (x *index) count(change func(*Stats)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.counts)
}

// setSize records the size of the files that are no segments.
func (x *index) setSize(change func(*usage)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.totals)
}

// allLanes returns a list that is never changed, so it can be used without the lock.
func (x *index) allLanes() []*lane {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.lanes
}

// laneLocked returns the lane of a priority, and makes it if need be.
func (x *index) laneLocked(priority int) *lane {
	i, found := slices.BinarySearchFunc(x.lanes, priority, func(l *lane, p int) int { return l.priority - p })
	if !found {
		x.lanes = slices.Insert(slices.Clone(x.lanes), i, &lane{priority: priority})
	}
	return x.lanes[i]
}

// segmentsWhere returns the segments that match. It calls match with the lock held.
func (x *index) segmentsWhere(match func(*segment) bool) (found []*segment) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		for _, s := range l.segments {
			if match(s) {
				found = append(found, s)
			}
		}
	}
	return found
}

// update runs change, which may alter s in any way, and keeps the totals right.
func (x *index) update(s *segment, change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.updateLocked(s, change)
}

func (x *index) updateLocked(s *segment, change func()) {
	wasEmptied := s.sealed && s.waiting.records == 0
	x.sumLocked(s, -1)
	change()
	x.sumLocked(s, 1)
	if s.waiting.records > 0 {
		return
	}
	if s.sealed && !wasEmptied && !s.removed {
		x.emptied = append(x.emptied, s)
	}
	x.changed.Notify()
}

// sumLocked adds s to the totals, or with a sign of -1 takes it out of them.
func (x *index) sumLocked(s *segment, sign int64) {
	t, size := &x.totals, sign*s.size
	s.lane.waiting += sign * s.waiting.records
	t.waiting.add(s.waiting.times(sign))
	t.storedEvents += sign * s.stored.events
	t.segments += size
	if s.waiting.records > 0 {
		t.live += size
	}
	if !s.sealed {
		t.head += size
	}
	if !s.sealed && s.deferred {
		t.deferred += size
	}
}

// recountLocked sets the amounts of s from the records that it is now known to have.
func (x *index) recountLocked(s *segment, records []recordInfo) {
	l := s.lane
	x.forgetLocked(s, func(seq uint64) bool {
		_, found := searchInfos(records, seq)
		return !found
	})
	x.updateLocked(s, func() {
		s.stored, s.waiting = amount{}, amount{}
		for _, r := range records {
			s.stored.add(r.amount())
			if i, found := searchInfos(l.unacked, r.seq); found && r.count > 0 {
				l.unacked[i] = r
			}
			if !s.isDelivered(r.seq) {
				s.waiting.add(r.amount())
			}
		}
	})
}

// forgetLocked drops the memos of those records in the range of s that are gone,
// and stops waiting for their acknowledgements. The caller sees to the amounts.
func (x *index) forgetLocked(s *segment, gone func(seq uint64) bool) {
	l := s.lane
	i, _ := searchInfos(l.unacked, s.first)
	for i < len(l.unacked) && l.unacked[i].seq <= s.last {
		if gone(l.unacked[i].seq) {
			l.removeUnacked(i)
			x.unsaved.Store(true)
		} else {
			i++
		}
	}
	x.memos.releaseIf(func(seq uint64, priority int) bool {
		return priority == l.priority && s.first <= seq && seq <= s.last && gone(seq)
	})
}

func everyRecord(uint64) bool { return true }

// remove takes s out of its lane, and returns the events that were waiting in it.
// Its size still counts, until its file is gone and releaseDisk is called.
func (x *index) remove(s *segment) (waiting int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l, waiting := s.lane, s.waiting.events
	if s.waiting.records > 0 {
		x.forgetLocked(s, everyRecord)
		l.invalidate()
	}
	if i := slices.Index(l.segments, s); i >= 0 {
		l.segments = slices.Delete(l.segments, i, i+1)
	}
	x.updateLocked(s, func() { s.removed, s.held, s.stored, s.waiting = true, nil, amount{}, amount{} })
	return waiting
}

func (x *index) releaseDisk(s *segment) { x.update(s, func() { s.size = 0 }) }

// takeEmptied returns the sealed segments that have been delivered since the last call.
func (x *index) takeEmptied() []*segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	emptied := x.emptied
	x.emptied = nil
	return emptied
}

// oldestSealed returns the oldest table in which something is waiting, or nil.
func (x *index) oldestSealed() (oldest *segment) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		if s := l.waitingFrom(0); s != nil && s.sealed && (oldest == nil || s.first < oldest.first) {
			oldest = s
		}
	}
	return oldest
}

// noteSalvage records which records of s could still be read, and whether its
// table is damaged. It returns how many waiting events that has cost.
func (x *index) noteSalvage(s *segment, records []Record, damaged bool) (lost int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	stored, waiting := s.stored.events, s.waiting.events
	x.recountLocked(s, infosOf(records))
	lost = max(min(stored-s.stored.events, waiting-s.waiting.events), 0)
	x.counts.Damaged += lost
	if s.stored.events != stored {
		s.lane.invalidate()
	}
	s.damaged = damaged
	x.work.Raise()
	return lost
}
