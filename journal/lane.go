package journal

import (
	"cmp"
	"slices"
	"sort"
)

// A lane is the queue of one priority. Since it is handed out in order, a
// cursor and the few unacknowledged records behind it say what was delivered.
type lane struct {
	priority int
	segments []*segment // in order of seq
	waiting  int64      // records

	fresh     uint64 // the first seq never handed out
	freshTime int64  // about when that record was written
	unacked   []stub // in order of seq, all below fresh
	redo      int    // how many of the last unacked are to be handed out again

	ahead   []Record // read from disk and not yet handed out
	version int      // changes when something read earlier may be out of date
	pass    int64    // events handed out, weighted by priority
}

func (j *Journal) lane(priority int) *lane {
	i, found := slices.BinarySearchFunc(j.lanes, priority, func(l *lane, p int) int { return l.priority - p })
	if !found {
		// A new slice, because the old one may be ranged over without mu.
		j.lanes = slices.Insert(slices.Clone(j.lanes), i, &lane{priority: priority})
	}
	return j.lanes[i]
}

func searchStubs(stubs []stub, seq uint64) (int, bool) {
	return slices.BinarySearchFunc(stubs, seq, func(s stub, seq uint64) int { return cmp.Compare(s.seq, seq) })
}

// search returns the index of the first segment that ends at or after seq.
func (l *lane) search(seq uint64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].last >= seq })
}

// covering returns the segment whose range has seq, or nil.
func (l *lane) covering(seq uint64) *segment {
	if i := l.search(seq); i < len(l.segments) && l.segments[i].first <= seq {
		return l.segments[i]
	}
	return nil
}

// waitingFrom returns the first segment with a record waiting at or after seq,
// which is at most fresh, or nil. A segment's last records may have been lost.
func (l *lane) waitingFrom(seq uint64) *segment {
	end, _ := searchStubs(l.unacked, seq)
	for _, s := range l.segments[l.search(seq):] {
		start, _ := searchStubs(l.unacked[:end], s.first)
		if s.waiting.records > int64(end-start) {
			return s
		}
	}
	return nil
}

// cursor returns the seq from which the next record to hand out is sought.
func (l *lane) cursor() uint64 {
	if l.redo > 0 {
		return l.unacked[len(l.unacked)-l.redo].seq
	}
	return l.fresh
}

func (l *lane) hasNext() bool { return l.waiting > int64(len(l.unacked)-l.redo) }

// claim notes that the record at the cursor has been handed out.
func (l *lane) claim(r *Record) {
	if l.redo > 0 {
		l.redo--
		return
	}
	st := stubOf(r)
	l.unacked = append(l.unacked, st)
	l.fresh, l.freshTime = st.seq+1, st.time
}

func (l *lane) invalidate() {
	l.ahead = nil
	l.version++
}

func (l *lane) removeUnacked(i int) {
	if i >= len(l.unacked)-l.redo {
		l.redo--
	}
	if i == 0 {
		l.unacked = l.unacked[1:]
	} else {
		l.unacked = slices.Delete(l.unacked, i, i+1)
	}
}

// oldest returns when the first waiting record was written. If that would take
// a read, it returns the time of the record before.
func (l *lane) oldest() (int64, bool) {
	if len(l.unacked) > 0 {
		return l.unacked[0].time, true
	}
	s := l.waitingFrom(l.fresh)
	if s == nil {
		return 0, false
	}
	if held := s.heldFrom(l.fresh); len(held) > 0 {
		return held[0].Time.UnixNano(), true
	}
	if l.fresh > s.first {
		return max(s.oldest, l.freshTime), true
	}
	return s.oldest, true
}

func (j *Journal) oldestWaiting() (oldest int64, found bool) {
	for _, l := range j.lanes {
		if t, ok := l.oldest(); ok && (!found || t < oldest) {
			oldest, found = t, true
		}
	}
	return oldest, found
}

// finish ends the wait of the lane's i-th unacknowledged record, and returns
// its number of events.
func (j *Journal) finish(l *lane, i int) int64 {
	st := l.unacked[i]
	l.removeUnacked(i)
	s := l.covering(st.seq)
	j.update(s, func() {
		s.waiting.add(-1, st.tally())
		if !s.sealed && j.limits.Retain <= 0 {
			// Its data can be collected now; seal needs only its key.
			r := &s.heldFrom(st.seq)[0]
			*r = removal(*r)
			s.stored.add(-1, st.tally())
		}
	})
	j.memos.release(st.seq)
	j.unsaved = true
	return int64(st.count)
}

// forget drops the memos and claims of the lane's records between first and
// last that are lost. The caller sees to the tallies.
func (j *Journal) forget(l *lane, first, last uint64, lost func(seq uint64) bool) {
	i, _ := searchStubs(l.unacked, first)
	for i < len(l.unacked) && l.unacked[i].seq <= last {
		if lost(l.unacked[i].seq) {
			l.removeUnacked(i)
			j.unsaved = true
		} else {
			i++
		}
	}
	for seq, m := range j.memos.bySeq {
		if m.priority == l.priority && first <= seq && seq <= last && lost(seq) {
			j.memos.release(seq)
		}
	}
}
