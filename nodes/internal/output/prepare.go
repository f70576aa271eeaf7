package output

import (
	"cmp"
	"context"
	"math"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/nodes/internal/route"
)

// largestMerge bounds a send made of several records.
const largestMerge = 4 << 20

// A pendingBatch is a group's events before they are cut into sends.
type pendingBatch struct {
	group    *recordGroup
	batch    *event.Batch
	readOnly bool   // others hold the batch too
	record   []byte // the batch encoded, until something changes it

	// These are set by transform.
	origins []int32 // of each event in the group; nil if the runner stopped first
	refused []refusal
}

// writable returns the batch for the caller to change. It copies one that others share, and
// discards the record, which would be out of date.
func (p *pendingBatch) writable() *event.Batch {
	if p.readOnly {
		own := p.batch.Clone()
		p.batch.Release()
		p.batch, p.readOnly = own, false
	}
	p.record = nil
	return p.batch
}

func (s *shared) batchSize() int {
	if s.Traits.Single {
		return 1
	}
	return min(cmp.Or(s.BatchSize, s.Traits.BatchSize, math.MaxInt), s.SendBuffer)
}

// merge adds the next records to p, as far as they fit in a send. It returns the
// first that did not, or nil.
func (r *reader) merge(p *pendingBatch) *pendingBatch {
	limit := route.SmallBatch
	if r.BatchSize > 0 || r.Traits.BatchSize > 0 && !r.Traits.Pipelined {
		limit = largestMerge
	}
	ctx := r.reading
	if r.BatchInterval > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(r.gatheringContext(), r.BatchInterval)
		defer cancel()
	}
	for p.batch.Len() < r.batchSize() && p.batch.Size() < limit {
		next := r.next(ctx, r.BatchInterval > 0)
		if next == nil || p.batch.Len()+next.batch.Len() > r.batchSize() || next.group.replayed() != p.group.replayed() {
			return next
		}
		p.writable().AddAll(next.batch)
		next.batch.Release()
		p.group.records = append(p.group.records, next.group.records...)
	}
	return nil
}

// transform runs the output's pipeline, and leaves out what has no payload. It
// returns false if the runner stopped reading first.
func (s *shared) transform(p *pendingBatch) bool {
	hasPipeline, skips := len(s.Pipeline) > 0, s.formatter.Skips
	numbered := hasPipeline || skips != nil
	if numbered {
		for i, e := range p.writable().All() {
			e.SetOrigin(i)
		}
	}
	if hasPipeline && !s.runPipeline(p) {
		return false
	}
	if !hasPipeline && p.group.replayed() && filter.Suspended(p.batch) { // their pipeline has since gone
		new(filter.Pass).Resume(p.writable())
	}
	if skips != nil {
		before := p.batch.Len()
		p.batch.Keep(func(e event.Event) bool { return !skips(e) })
		s.Report.Counter("dropped_no_payload").Add(int64(before - p.batch.Len()))
	}
	p.origins = make([]int32, p.batch.Len())
	for i := range p.origins {
		p.origins[i] = int32(i)
		if numbered {
			p.origins[i] = int32(p.batch.At(i).Origin())
		}
	}
	s.graph.Load().Show(s.Name, p.batch, nil, "")
	return true
}

// runPipeline tries until it works or the runner stops reading.
func (s *shared) runPipeline(p *pendingBatch) bool {
	run := route.OutputRun{Output: s.Name, Events: p.batch, Replayed: p.group.replayed()}
	run.Refused = func(filter string, f external.Failure) {
		r := refusal{group: p.group, reason: "filter " + filter + ": " + f.Reason}
		for _, e := range f.Events.All() {
			r.origins = append(r.origins, int32(e.Origin()))
		}
		p.refused = append(p.refused, r)
	}
	for s.reading.Err() == nil {
		g := s.graph.Load()
		out, pass, err := g.RunOutputPipeline(s.reading, s.ctx, run)
		if err == nil {
			p.batch.Release()
			p.batch, p.group.pass = out, pass
			return true
		}
		p.refused = nil
		g.PauseAfter(s.reading, s.Report, err)
	}
	return false
}

// cut returns p's events from up to but not including to, as one send.
func (s *shared) cut(p *pendingBatch, from, to int) *sendBatch {
	b := &sendBatch{output: s, group: p.group, origins: p.origins[from:to], eventSize: p.batch.Size() / len(p.origins)}
	switch {
	case to-from < len(p.origins):
		b.batch = p.batch.Slice(from, to)
	case s.idField != nil && p.readOnly:
		b.batch, b.record = p.batch.Clone(), p.record
	default:
		b.batch, b.record = p.batch.Retain(), p.record
	}
	return b
}

// addIDs writes each event's id into id_field, if that is set.
func (s *shared) addIDs(b *event.Batch) {
	for i := 0; s.idField != nil && i < b.Len(); i++ {
		s.idField.Displace(b.At(i), b.Commit(event.String, b.At(i).ID().Append(b.Arena())))
	}
}
