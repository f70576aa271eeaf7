package journal

import (
	"context"
	"fmt"
)

// A scanner is a Scan's place in one lane.
type scanner struct {
	lane    *lane
	from    uint64
	version int
	ahead   []Record
}

// Scan visits the records that are stored when it begins, oldest first: those
// waiting and, with Retain, those delivered. It holds no lock and no file while
// fn runs, and returns the first error of fn. When it returns nil, what Rewrite
// replaced meanwhile is gone from the files too.
func (j *Journal) Scan(ctx context.Context, fn func(r Record, delivered bool) error) error {
	j.mu.Lock()
	end := j.syncedSeq
	scanners := make([]scanner, len(j.lanes))
	for i, l := range j.lanes {
		scanners[i].lane = l
	}
	j.mu.Unlock()
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		r, delivered, err := j.scanNext(scanners, end)
		if err != nil {
			return err
		}
		if r.Count == 0 {
			break
		}
		if err := fn(r, delivered); err != nil {
			return err
		}
	}
	return j.Erase()
}

// Erase takes what Rewrite has replaced out of the files.
func (j *Journal) Erase() error {
	if j.readOnly {
		return nil
	}
	if err := j.lockOpen(); err != nil {
		return err
	}
	defer j.disk.Unlock()
	if err := j.fold(); err != nil {
		j.report.Warn("the journal could not yet erase rewritten records from its files", "dir", j.dir, "cause", err.Error())
	}
	return nil
}

// EraseDelivered takes out of the files the delivered records that Scan no longer
// shows. They would otherwise stay until the rest of their file is delivered.
func (j *Journal) EraseDelivered() error {
	if j.readOnly {
		return ErrReadOnly
	}
	if err := j.lockOpen(); err != nil {
		return err
	}
	defer j.disk.Unlock()
	if err := j.retireHead(); err != nil {
		return err
	}
	j.sweep()
	for _, s := range j.withHiddenRecords() {
		if err := j.rewriteSegment(s, j.worthKeeping); err != nil {
			return err
		}
	}
	j.emptyTrash()
	return syncDir(j.fs, j.dir)
}

// withHiddenRecords returns the segments that may have delivered records which
// are not retained.
func (j *Journal) withHiddenRecords() (found []*segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, l := range j.lanes {
		for _, s := range l.segments {
			if s.stored.records > s.waiting.records && (j.limits.Retain <= 0 || j.limits.expired(s.oldest)) {
				found = append(found, s)
			}
		}
	}
	return found
}

// scanNext returns the next record to visit, or at the end an empty one.
func (j *Journal) scanNext(scanners []scanner, end uint64) (Record, bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for !j.closed {
		var next *scanner
		for i := range scanners {
			sc := &scanners[i]
			if err := j.refill(sc, end, readAhead/len(scanners)); err != nil {
				return Record{}, false, fmt.Errorf("journal %s: %w", j.dir, err)
			}
			if len(sc.ahead) > 0 && (next == nil || sc.ahead[0].Seq < next.ahead[0].Seq) {
				next = sc
			}
		}
		if next == nil || next.ahead[0].Seq >= end {
			return Record{}, false, nil
		}
		r := j.edits.apply(next.ahead[0])
		next.ahead, next.from = next.ahead[1:], r.Seq+1
		s := next.lane.covering(r.Seq)
		_, acked := j.early[r.Seq]
		if s == nil || acked || r.Count == 0 || j.limits.expired(r.Time.UnixNano()) {
			continue
		}
		if delivered := s.delivered(r.Seq); !delivered || j.limits.Retain > 0 {
			return r, delivered, nil
		}
	}
	return Record{}, false, ErrClosed
}

// refill needs mu, and lets go of it to read.
func (j *Journal) refill(sc *scanner, end uint64, budget int) error {
	// Edits are applied at each visit, until a fold makes them vanish.
	if sc.version != j.edits.folds {
		sc.ahead, sc.version = nil, j.edits.folds
	}
	for len(sc.ahead) == 0 && sc.from < end && !j.closed {
		i := sc.lane.search(sc.from)
		if i == len(sc.lane.segments) {
			sc.from = end
			break
		}
		s := sc.lane.segments[i]
		last := s.last
		if s.waiting.records > 0 || j.limits.Retain > 0 {
			var err error
			if sc.ahead, err = j.fetch(s, sc.from, budget); err != nil {
				return err
			}
		}
		// If s was sealed meanwhile, its records are in another segment now.
		if len(sc.ahead) == 0 && !s.gone {
			sc.from = last + 1
		}
	}
	return nil
}
