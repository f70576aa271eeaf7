package journal

import (
	"fmt"
	"slices"
	"sort"
	"sync/atomic"
)

// A stub is what the journal remembers of a record without holding its data.
type stub struct {
	seq         uint64
	time        int64
	count, size int
}

func stubOf(r *Record) stub { return stub{r.Seq, r.Time.UnixNano(), r.Count, r.dataSize()} }

func stubsOf(records []Record) []stub {
	stubs := make([]stub, len(records))
	for i := range records {
		stubs[i] = stubOf(&records[i])
	}
	return stubs
}

type tally struct{ records, events, bytes int64 }

func (s stub) tally() tally { return tally{1, int64(s.count), int64(s.size)} }

func (t *tally) add(sign int64, other tally) {
	t.records += sign * other.records
	t.events += sign * other.events
	t.bytes += sign * other.bytes
}

// A summary describes a run of records of one priority. It is a segment's file
// name, so that opening a journal reads no segment that is wholly undelivered,
// and what a damaged one held is still known.
type summary struct {
	priority       int
	first, last    uint64
	oldest, newest int64
	written        tally
	finished       int64 // when the last record was delivered, if retained
}

const segmentName = "p%03d-%016x-%x-%x-%x-%x-%x-%x-%x.sst"

func (s summary) name() string {
	return fmt.Sprintf(segmentName, s.priority, s.first, s.last, s.oldest, s.newest,
		s.written.records, s.written.events, s.written.bytes, s.finished)
}

func parseName(name string) (s summary, ok bool) {
	_, err := fmt.Sscanf(name, segmentName, &s.priority, &s.first, &s.last, &s.oldest, &s.newest,
		&s.written.records, &s.written.events, &s.written.bytes, &s.finished)
	return s, err == nil && s.name() == name && s.priority >= 1 && s.priority <= maxPriority && s.first <= s.last
}

// include extends s by a record that comes after all those in it.
func (s *summary) include(r stub) {
	if s.first == 0 {
		s.first, s.oldest, s.newest = r.seq, r.time, r.time
	}
	s.last, s.oldest, s.newest = r.seq, min(s.oldest, r.time), max(s.newest, r.time)
	s.written.add(1, r.tally())
}

// A segment is a table on disk or, until it is sealed, its records in the head.
// Its tallies and held records need mu; the rest changes under both locks.
type segment struct {
	summary
	lane    *lane
	size    int64 // on disk
	sealed  bool
	resting bool         // unless sealed: it has left the head's store, but not its logs
	held    []Record     // unless sealed; a Count of 0 stands for one that was delivered
	damaged bool         // read by salvage
	strikes atomic.Int32 // reads that the disk has failed in a row
	gone    bool         // no longer in its lane

	stored  tally // what can be read, after edits and damage
	waiting tally // the part of that which is unacknowledged
}

// heldFrom returns the held records from seq on.
func (s *segment) heldFrom(seq uint64) []Record { return recordsFrom(s.held, seq) }

func recordsFrom(records []Record, seq uint64) []Record {
	return records[sort.Search(len(records), func(i int) bool { return records[i].Seq >= seq }):]
}

// totals are sums over all segments.
type totals struct {
	waiting      tally
	storedEvents int64
	used         int64 // disk
	live         int64 // disk of segments in which something is waiting
	head         int64 // disk of segments that are not sealed
	resting      int64 // the part of that which rests
}

// update runs change, which may alter s in any way, and keeps the sums right.
func (j *Journal) update(s *segment, change func()) {
	wasSpent := s.sealed && s.waiting.records == 0
	j.sum(s, -1)
	change()
	j.sum(s, 1)
	if s.waiting.records > 0 {
		return
	}
	if s.sealed && !wasSpent && !s.gone {
		j.spent = append(j.spent, s)
	}
	j.broadcast()
}

func (j *Journal) sum(s *segment, sign int64) {
	s.lane.waiting += sign * s.waiting.records
	j.totals.waiting.add(sign, s.waiting)
	j.totals.storedEvents += sign * s.stored.events
	j.totals.used += sign * s.size
	if s.waiting.records > 0 {
		j.totals.live += sign * s.size
	}
	if !s.sealed {
		j.totals.head += sign * s.size
		if s.resting {
			j.totals.resting += sign * s.size
		}
	}
}

func (s *segment) takesRecords() bool { return !s.sealed && !s.resting }

// hold adds a synced record to the head's segment for it.
func (j *Journal) hold(r Record) {
	l := j.lane(r.Priority)
	i := l.search(r.Seq)
	if i == 0 || !l.segments[i-1].takesRecords() {
		l.segments = slices.Insert(l.segments, i, &segment{summary: summary{priority: r.Priority}, lane: l})
		i++
	}
	s := l.segments[i-1]
	j.update(s, func() {
		if s.size == 0 {
			s.size = tableOverhead
		}
		st := stubOf(&r)
		s.include(st)
		s.size += cost(&r)
		s.held = append(s.held, r)
		s.stored.add(1, st.tally())
		s.waiting.add(1, st.tally())
	})
}

// recount sets the tallies of s from the records it is now known to have.
func (j *Journal) recount(s *segment, stubs []stub) {
	l := s.lane
	j.forget(l, s.first, s.last, func(seq uint64) bool {
		_, found := searchStubs(stubs, seq)
		return !found
	})
	j.update(s, func() {
		s.stored, s.waiting = tally{}, tally{}
		for _, st := range stubs {
			if st.count == 0 {
				continue
			}
			s.stored.add(1, st.tally())
			if i, found := searchStubs(l.unacked, st.seq); found {
				l.unacked[i] = st
			}
			if !s.delivered(st.seq) {
				s.waiting.add(1, st.tally())
			}
		}
	})
}

func (s *segment) delivered(seq uint64) bool {
	if s.finished != 0 {
		return true
	}
	_, unacked := searchStubs(s.lane.unacked, seq)
	return seq < s.lane.fresh && !unacked
}

// detach takes s out of its lane, with whatever is waiting in it. Its size
// still counts until the caller has removed the file and calls release.
func (j *Journal) detach(s *segment) {
	l := s.lane
	if s.waiting.records > 0 {
		j.forget(l, s.first, s.last, func(uint64) bool { return true })
		l.invalidate()
	}
	if i := slices.Index(l.segments, s); i >= 0 {
		l.segments = slices.Delete(l.segments, i, i+1)
	}
	j.update(s, func() { s.gone, s.held, s.stored, s.waiting = true, nil, tally{}, tally{} })
}

func (j *Journal) release(s *segment) {
	j.update(s, func() { s.size = 0 })
}

// onDisk rounds a file's length up to the blocks it takes.
func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }
