package store

import (
	"context"
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// A Write is some batches that go into their journals all together or not at all.
// The zero value is ready. Add Items, call Encode and Start, or else Commit, and
// end with Release.
type Write struct {
	Items []*Item
	// SyncMayWait is as in a journal.Record.
	SyncMayWait bool

	held    []*event.Batch
	entries []journal.Entry
	cutFor  []*journal.Journal // a journal for each event that was too large for it
}

// An Item is a batch and the journals that it is for.
type Item struct {
	Batch *event.Batch
	// Record is the batch already encoded, or nil.
	Record   []byte
	Journals []*journal.Journal
	// MayCompact allows a compact record in a journal whose sender is far behind.
	MayCompact bool
	// These are as in a journal.Record.
	Priority     int
	Source, Note string
}

// Hold has b released with the Write, and returns it.
func (w *Write) Hold(b *event.Batch) *event.Batch {
	w.held = append(w.held, b)
	return b
}

// Release releases the batches that were held, and empties the Write, since whoever
// waits for its sync may keep it in memory.
func (w *Write) Release() {
	for _, b := range w.held {
		b.Release()
	}
	w.Items, w.held, w.entries = nil, nil, nil
}

// Encode compresses each item once, for all the journals that can take it whole.
func (w *Write) Encode() {
	for _, item := range w.Items {
		w.encodeParts(item, item.Journals, item.Batch, item.Record)
	}
}

// encodeParts adds b for each journal, in as many records as its limit demands.
func (w *Write) encodeParts(item *Item, journals []*journal.Journal, b *event.Batch, record []byte) {
	if b.Len() == 0 || len(journals) == 0 {
		return
	}
	record = b.Portable(record)
	_, unreadable := event.Peek(record)
	var compact []byte
	var tooSmall []*journal.Journal
	for _, j := range journals {
		switch {
		case unreadable != nil || len(record) > item.limit(j):
			tooSmall = append(tooSmall, j)
		case item.MayCompact && len(record) >= tinyRecord && hasBacklog(j):
			if compact == nil {
				compact = b.Compact(record)
			}
			w.add(item, j, b, compact)
		default:
			w.add(item, j, b, record)
		}
	}
	if half := b.Len() / 2; half > 0 && len(tooSmall) > 0 {
		w.encodeParts(item, tooSmall, w.Hold(b.Slice(0, half)), nil)
		w.encodeParts(item, tooSmall, w.Hold(b.Slice(half, b.Len())), nil)
		return
	}
	// An event that no record can hold is kept as text, like any that is too long.
	for _, j := range tooSmall {
		cut := w.Hold(event.NewBatch())
		e := cut.Add(b.At(0).ID())
		e.Set(event.Message, cut.Put(event.String, component.Cut(b.At(0).AppendJSON(nil), min(item.limit(j), event.MaxSize)/2)))
		e.Tag(event.TagTruncated)
		w.add(item, j, cut, cut.Encode())
		w.cutFor = append(w.cutFor, j)
	}
}

// limit returns the size of the item's largest record that j takes.
func (item *Item) limit(j *journal.Journal) int { return j.MaxRecord() - len(item.Note) }

func (w *Write) add(item *Item, j *journal.Journal, b *event.Batch, record []byte) {
	w.entries = append(w.entries, journal.Entry{Journal: j, Record: journal.Record{
		Count: b.Len(), Priority: item.Priority, Source: item.Source, Note: item.Note, Data: record, Memo: memo{b},
		SyncMayWait: w.SyncMayWait,
	}})
}

// A Queue is journal.Write with a choice of how long to wait for room.
type Queue func(entries []journal.Entry, done func(error)) error

// Start hands the encoded items to their journals. If it returns nil, done is
// called when they have all synced.
func (w *Write) Start(ctx context.Context, queue Queue, done func(error)) error {
	// Only a batch larger than a whole journal takes more than one write.
	entries := w.entries
	for n := fitting(entries); n < len(entries); n = fitting(entries) {
		if err := Await(ctx, func(synced func(error)) error { return queue.add(entries[:n], synced) }); err != nil {
			return err
		}
		entries = entries[n:]
	}
	if err := queue.add(entries, done); err != nil {
		return err
	}
	for _, j := range w.cutFor {
		j.Report().CountAndWarn("truncated", "cut an event that is too large for the journal", "largest", option.Size(j.MaxRecord()).String(), "remedy", "raise max_size")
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
		taken[j] += len(entry.Record.Data) + len(entry.Record.Note) + overhead
		if before > 0 && taken[j] > j.MaxRecord() {
			return i
		}
	}
	return len(entries)
}

// add gives each journal its own hold on the batch that is its record's memo.
func (queue Queue) add(entries []journal.Entry, done func(error)) error {
	if len(entries) == 0 {
		done(nil)
		return nil
	}
	for _, entry := range entries {
		entry.Record.Memo.(memo).Retain()
	}
	err := queue(entries, done)
	for i := 0; err != nil && i < len(entries); i++ {
		entries[i].Record.Memo.Release()
	}
	return err
}

// Commit encodes and writes, and waits for the sync.
func (w *Write) Commit(ctx context.Context) error { return w.commit(ctx, journal.Write) }

func (w *Write) commit(ctx context.Context, write func(context.Context, []journal.Entry, func(error)) error) error {
	w.Encode()
	queue := func(entries []journal.Entry, done func(error)) error { return write(ctx, entries, done) }
	return Await(ctx, func(done func(error)) error { return w.Start(ctx, queue, done) })
}

// Await starts a write, and waits until it is synced or ctx ends.
func Await(ctx context.Context, start func(done func(error)) error) error {
	synced := make(chan error, 1)
	if err := start(func(err error) { synced <- err }); err != nil {
		return err
	}
	select {
	case err := <-synced:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A memo lets an output that keeps up skip decoding what was just encoded.
type memo struct{ *event.Batch }

func (m memo) Size() int { return m.Footprint() }

// Events returns the events of a record that a journal handed out, and takes over
// its memo. If shared is set, others hold the batch too and it must not be changed.
func Events(r *journal.Record) (b *event.Batch, shared bool, err error) {
	if m, ok := r.Memo.(memo); ok {
		r.Memo = nil
		return m.Batch, true, nil
	}
	b, err = event.Decode(r.Data)
	if err == nil && b.Len() != r.Count {
		err = event.ErrMalformed
	}
	return b, false, err
}

// KeepOnly rewrites a stored record with some of its events.
func KeepOnly(j *journal.Journal, r journal.Record, keep func(event.Event) bool) error {
	b, err := event.Decode(r.Data)
	if err != nil {
		return err
	}
	defer b.Release()
	b.Keep(keep)
	data := b.Encode()
	if event.IsCompact(r.Data) { // or it might outgrow a full journal
		data = b.Compact(data)
	}
	err = j.Rewrite(r.Seq, data, b.Len())
	if errors.Is(err, journal.ErrTooLarge) { // fewer events can compress worse
		err = j.Rewrite(r.Seq, b.Squeeze(), b.Len())
	}
	return err
}

const (
	// farBehind is more than a healthy sender lags by in a burst.
	farBehind = 256 << 20
	// tinyRecord is the size below which a record has next to nothing to lose.
	tinyRecord = 512
)

// hasBacklog reports whether what is written to an output's journal now will stay there
// for long, so that its bytes matter more than the time it takes to make them fewer.
func hasBacklog(j *journal.Journal) bool {
	// An output that has one destination down may be keeping up through the others.
	isDown := !j.Delivering() && len(j.Report().Troubles()) > 0
	return isDown || j.Stats().Bytes >= min(farBehind, j.Capacity()/2)
}
