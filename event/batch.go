// Package event holds log events. They live in batches: one byte arena and a
// flat, pointer-free slice of fields, so that nothing is allocated per event.
//
// A batch has one writer. Once shared it is read-only; methods that say they
// only read may then be called from many goroutines.
package event

import (
	"iter"
	"slices"
	"sync/atomic"
)

const (
	// FullSize is the Size at which a batch should be sent on its way.
	FullSize = 384 << 10
	// MaxSize is the most bytes that a record may hold once uncompressed.
	MaxSize = 64 << 20

	fieldSize    = 16
	rowSize      = 32
	keyEntrySize = 48
	// A batch that grew past this is left to the collector, not pooled.
	maxPooled = 3 * FullSize
)

// A Batch is an ordered run of events.
type Batch struct {
	arena  []byte
	fields []Field
	rows   []row
	keys   keyTable
	refs   atomic.Int32
	// checkedTime is the last value given to MarkTime, or else the zero Value.
	checkedTime Value

	scratch scratch
}

// A row is one event: a window onto the batch's fields.
type row struct {
	first, count uint32
	origin       uint32
	id           ID
}

var pool = Spares[Batch]{Most: 16}

// NewBatch returns an empty batch with one holder.
func NewBatch() *Batch {
	b := spareBatch()
	b.arena, b.fields, b.rows = Wiped(b.arena), Wiped(b.fields), Wiped(b.rows)
	return b
}

// spareBatch returns a batch whose slices are to be written over.
func spareBatch() *Batch {
	b := pool.Get()
	b.keys.reset()
	b.checkedTime = Value{}
	b.refs.Store(1)
	return b
}

// Retain adds a holder.
func (b *Batch) Retain() *Batch {
	b.refs.Add(1)
	return b
}

// Release gives up one hold. After the last, the batch and all bytes taken
// from it are reused. A batch never released is merely garbage.
func (b *Batch) Release() {
	switch left := b.refs.Add(-1); {
	case left < 0:
		panic("event: batch released twice")
	case left == 0 && b.Footprint() <= maxPooled:
		pool.Put(b)
	}
}

// Reset empties the batch. Its Keys and Values become invalid.
func (b *Batch) Reset() {
	b.arena, b.fields, b.rows = b.arena[:0], b.fields[:0], b.rows[:0]
	b.keys.reset()
	b.checkedTime = Value{}
}

// Len returns the number of events.
func (b *Batch) Len() int { return len(b.rows) }

// Size returns the bytes of memory in use.
func (b *Batch) Size() int {
	return len(b.arena) + fieldSize*len(b.fields) + rowSize*len(b.rows) + keyEntrySize*len(b.keys.entries)
}

// Footprint returns the bytes of memory held, used or not.
func (b *Batch) Footprint() int {
	return cap(b.arena) + fieldSize*cap(b.fields) + rowSize*cap(b.rows) + keyEntrySize*cap(b.keys.entries)
}

// Full reports whether the batch has reached FullSize.
func (b *Batch) Full() bool { return b.Size() >= FullSize }

// At returns event i.
func (b *Batch) At(i int) Event { return Event{b, i} }

// All yields the events in order.
func (b *Batch) All() iter.Seq2[int, Event] {
	return func(yield func(int, Event) bool) {
		for i := range b.rows {
			if !yield(i, Event{b, i}) {
				return
			}
		}
	}
}

// Add appends an event with no fields.
func (b *Batch) Add(id ID) Event {
	b.rows = append(b.rows, row{first: uint32(len(b.fields)), id: id})
	return Event{b, len(b.rows) - 1}
}

// AddLike appends an event with the fields of model, an event of b, but for the
// value of the first.
func (b *Batch) AddLike(id ID, model []Field, first Value) {
	at := len(b.fields)
	fields := append(b.fields, model...)
	fields[at].Value = first
	b.rows, b.fields = append(b.rows, row{first: uint32(at), count: uint32(len(model)), id: id}), fields
}

// AddCopy appends a copy of an event of another batch, which it only reads.
// The copy has the same id and origin.
func (b *Batch) AddCopy(from Event) Event {
	e := b.Add(from.ID())
	e.SetOrigin(from.Origin())
	for _, f := range from.Fields() {
		e.Append(b.KeyOf(from.b.KeyName(f.Key)), b.Put(f.Value.Kind, from.b.Bytes(f.Value)))
	}
	return e
}

// AddTwin appends a copy of one of b's own events. Only long values are copied, as in a
// record, so that Size still tells how large the events are once formatted.
func (b *Batch) AddTwin(e Event) Event {
	r := b.rows[e.i]
	r.first, b.fields = uint32(len(b.fields)), append(b.fields, e.Fields()...)
	for i := r.first; i < r.first+r.count; i++ {
		if v := &b.fields[i].Value; v.Len > maxRepeated {
			*v = b.Put(v.Kind, b.Bytes(*v))
		}
	}
	b.rows = append(b.rows, r)
	return Event{b, len(b.rows) - 1}
}

// Slice returns a new batch with copies of the events from up to but not including to.
func (b *Batch) Slice(from, to int) *Batch {
	part := NewBatch()
	for i := from; i < to; i++ {
		part.AddCopy(b.At(i))
	}
	return part
}

// AddAll appends copies of all of from's events, and only reads from. Unlike
// AddCopy it also copies bytes that no event uses any more.
func (b *Batch) AddAll(from *Batch) {
	var few [32]Key
	keys := few[:0]
	for k := range from.keys.entries {
		keys = append(keys, b.KeyOf(from.KeyName(Key(k))))
	}
	shift := uint32(len(b.arena))
	b.arena = append(b.arena, from.arena...)
	for _, r := range from.rows {
		fields := from.fields[r.first : r.first+r.count]
		r.first = uint32(len(b.fields))
		b.rows = append(b.rows, r)
		for _, f := range fields {
			f.Key = keys[f.Key]
			f.Value.Off += shift
			b.fields = append(b.fields, f)
		}
	}
}

// Clone returns a copy that can be changed, and only reads b.
func (b *Batch) Clone() *Batch {
	c := spareBatch()
	c.arena, c.fields, c.rows = append(c.arena[:0], b.arena...), append(c.fields[:0], b.fields...), append(c.rows[:0], b.rows...)
	to, from := &c.keys, &b.keys
	to.entries, to.buckets, to.named = append(to.entries, from.entries...), append(to.buckets, from.buckets...), append(to.named[:0], from.named...)
	to.first, to.stamp, to.dotted, to.heads = from.first, from.stamp, from.dotted, from.heads
	return c
}

// Keep removes the events for which keep is false. It visits each once, in
// order, and keep may change the event it is given.
func (b *Batch) Keep(keep func(Event) bool) {
	kept := 0
	for i := range b.rows {
		if keep(Event{b, i}) {
			b.rows[kept] = b.rows[i]
			kept++
		}
	}
	b.rows = b.rows[:kept]
}

// Select leaves only the events at these distinct indexes, in this order.
func (b *Batch) Select(indexes []int) {
	from := b.rows
	if !slices.IsSorted(indexes) {
		from = slices.Clone(from)
	}
	for i, at := range indexes {
		b.rows[i] = from[at]
	}
	b.rows = b.rows[:len(indexes)]
}

// Truncate removes all but the first n events.
func (b *Batch) Truncate(n int) { b.rows = b.rows[:n] }

// Fork gives every event the id it has on one branch of a fork.
func (b *Batch) Fork(branch string) {
	var hi uint64
	var base ID
	for i := range b.rows {
		id := &b.rows[i].id
		if i == 0 || id.Hi != hi {
			hi, base = id.Hi, ID{Hi: id.Hi}.Derive(branch)
		}
		*id = base.Plus(id.Lo)
	}
}

// DataSize returns the bytes in the arena: for a new batch, about what was read.
func (b *Batch) DataSize() int { return len(b.arena) }
