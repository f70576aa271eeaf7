package nodes

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// A memo lets a sender that keeps up skip decoding what was just encoded.
type memo struct{ *event.Batch }

func (m memo) Size() int { return m.Footprint() }

// encode compresses each load once, for all the journals that can take it whole.
func (r *routing) encode() {
	if r == nil {
		return
	}
	for _, l := range r.loads {
		r.encodeParts(l, l.journals, l.batch, l.record)
	}
}

// encodeParts adds b to l's entries, for each journal in as many records as its
// limit demands.
func (r *routing) encodeParts(l *load, journals []*journal.Journal, b *event.Batch, record []byte) {
	if b.Len() == 0 || len(journals) == 0 {
		return
	}
	if record == nil {
		record = b.Encode()
	}
	_, unreadable := event.Peek(record)
	var tooSmall []*journal.Journal
	for _, j := range journals {
		if unreadable == nil && len(record) <= l.limit(j) {
			l.add(j, b, record)
		} else {
			tooSmall = append(tooSmall, j)
		}
	}
	if half := b.Len() / 2; half > 0 && len(tooSmall) > 0 {
		r.encodeParts(l, tooSmall, r.hold(slice(b, 0, half)), nil)
		r.encodeParts(l, tooSmall, r.hold(slice(b, half, b.Len())), nil)
		return
	}
	// An event that no record can hold is kept as text, like any that is too long.
	for _, j := range tooSmall {
		cut := r.hold(event.NewBatch())
		e := cut.Add(b.At(0).ID())
		e.Set(event.Message, cut.Put(event.String, component.Cut(b.At(0).AppendJSON(nil), min(l.limit(j), event.MaxSize)/2)))
		e.Tag(event.TagTruncated)
		l.add(j, cut, cut.Encode())
		l.cutFor = append(l.cutFor, j)
	}
}

// limit returns the size of the largest record of l that j takes.
func (l *load) limit(j *journal.Journal) int { return j.MaxRecord() - len(l.note) }

func (l *load) add(j *journal.Journal, b *event.Batch, record []byte) {
	l.entries = append(l.entries, journal.Entry{Journal: j, Record: journal.Record{
		Count: b.Len(), Priority: l.priority, Source: l.source, Note: l.note, Data: record, Memo: memo{b},
	}})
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
	for _, l := range r.loads {
		for _, j := range l.cutFor {
			j.Report().Counter("truncated").Add(1)
			j.Report().Warn("cut an event that is too large for the journal", "largest", option.Size(j.MaxRecord()).String(), "remedy", "raise max_size")
		}
	}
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
