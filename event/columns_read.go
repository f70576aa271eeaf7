package event

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// A columnReader builds a batch from the compact body with which its arena begins.
// After an error it reads nothing more.
type columnReader struct {
	b       *Batch
	at, end int // of what is unread
	// repeatable is how many more bytes references may stand for.
	repeatable int
	distinct   []Value // of the column being read
	err        error
}

// unpackColumns is unpack for a compact record.
func (b *Batch) unpackColumns(h Header) error {
	r := columnReader{b: b, end: len(b.arena), repeatable: h.RawSize - len(b.arena)}
	if h.Count*halfID > r.end {
		return ErrMalformed
	}
	if tooManyParts(h.Count, 0) {
		return ErrTooLarge
	}
	var keys uint32
	keys, r.at = uvarint(b.arena, 0)
	r.column(int(keys), func(_ int, name Value) { r.err = b.addStoredKey(b.Bytes(name)) })
	r.shapes(h.Count)
	r.ids()
	if r.err != nil {
		return r.err
	}
	for _, places := range b.placesByKey() {
		r.column(len(places), func(i int, v Value) {
			field := &b.fields[places[i]].Value
			field.Off, field.Len = v.Off, v.Len
		})
	}
	r.require(r.at == r.end && r.repeatable == 0)
	return r.err
}

// require reports whether reading may go on.
func (r *columnReader) require(ok bool) bool {
	if !ok && r.err == nil {
		r.err = ErrMalformed
	}
	return r.err == nil
}

// shapes adds the events, with fields that are still empty.
func (r *columnReader) shapes(count int) {
	b := r.b
	b.rows = slices.Grow(b.rows, count)
	lastRow := make([]uint32, b.Keys()) // of each key, counting from 1
	r.column(count, func(i int, v Value) {
		first, shape := len(b.fields), b.Bytes(v)
		for at := 0; at < len(shape); {
			var field uint32
			field, at = uvarint(shape, at)
			number, kind := field>>kindBits, Kind(field&(1<<kindBits-1))
			// Each field needs a reference in the body.
			if !r.require(int(number) < len(lastRow) && kind <= Array && lastRow[number] != uint32(i+1) && len(b.fields) < r.end) {
				return
			}
			lastRow[number], b.fields = uint32(i+1), append(b.fields, Field{Key(number), Value{Kind: kind}})
		}
		b.rows = append(b.rows, row{first: uint32(first), count: uint32(len(b.fields) - first)})
		if tooManyParts(count, len(b.fields)) {
			r.err = ErrTooLarge
		}
	})
}

func (r *columnReader) ids() {
	rows := r.b.rows
	r.column(len(rows), func(i int, v Value) {
		if r.require(v.Len == halfID) {
			rows[i].id.Hi = binary.BigEndian.Uint64(r.b.Bytes(v))
		}
	})
	if !r.require(halfID*len(rows) <= r.end-r.at) {
		return
	}
	var before idBases
	for i := range rows {
		id, step := &rows[i].id, uint64(0)
		for plane := range halfID {
			step = step<<8 | uint64(r.b.arena[r.at+plane*len(rows)+i])
		}
		id.Lo = before.of(id.Hi) + step
		before.last = *id
	}
	r.at += halfID * len(rows)
}

// column passes each of the next column's values to take, which may set err.
func (r *columnReader) column(count int, take func(i int, v Value)) {
	if !r.require(uint(count) <= uint(r.end-r.at)) {
		return
	}
	refs, next := r.b.arena[:r.end], r.at
	for range count { // the values come after the references
		_, r.at = uvarint(refs, r.at)
	}
	r.distinct = r.distinct[:0]
	var v Value
	for i := 0; i < count && r.err == nil; i++ {
		var ref uint32
		switch ref, next = uvarint(refs, next); {
		case ref == refNew:
			v = r.value()
			r.distinct = append(r.distinct, v)
		case ref == refSame && i > 0:
			v = r.repeat(v)
		case r.require(ref >= refBase && ref-refBase < uint32(len(r.distinct))):
			v = r.repeat(r.distinct[ref-refBase])
		}
		if r.err == nil {
			take(i, v)
		}
	}
}

// repeat copies a long value, as version 1 does, so that a batch's Size still
// tells how large its events are once formatted.
func (r *columnReader) repeat(v Value) Value {
	r.repeatable -= int(v.Len)
	if r.require(r.repeatable >= 0) && v.Len > maxRepeated {
		return r.b.Put(String, r.b.Bytes(v))
	}
	return v
}

// value reads up to the next end mark, and undoes escapes in place.
func (r *columnReader) value() Value {
	start := r.at
	size := bytes.IndexByte(r.b.arena[start:r.end], endMark)
	if !r.require(size >= 0) {
		return Value{}
	}
	r.at += size + 1
	data := r.b.arena[start : start+size]
	if first := bytes.IndexByte(data, escapeMark); first >= 0 {
		size = first
		for i := first; i < len(data); i++ {
			c := data[i]
			if c == escapeMark {
				if i++; !r.require(i < len(data) && data[i] <= endMark-escapeMark) {
					return Value{}
				}
				c += data[i]
			}
			data[size] = c
			size++
		}
	}
	return Value{Off: uint32(start), Len: uint32(size)}
}
