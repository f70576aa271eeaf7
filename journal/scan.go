package journal

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Scan visits the records that are stored when it begins, oldest first: those
// waiting and, with Retain, those delivered. It holds no lock and no file while
// visit runs, and returns the first error of visit. When it returns nil, what
// Rewrite replaced meanwhile is gone from the files too.
func (j *Journal) Scan(ctx context.Context, visit func(r Record, delivered bool) error) error {
	return j.ScanPeriod(ctx, Period{}, visit)
}

// A Period bounds the Time of records. It includes both ends, and a zero end is open.
type Period struct{ Since, Until time.Time }

func (p Period) overlaps(oldest, newest time.Time) bool {
	return !newest.Before(p.Since) && (p.Until.IsZero() || !oldest.After(p.Until))
}

// ScanPeriod is Scan for the records that were written in a period. It does not read
// the segments that have none of those, and so does not notice damage to them.
func (j *Journal) ScanPeriod(ctx context.Context, period Period, visit func(r Record, delivered bool) error) error {
	scan := j.index.newScanner(period)
	for ctx.Err() == nil {
		if j.closed.Load() {
			return ErrClosed
		}
		if cursor, request := scan.refill(); request != nil {
			records, err := j.disk.read(request)
			if err != nil {
				return fmt.Errorf("journal %s: %w", j.Dir(), err)
			}
			scan.setRecords(cursor, request, records)
			continue
		}
		r, delivered, more := scan.next()
		if !more {
			return j.Erase()
		}
		if r.Count == 0 || !period.overlaps(r.Time, r.Time) {
			continue
		}
		if err := visit(r, delivered); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A scanner merges the lanes by seq. It belongs to one goroutine, and its methods
// take the index's lock.
type scanner struct {
	index       *index
	period      Period
	end         uint64 // it visits only records below this seq
	cursors     []*scanCursor
	mergedEdits int // the index's count when the cursors' records were read
}

type scanCursor struct {
	lane    *lane
	from    uint64
	records []Record // read, and not yet visited
}

func (x *index) newScanner(period Period) *scanner {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := &scanner{index: x, period: period, end: x.syncedSeq}
	for _, l := range x.lanes {
		s.cursors = append(s.cursors, &scanCursor{lane: l})
	}
	return s
}

// refill gives each cursor that is not at its end some records. If those of one
// are not in memory, it returns that cursor and a request.
func (s *scanner) refill() (*scanCursor, *readRequest) {
	x := s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	// Edits are applied at each visit, which is no longer possible once they are merged.
	if s.mergedEdits != x.mergedEdits {
		s.mergedEdits = x.mergedEdits
		for _, c := range s.cursors {
			c.records = nil
		}
	}
	budget := readAheadBytes / max(len(s.cursors), 1)
	for _, c := range s.cursors {
		for len(c.records) == 0 && c.from < s.end {
			i := c.lane.search(c.from)
			if i == len(c.lane.segments) {
				c.from = s.end
				break
			}
			segment := c.lane.segments[i]
			// The clock may have stepped back, so a segment says nothing about the next.
			inPeriod := s.period.overlaps(time.Unix(0, segment.oldest), time.Unix(0, segment.newest))
			if inPeriod && (segment.waiting.records > 0 || x.limits().Retain > 0) {
				held := segment.copyHeld(c.from, budget)
				if segment.sealed || slices.ContainsFunc(held, func(r Record) bool { return r.onlyInLog() }) {
					return c, x.requestLocked(segment, c.from, budget)
				}
				c.records = held
			}
			if len(c.records) == 0 {
				c.from = segment.last + 1
			}
		}
	}
	return nil, nil
}

// setRecords takes the answer to a request from refill.
func (s *scanner) setRecords(c *scanCursor, request *readRequest, records []Record) {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	c.records = records
	// If the segment was removed meanwhile, its records may be in another one now.
	if len(records) == 0 && !request.segment.removed {
		c.from = request.table.last + 1
	}
}

// next takes the oldest of the cursors' records. It returns the zero Record for
// one that is not to be visited.
func (s *scanner) next() (r Record, delivered, more bool) {
	x := s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if s.mergedEdits != x.mergedEdits {
		return Record{}, false, true
	}
	var first *scanCursor
	for _, c := range s.cursors {
		if len(c.records) > 0 && (first == nil || c.records[0].Seq < first.records[0].Seq) {
			first = c
		}
	}
	if first == nil || first.records[0].Seq >= s.end {
		return Record{}, false, false
	}
	r = x.editedLocked(first.records[0])
	first.records, first.from = first.records[1:], r.Seq+1
	segment, lim := first.lane.covering(r.Seq), x.limits()
	if segment == nil || lim.expired(r.Time.UnixNano()) || segment.isDelivered(r.Seq) && lim.Retain <= 0 {
		return Record{}, false, true
	}
	return r, segment.isDelivered(r.Seq), true
}
