package event

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

// The body of a compact record is made of columns. A column has a reference for
// each of its values, and then each distinct value once.
const (
	refNew  = 0 // the next distinct value
	refSame = 1 // the value before
	refBase = 2 // this and above number the distinct values

	// An end mark compresses better than a length, since matches run across it.
	// Neither of these bytes occurs in UTF-8.
	endMark    = 0xff
	escapeMark = 0xfe // followed by 0 for itself, or 1 for endMark

	halfID = 8
	// leastBlock is the size from which a part of a body repays entropy tables of its own.
	leastBlock = 512
)

// A columnWriter lays a batch out as the body of a compact record.
type columnWriter struct {
	body []byte
	// blocks are the places in body at which the kind of content changes.
	blocks []int
	// repeated is how many bytes the references and the pieces stand for.
	repeated int

	// These are of the column being written.
	distinct []Value
	table    []uint32 // by hash, a place in distinct plus 1
}

func (w *columnWriter) write(b *Batch) {
	w.body, w.blocks, w.repeated = w.body[:0], w.blocks[:0], 0
	places := b.placesByKey()
	var used []Key
	numbers := make([]uint32, len(places))
	for k := range places {
		if len(places[k]) > 0 {
			numbers[k], used = uint32(len(used)), append(used, Key(k))
		}
	}
	w.body = binary.AppendUvarint(w.body, uint64(len(used)))
	w.column(b.arena, len(used), func(i int) Value { return b.keys.entries[used[i]].name })
	w.shapes(b, numbers)
	w.ids(b)
	for _, k := range used {
		w.references(b.arena, len(places[k]), func(i int) Value { return b.fields[places[k][i]].Value })
		w.pieces(b.arena)
	}
}

// placesByKey returns, for each key, where its fields are in b.fields.
func (b *Batch) placesByKey() [][]uint32 {
	counts, total := make([]int, b.Keys()), 0
	for _, r := range b.rows {
		for _, f := range b.fields[r.first : r.first+r.count] {
			counts[f.Key]++
		}
		total += int(r.count)
	}
	places, room := make([][]uint32, len(counts)), make([]uint32, total)
	for k, count := range counts {
		places[k], room = room[:0:count], room[count:]
	}
	for _, r := range b.rows {
		for at := r.first; at < r.first+r.count; at++ {
			k := b.fields[at].Key
			places[k] = append(places[k], at)
		}
	}
	return places
}

// shapes writes the keys and kinds of each event's fields, as one value.
func (w *columnWriter) shapes(b *Batch, numbers []uint32) {
	text, ends := make([]byte, 0, len(b.fields)), make([]uint32, len(b.rows)+1)
	for i, r := range b.rows {
		for _, f := range b.fields[r.first : r.first+r.count] {
			text = binary.AppendUvarint(text, uint64(numbers[f.Key])<<kindBits+uint64(f.Value.Kind))
		}
		ends[i+1] = uint32(len(text))
	}
	w.column(text, len(b.rows), func(i int) Value { return Value{Off: ends[i], Len: ends[i+1] - ends[i]} })
}

// ids writes the high halves as a column, and the low ones as steps. Each byte of
// a step goes with the same byte of the others, so that only random ones take room.
func (w *columnWriter) ids(b *Batch) {
	count := len(b.rows)
	highs := make([]byte, 0, halfID*count)
	for _, r := range b.rows {
		highs = binary.BigEndian.AppendUint64(highs, r.id.Hi)
	}
	w.column(highs, count, func(i int) Value { return Value{Off: uint32(halfID * i), Len: halfID} })

	start := len(w.body)
	for range halfID {
		w.body = append(w.body, make([]byte, count)...)
		w.endPart()
	}
	var before idBases
	for i, r := range b.rows {
		step := r.id.Lo - before.of(r.id.Hi)
		before.last = r.id
		for plane := range halfID {
			w.body[start+plane*count+i] = byte(step >> (56 - 8*plane))
		}
	}
}

// idBases tells what an id's step is counted from: the last id with the same
// high half, so that sources may take turns, or else the last id of all.
type idBases struct {
	last   ID
	others map[uint64]uint64
}

func (s *idBases) of(hi uint64) uint64 {
	const mostSources = 4096 // bounds the memory where each id has a high half of its own
	if hi == s.last.Hi {
		return s.last.Lo
	}
	if s.others == nil || len(s.others) == mostSources {
		s.others = map[uint64]uint64{}
	}
	s.others[s.last.Hi] = s.last.Lo
	if lo, ok := s.others[hi]; ok {
		return lo
	}
	return s.last.Lo
}

// column writes count values, which lie in text.
func (w *columnWriter) column(text []byte, count int, value func(i int) Value) {
	w.references(text, count, value)
	w.values(text)
}

// references writes the first part of a column, and finds its distinct values. It
// returns how many values differ from the one before.
func (w *columnWriter) references(text []byte, count int, value func(i int) Value) (changes int) {
	slots := 2 << bits.Len(uint(count))
	w.distinct, w.table = w.distinct[:0], slices.Grow(w.table[:0], slots)[:slots]
	clear(w.table)
	var last []byte
	for i := range count {
		v := value(i)
		data, ref := text[v.Off:v.Off+v.Len], uint32(refSame)
		if i == 0 || !bytes.Equal(data, last) {
			ref = w.refer(text, v)
			changes++
		}
		if ref != refNew {
			w.repeated += len(data)
		}
		w.body, last = binary.AppendUvarint(w.body, uint64(ref)), data
	}
	w.endPart()
	return changes
}

func (w *columnWriter) values(text []byte) {
	for _, v := range w.distinct {
		w.body = appendMarked(w.body, text[v.Off:v.Off+v.Len])
	}
	w.endPart()
}

// refer returns the reference to v, and notes v if it is new.
func (w *columnWriter) refer(text []byte, v Value) uint32 {
	data, mask := text[v.Off:v.Off+v.Len], uint64(len(w.table)-1)
	slot := maphash.Bytes(seed, data) & mask
	for ; w.table[slot] != 0; slot = (slot + 1) & mask {
		n := w.table[slot] - 1
		if known := w.distinct[n]; bytes.Equal(data, text[known.Off:known.Off+known.Len]) {
			return refBase + n
		}
	}
	w.distinct = append(w.distinct, v)
	w.table[slot] = uint32(len(w.distinct))
	return refNew
}

// endPart ends a block here, unless it would be a small one.
func (w *columnWriter) endPart() {
	start := 0
	if len(w.blocks) > 0 {
		start = w.blocks[len(w.blocks)-1]
	}
	if len(w.body)-start >= leastBlock {
		w.blocks = append(w.blocks, len(w.body))
	}
}

func appendMarked(dst, data []byte) []byte {
	if bytes.IndexByte(data, endMark) < 0 && bytes.IndexByte(data, escapeMark) < 0 {
		return append(append(dst, data...), endMark)
	}
	for _, c := range data {
		if c >= escapeMark {
			dst, c = append(dst, escapeMark), c-escapeMark
		}
		dst = append(dst, c)
	}
	return append(dst, endMark)
}
