package nodes

import (
	"math"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/component"
)

// A memo lets a sender that keeps up skip decoding what was just encoded.
type memo struct{ *event.Batch }

func (m memo) Size() int { return m.Footprint() }

// encode compresses each load once, for all of its journals.
func (r *routing) encode() {
	if r == nil {
		return
	}
	for _, l := range r.loads {
		limit := math.MaxInt
		for _, j := range l.journals {
			limit = min(limit, j.MaxRecord()-len(l.note))
		}
		r.encodeParts(l, l.batch, l.record, limit)
	}
}

// encodeParts adds b to l's entries, in as many records as the limit demands.
func (r *routing) encodeParts(l *load, b *event.Batch, record []byte, limit int) {
	if b.Len() == 0 {
		return
	}
	if record == nil {
		record = b.Encode()
	}
	if _, err := event.Peek(record); err == nil && len(record) <= limit {
		for _, j := range l.journals {
			l.entries = append(l.entries, journal.Entry{Journal: j, Record: journal.Record{
				Count: b.Len(), Priority: l.priority, Note: l.note, Data: record, Memo: memo{b},
			}})
		}
		return
	}
	if half := b.Len() / 2; half > 0 {
		r.encodeParts(l, r.hold(slice(b, 0, half)), nil, limit)
		r.encodeParts(l, r.hold(slice(b, half, b.Len())), nil, limit)
		return
	}
	// An event that no record can hold is kept as text, like any that is too long.
	cut := r.hold(event.NewBatch())
	e := cut.Add(b.At(0).ID())
	e.Set(event.Message, cut.Put(event.String, component.Cut(b.At(0).AppendJSON(nil), min(limit, event.MaxSize)/2)))
	e.Tag(event.TagTruncated)
	r.encodeParts(l, cut, nil, math.MaxInt)
}

// slice returns a copy of b's events from up to but not including to.
func slice(b *event.Batch, from, to int) *event.Batch {
	part := event.NewBatch()
	for i := from; i < to; i++ {
		part.AddCopy(b.At(i))
	}
	return part
}

// write hands the encoded loads to their journals. If it returns nil, done is
// called when they have all synced.
func (r *routing) write(done func(error)) error {
	var entries []journal.Entry
	for _, l := range r.loads {
		entries = append(entries, l.entries...)
	}
	// Only a batch larger than a whole journal takes more than one write.
	for n := fitting(entries); n < len(entries); n = fitting(entries) {
		if err := r.await(func(synced func(error)) error { return r.append(entries[:n], synced) }); err != nil {
			return err
		}
		entries = entries[n:]
	}
	if err := r.append(entries, done); err != nil {
		return err
	}
	r.pass.Keep()
	for _, t := range r.tallies {
		for name, n := range map[string]int{
			"in": t.in, "added": t.added, "dead_letters": t.dead, "out": t.stored, "removed": t.in + t.added - t.dead - t.stored,
		} {
			t.route.report.Counter(name).Add(int64(n))
		}
	}
	return nil
}

// fitting returns how many of the entries their journals could hold at once.
func fitting(entries []journal.Entry) int {
	const overhead = 256
	taken := map[*journal.Journal]int{}
	for i, entry := range entries {
		j := entry.Journal
		before := taken[j]
		if taken[j] += len(entry.Record.Data) + len(entry.Record.Note) + overhead; before > 0 && taken[j] > j.MaxRecord() {
			return i
		}
	}
	return len(entries)
}

func (r *routing) append(entries []journal.Entry, done func(error)) error {
	if len(entries) == 0 {
		done(nil)
		return nil
	}
	for _, entry := range entries {
		entry.Record.Memo.(memo).Retain()
	}
	err := r.patience.write(r.ctx, entries, done)
	if err != nil {
		for _, entry := range entries {
			entry.Record.Memo.Release()
		}
	}
	return err
}

// commit encodes and writes, and waits for the sync.
func (r *routing) commit() error {
	r.encode()
	return r.await(r.write)
}

func (r *routing) await(write func(done func(error)) error) error {
	synced := make(chan error, 1)
	if err := write(func(err error) { synced <- err }); err != nil {
		return err
	}
	select {
	case err := <-synced:
		return err
	case <-r.owner.Done():
		return r.owner.Err()
	}
}
