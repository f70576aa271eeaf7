package nodes

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

const (
	// windowBytes bounds the compressed events that are read and unsettled,
	// where send_buffer alone would let large ones take too much memory.
	windowBytes = 8 << 20
	// largestMerge bounds a send made of several records.
	largestMerge = 4 << 20
)

// A reading is a record and its events.
type reading struct {
	journal.Record
	batch  *event.Batch
	shared bool // others hold the batch too
}

// feed reads the journal until the stage stops feeding.
func (s *stage) feed() {
	var pipelines, formatters sequence
	defer formatters.wait()
	defer pipelines.wait()
	var carried *reading
	for s.awaitWindow() {
		first := carried
		if first == nil {
			if first = s.read(s.feeding, true); first == nil {
				return
			}
		}
		var c *consignment
		c, carried = s.gather(first)
		pipelines.do(max(s.Pipelines, 1), func() { s.transform(c) }, func() { s.divide(c, &formatters) })
	}
}

func (s *stage) awaitWindow() bool {
	for s.feeding.Err() == nil {
		mostBytes := min(windowBytes, s.journal.ReadAhead())
		s.mu.Lock()
		open := s.events-len(s.suspects) < s.SendBuffer && s.bytes < mostBytes
		// A suspect keeps its whole record in memory, and must not use up the window.
		open = (open || s.events == len(s.suspects) && s.bytes < 2*windowBytes) && s.wantsMore()
		s.mu.Unlock()
		if open {
			return true
		}
		select {
		case <-s.windowOpen:
		case <-s.feeding.Done():
		}
	}
	return false
}

// read returns the next record that can be decoded. It returns nil if there is
// none, at once or, with wait, when ctx ends.
func (s *stage) read(ctx context.Context, wait bool) *reading {
	for {
		record, ok := s.journal.TryNext()
		if !ok && wait {
			var err error
			s.setStarved(true)
			record, err = s.journal.Next(ctx)
			s.setStarved(false)
			ok = err == nil
		}
		if !ok {
			return nil
		}
		if m, ok := record.Memo.(memo); ok {
			record.Memo = nil
			return &reading{record, m.Batch, true}
		}
		b, err := event.Decode(record.Data)
		if err == nil && b.Len() != record.Count {
			err = event.ErrMalformed
		}
		if err == nil {
			return &reading{record, b, false}
		}
		if errors.Is(err, event.ErrVersion) { // not damage: it stays for a Skidway that can read it
			s.Report.Broken("journal", err, "upgrade Skidway on this node")
		} else {
			s.journal.SetAside(record.Seq, err)
		}
	}
}

func (s *stage) setStarved(starved bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starved = starved
	if starved && s.hurry > 0 {
		s.assign()
	}
}

func (s *stage) batchSize() int {
	if s.Traits.Single {
		return 1
	}
	return min(cmp.Or(s.BatchSize, s.Traits.BatchSize, math.MaxInt), s.SendBuffer)
}

// gather merges the records after first into one consignment, as far as they
// fit in a send. It also returns the record that did not.
func (s *stage) gather(first *reading) (c *consignment, carried *reading) {
	c = &consignment{group: &group{records: []journal.Record{first.Record}}, batch: first.batch, shared: first.shared, record: first.Data}
	limit := smallBatch
	if s.BatchSize > 0 || s.Traits.BatchSize > 0 && !s.Traits.Pipelined {
		limit = largestMerge
	}
	s.mu.Lock()
	ctx := s.gathering
	s.mu.Unlock()
	if s.BatchInterval > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.BatchInterval)
		defer cancel()
	}
	for c.batch.Len() < s.batchSize() && c.batch.Size() < limit {
		next := s.read(ctx, s.BatchInterval > 0)
		if next == nil {
			break
		}
		if c.batch.Len()+next.batch.Len() > s.batchSize() || next.Note != first.Note {
			carried = next
			break
		}
		c.change().AddAll(next.batch)
		next.batch.Release()
		c.group.records = append(c.group.records, next.Record)
	}
	s.admit(c.group, c.batch.Len())
	return c, carried
}
