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
	// repeatable is how many more bytes references and pieces may stand for.
	repeatable int
	err        error
}

// unpackColumns is unpack for a compact record.
func (b *Batch) unpackColumns(h Header) error {
	r := columnReader{b: b, end: len(b.arena), repeatable: h.RawSize - len(b.arena)}
	if !r.require(h.Count*halfID <= r.end) || !r.afford(h.Count, 0) {
		return r.err
	}
	var keys uint32
	keys, r.at = uvarint(b.arena, 0)
	r.column(int(keys), r.values, func(_ int, name Value) { r.err = b.addStoredKey(b.Bytes(name)) })
	r.shapes(h.Count)
	r.ids()
	if r.err != nil {
		return r.err
	}
	for _, places := range b.placesByKey() {
		r.column(len(places), r.pieces, func(i int, v Value) {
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

// afford is require for the memory that so many events and values take.
func (r *columnReader) afford(events, values int) bool {
	if r.err == nil && tooManyParts(events, values) {
		r.err = ErrTooLarge
	}
	return r.err == nil
}

// shapes adds the events, with fields that are still empty.
func (r *columnReader) shapes(count int) {
	b := r.b
	b.rows = slices.Grow(b.rows, count)
	lastRow := make([]uint32, b.Keys()) // of each key, counting from 1
	r.column(count, r.values, func(i int, v Value) {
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
		r.afford(count, len(b.fields))
	})
}

func (r *columnReader) ids() {
	rows := r.b.rows
	r.column(len(rows), r.values, func(i int, v Value) {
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

// column passes each of the next column's values to take, which may set err. The
// distinct ones come from read.
func (r *columnReader) column(count int, read func(count int) []Value, take func(i int, v Value)) {
	if !r.require(uint(count) <= uint(r.end-r.at)) || !r.afford(0, count) {
		return
	}
	refs, next, fresh := r.b.arena[:r.end], r.at, 0
	for range count {
		var ref uint32
		ref, r.at = uvarint(refs, r.at)
		if ref == refNew {
			fresh++
		}
	}
	distinct, seen := read(fresh), uint32(0)
	var v Value
	for i := 0; i < count && r.err == nil; i++ {
		var ref uint32
		ref, next = uvarint(refs, next)
		switch {
		case ref == refNew:
			v = distinct[seen]
			seen++
		case ref == refSame && i > 0:
			v = r.repeat(v)
		case r.require(ref >= refBase && ref-refBase < seen):
			v = r.repeat(distinct[ref-refBase])
		}
		if r.err == nil {
			take(i, v)
		}
	}
}

// spend reports whether the record's size allows for v once more.
func (r *columnReader) spend(v Value) bool {
	r.repeatable -= int(v.Len)
	return r.require(r.repeatable >= 0)
}

// repeat copies a long value, as version 1 does, so that a batch's Size still
// tells how large its events are once formatted.
func (r *columnReader) repeat(v Value) Value {
	if r.spend(v) && v.Len > maxRepeated {
		return r.b.Put(String, r.b.Bytes(v))
	}
	return v
}

// pieces reads the distinct values of a key, and joins them if they were cut.
func (r *columnReader) pieces(count int) []Value {
	if !r.require(r.at < r.end) {
		return nil
	}
	each := int(r.b.arena[r.at])
	r.at++
	if each == 1 {
		return r.values(count)
	}
	if !r.require(each > 1 && each <= mostPieces && each*count <= r.end-r.at) || !r.afford(len(r.b.rows), len(r.b.fields)+each*count) {
		return nil
	}
	pieces, size := make([]Value, each*count), 0
	for n := range each {
		r.column(count, r.values, func(i int, v Value) {
			r.spend(v)
			pieces[i*each+n], size = v, size+int(v.Len)
		})
	}
	if r.err != nil {
		return nil
	}
	r.b.arena = slices.Grow(r.b.arena, size)
	for i := range count {
		joined := r.b.arena
		for _, v := range pieces[i*each:][:each] {
			joined = appendValue(joined, joined, v)
		}
		pieces[i] = r.b.Commit(String, joined)
	}
	return pieces[:count]
}

func (r *columnReader) values(count int) []Value {
	values := make([]Value, count)
	for i := 0; i < count && r.err == nil; i++ {
		values[i] = r.value()
	}
	return values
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
				i++
				if !r.require(i < len(data) && data[i] <= endMark-escapeMark) {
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
