package journal

import (
	"maps"
	"slices"
)

// This file is the index's view of edits. See edit.go for why they exist.

// edited returns r as its edit has it, if there is one.
func (x *index) edited(r Record) Record {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.editedLocked(r)
}

func (x *index) editedLocked(r Record) Record {
	if edited, ok := x.edits[r.Seq]; ok {
		return edited
	}
	return r
}

// segmentsCovering returns the segments that may have seq, one from each lane at most.
func (x *index) segmentsCovering(seq uint64) (found []*segment) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		if s := l.covering(seq); s != nil {
			found = append(found, s)
		}
	}
	return found
}

// applyEdit replaces a record, and returns the events that were waiting in the old one.
func (x *index) applyEdit(old, edited Record) (waiting int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.laneLocked(old.Priority)
	s := l.covering(old.Seq)
	if s == nil || !s.sealed && s.heldFrom(old.Seq)[0].Count == 0 {
		return 0 // it has been delivered and forgotten since it was read
	}
	x.edits[old.Seq], x.editedSegments[s] = edited, struct{}{}
	x.totals.growth += max(edited.diskCost()-old.diskCost(), 0)
	change := edited.info().amount()
	change.add(old.info().amount().times(-1))
	x.updateLocked(s, func() {
		s.stored.add(change)
		if !s.isDelivered(old.Seq) {
			s.waiting.add(change)
			waiting = int64(old.Count)
		}
	})
	if i, found := searchInfos(l.unacked, old.Seq); found && edited.Count > 0 {
		l.unacked[i] = edited.info()
	} else if found {
		l.removeUnacked(i)
		x.unsaved.Store(true)
	}
	if i := len(s.held) - len(s.heldFrom(old.Seq)); !s.sealed && edited.Count > 0 {
		s.held[i] = edited
	} else if !s.sealed {
		s.held = slices.Delete(s.held, i, i+1)
	}
	x.memos.release(old.Seq)
	l.invalidate()
	x.work.Raise()
	return waiting
}

// removeDamaged takes a record that cannot be used out of the queue, and returns
// the waiting events that were lost with it.
func (x *index) removeDamaged(r Record) int64 {
	lost := x.applyEdit(r, removal(r))
	x.count(func(s *Stats) { s.Damaged += lost })
	return lost
}

// segmentsWithEdits returns the segments that have edited records now.
func (x *index) segmentsWithEdits() []*segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	found := map[*segment]struct{}{}
	for seq, r := range x.edits {
		if s := x.laneLocked(r.Priority).covering(seq); s != nil {
			found[s] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(found))
}

// clearEdits forgets the edits, once they are all in the tables.
func (x *index) clearEdits() {
	x.mu.Lock()
	defer x.mu.Unlock()
	clear(x.edits)
	clear(x.editedSegments)
	x.totals.edits, x.totals.growth = 0, 0
	x.mergedEdits++
}
