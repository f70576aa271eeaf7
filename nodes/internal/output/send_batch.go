package output

import (
	"slices"
	"sync"

	"github.com/skidway/skidway/event"
)

// A sendBatch is the events of one send. While it waits for an answer or for another
// try it is packed: it holds only their record, so that many take little memory.
type sendBatch struct {
	output  *shared
	group   *recordGroup
	order   uint64  // shared with the batches that were cut from it
	origins []int32 // of each event in the group
	// eventSize is about how much memory each event takes, decoded.
	eventSize int
	retry

	record []byte
	hasIDs bool // the record has id_field already
	// places, if not nil, says which of the record's events are this batch's.
	places []int32
	// recordSent is the length of the record that a sender was last given.
	recordSent int

	// These are nil while it is packed.
	batch    *event.Batch
	payloads *payloads
}

// payloads holds formatted events, each followed by a newline.
type payloads struct {
	lines []byte
	ends  []int
}

var payloadPool = event.Spares[payloads]{Most: 4}

func (b *sendBatch) untried() bool { return b.firstFailure == 0 }

// prepare does the work for a send that can be done ahead of it.
func (b *sendBatch) prepare() {
	b.output.addIDs(b.batch)
	if b.output.Traits.Payloads {
		b.formatted()
	}
}

// sentBytes returns the size of the form that a sender has asked for, if that is known.
func (b *sendBatch) sentBytes() int {
	switch {
	case b.payloads != nil:
		return len(b.payloads.lines)
	case b.recordSent > 0:
		return b.recordSent
	case b.places == nil:
		return len(b.record)
	}
	return 0
}

// formatted returns the payloads, which it makes once.
func (b *sendBatch) formatted() *payloads {
	if b.payloads == nil {
		out := new(payloads)
		if b.places == nil { // a spare is too large for a part of a record
			out = payloadPool.Get()
		}
		out.lines, out.ends = b.output.formatter.AppendLines(event.Wiped(out.lines), out.ends[:0], b.batch)
		b.payloads = out
	}
	return b.payloads
}

// encodeWith returns the events as a record for a sender. It gives encode the
// journal's own, if nothing has changed them.
func (b *sendBatch) encodeWith(encode func(b *event.Batch, known []byte) []byte) []byte {
	var known []byte
	if b.places == nil {
		if b.record == nil || b.output.idField != nil && !b.hasIDs {
			b.encode()
		}
		known = b.record
	}
	record := encode(b.batch, known)
	b.recordSent = len(record)
	return record
}

func (b *sendBatch) encode() { b.record, b.hasIDs = b.batch.Encode(), true }

// pack frees all but the record, which it makes only if keep is set.
func (b *sendBatch) pack(keep bool) {
	if b.batch == nil {
		return
	}
	if keep && b.record == nil {
		b.encode()
	}
	if b.payloads != nil && cap(b.payloads.lines) <= largestMerge {
		payloadPool.Put(b.payloads)
	}
	b.batch.Release()
	b.batch, b.payloads = nil, nil
}

// unpack undoes pack.
func (b *sendBatch) unpack(lastDecoded *decodedRecord) (err error) {
	switch {
	case b.batch != nil:
		return nil
	case b.places == nil:
		b.batch, err = event.Decode(b.record)
	default:
		b.batch, err = lastDecoded.pick(b.record, b.places)
	}
	if err == nil {
		b.prepare()
	}
	return err
}

// firstPlace orders the batches that share a record.
func (b *sendBatch) firstPlace() int32 {
	if b.places == nil {
		return 0
	}
	return b.places[0]
}

// listPlaces packs the batch, and makes its origins and places safe to change.
func (b *sendBatch) listPlaces() {
	b.pack(true)
	if b.places != nil {
		return
	}
	b.origins, b.places = slices.Clone(b.origins), make([]int32, len(b.origins))
	for i := range b.places {
		b.places[i] = int32(i)
	}
}

// remove takes out the events that are no longer to be sent, which it is told by
// their positions in the batch.
func (b *sendBatch) remove(gone func(i int) bool) {
	b.listPlaces()
	kept := 0
	for i := range b.origins {
		if !gone(i) {
			b.origins[kept], b.places[kept] = b.origins[i], b.places[i]
			kept++
		}
	}
	b.origins, b.places = b.origins[:kept], b.places[:kept]
}

// cut moves the events from up to but not including to into a new batch. If
// they are the first, they take the count of failures with them, so that an
// outage is narrowed down without starting that count again at each size.
func (b *sendBatch) cut(from, to int) *sendBatch {
	b.listPlaces()
	b.unchanged = false
	part := *b
	part.origins, part.places = slices.Clone(b.origins[from:to]), slices.Clone(b.places[from:to])
	if from == 0 {
		b.origins, b.places, b.failures = b.origins[to:], b.places[to:], 0
	} else {
		b.origins, b.places = slices.Delete(b.origins, from, to), slices.Delete(b.places, from, to)
	}
	return &part
}

// rejoin takes back a single event that was cut from the same record.
func (b *sendBatch) rejoin(single *sendBatch) {
	b.listPlaces()
	at, _ := slices.BinarySearch(b.places, single.places[0])
	b.origins, b.places = slices.Insert(b.origins, at, single.origins[0]), slices.Insert(b.places, at, single.places[0])
}

// A decodedRecord keeps one record decoded, so that sending its events in many
// small batches does not decode it for each. Its lock is held while it is read, since
// several connections may want it.
type decodedRecord struct {
	mu     sync.Mutex
	record []byte
	batch  *event.Batch
}

// pick returns a copy of the events at these places in a record.
func (r *decodedRecord) pick(record []byte, places []int32) (*event.Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.batch == nil || &r.record[0] != &record[0] {
		b, err := event.Decode(record)
		if err != nil {
			return nil, err
		}
		r.record, r.batch = record, b
	}
	picked := new(event.Batch).Retain() // a spare one has the buffers of a whole record
	picked.Reset()
	for _, place := range places {
		picked.AddCopy(r.batch.At(int(place)))
	}
	return picked, nil
}

func (r *decodedRecord) drop() { r.dropIfOver(-1) }

func (r *decodedRecord) dropIfOver(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.batch != nil && r.batch.Footprint() > bytes {
		r.record, r.batch = nil, nil
	}
}
