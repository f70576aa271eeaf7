package nodes

import (
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
)

// A consignment is a group's events on their way to becoming parcels.
type consignment struct {
	group  *group
	batch  *event.Batch
	shared bool    // others hold the batch too
	record []byte  // the batch encoded, until something changes it
	origin []int32 // of each event in the group; nil if the stage stopped first
}

// change returns the batch, ready to be changed.
func (c *consignment) change() *event.Batch {
	if c.shared {
		own := c.batch.Clone()
		c.batch.Release()
		c.batch, c.shared = own, false
	}
	c.record = nil
	return c.batch
}

// transform runs the output's pipeline, and leaves out what has no payload.
func (s *stage) transform(c *consignment) {
	var failed []burial
	if len(s.Pipeline) > 0 {
		numberOrigins(c.change())
		var ok bool
		failed, ok = s.runPipeline(c)
		if !ok {
			return
		}
	} else if c.group.replayed() && filter.Suspended(c.batch) { // their pipeline has since gone
		new(filter.Pass).Resume(c.change())
	}
	numbered := len(s.Pipeline) > 0
	if skips := s.formatter.Skips; skips != nil {
		if !numbered {
			numberOrigins(c.change())
		}
		before := c.batch.Len()
		c.batch.Keep(func(e event.Event) bool { return !skips(e) })
		s.Report.Counter("dropped_no_payload").Add(int64(before - c.batch.Len()))
		numbered = true
	}
	c.origin = make([]int32, c.batch.Len())
	for i := range c.origin {
		if c.origin[i] = int32(i); numbered {
			c.origin[i] = int32(c.batch.At(i).Origin())
		}
	}
	s.graph.Load().tap(s.Name, c.batch, nil, "")
	s.openAccounts(c.group, c.origin, failed)
}

// runPipeline tries until it works or the stage stops feeding. What the steps
// sent to streams is synced before it returns.
func (s *stage) runPipeline(c *consignment) (failed []burial, ok bool) {
	for s.feeding.Err() == nil {
		failed = nil
		var t tally
		r := s.graph.Load().newRouting(s.feeding)
		r.owner = s.ctx
		b := c.batch.Clone()
		if c.group.replayed() {
			r.pass.Resume(b)
		}
		out, err := r.run(place{Output: s.Name}, s.Pipeline, b, &t, func(filter string, f external.Failure) {
			b := burial{group: c.group, reason: "filter " + filter + ": " + f.Reason}
			for _, e := range f.Events.All() {
				b.origins = append(b.origins, int32(e.Origin()))
			}
			failed = append(failed, b)
		})
		if err == nil {
			err = r.commit()
		}
		if err == nil {
			s.Report.Counter("added").Add(int64(t.added))
			s.Report.Counter("dropped_by_pipeline").Add(int64(c.batch.Len() + t.added - t.dead - out.Len()))
			c.batch.Release()
			c.batch, c.group.pass = out.Retain(), r.pass
			r.release()
			return failed, true
		}
		r.release()
		r.graph.pauseAfter(s.feeding, s.Report, err)
	}
	return nil, false
}

// divide cuts a consignment into parcels of one send each, and queues them.
func (s *stage) divide(c *consignment, formatters *sequence) {
	defer c.batch.Release()
	size := s.batchSize()
	for from := 0; from < len(c.origin) && s.feeding.Err() == nil; from += size {
		to := min(from+size, len(c.origin))
		p := &parcel{stage: s, group: c.group, origins: c.origin[from:to], eventSize: c.batch.Size() / len(c.origin)}
		switch {
		case to-from < len(c.origin):
			p.batch = slice(c.batch, from, to)
		case s.idField != nil && c.shared:
			p.batch, p.record = c.batch.Clone(), c.record
		default:
			p.batch, p.record = c.batch.Retain(), c.record
		}
		formatters.do(s.Formatters, p.finish, func() { s.enqueue(p) })
	}
}
