package event

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"
)

// A record is a batch as journals store it and links carry it. Its layout is
// in docs/wire-format.md.
const (
	// FormatVersion is the version of the records that Encode writes, which every
	// Skidway reads.
	FormatVersion = 1
	// CompactVersion is that of the records that Compact and a History write.
	CompactVersion = 2

	// Version 1 has only codecS2, and version 2 has the others.
	codecNone    = 0
	codecS2      = 1
	codecZstd    = 2
	codecHistory = 3

	envelopeParts = 5
	bodyParts     = 5
	kindBits      = 3
	// Only short values are stored as "same as before", so that a small record
	// cannot stand for a huge output.
	maxRepeated = 256
)

// An encoder sorts a batch's content into four streams, each of which
// compresses better by itself: ids, shapes, lengths and values.
type encoder struct {
	ids, shapes, lengths, values []byte
	used                         []Key            // in order of first use
	keys                         []storedKey      // by Key
	out                          bytes.Buffer     // the body up to its values, and then the envelope
	pack                         *msgpack.Encoder // writes to out
	packed                       []byte           // the body, compressed
}

type storedKey struct {
	shape    uint32 // its place in used, shifted past the kind; plus 1
	off, len uint32 // of its latest value
}

var encoders = Spares[encoder]{Most: 4}

func spareEncoder() *encoder {
	enc := encoders.Get()
	if enc.pack == nil {
		enc.pack = msgpack.NewEncoder(&enc.out)
	}
	return enc
}

// Encode returns b as a compressed record, and only reads b. The record holds
// the keys and values that events have now, and none that they once had.
func (b *Batch) Encode() []byte {
	enc := spareEncoder()
	enc.listIDs(b)
	enc.listFields(b)

	// Writes to a bytes.Buffer cannot fail.
	enc.out.Reset()
	_ = enc.pack.EncodeArrayLen(bodyParts)
	_ = enc.pack.EncodeArrayLen(len(enc.used))
	for _, k := range enc.used {
		enc.bin(b.KeyName(k))
	}
	enc.bin(enc.ids, enc.shapes, enc.lengths, enc.values)
	body := enc.out.Bytes()
	enc.packed = slices.Grow(enc.packed[:0], s2.MaxEncodedLen(len(body)))
	enc.packed = s2.Encode(enc.packed[:cap(enc.packed)], body)

	enc.beginRecord(Header{FormatVersion, b.Len(), len(body)}, codecS2, len(enc.packed))
	record := bytes.Join([][]byte{enc.out.Bytes(), enc.packed}, nil)
	if max(cap(enc.values), len(body)) <= maxPooled {
		encoders.Put(enc)
	}
	return record
}

// Portable returns b as a record that every Skidway reads: known, which is b already
// encoded or nil, if that is one. Whatever passes a stored record to a peer that
// has not announced CompactVersion gets it from here. It only reads b.
func (b *Batch) Portable(known []byte) []byte {
	if known == nil || IsCompact(known) {
		return b.Encode()
	}
	return known
}

// beginRecord leaves in out the envelope, up to the content of its last part.
func (enc *encoder) beginRecord(h Header, codec, size int) {
	enc.out.Reset()
	_ = enc.pack.EncodeArrayLen(envelopeParts)
	for _, n := range [...]int{h.Version, codec, h.Count, h.RawSize} {
		_ = enc.pack.EncodeUint(uint64(n))
	}
	_ = enc.pack.EncodeBytesLen(size)
}

func (enc *encoder) bin(parts ...[]byte) {
	for _, part := range parts {
		_ = enc.pack.EncodeBytesLen(len(part))
		enc.out.Write(part)
	}
}

func (enc *encoder) listIDs(b *Batch) {
	ids, last := enc.ids[:0], ID{}
	for i := range b.rows {
		id := b.rows[i].id
		if step := id.Lo - last.Lo; id.Hi == last.Hi && step != 0 {
			ids = binary.AppendUvarint(ids, step)
		} else {
			ids = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(ids, 0), id.Hi), id.Lo)
		}
		last = id
	}
	enc.ids = ids
}

// listFields fills the shapes, lengths and values, and notes the keys in use.
func (enc *encoder) listFields(b *Batch) {
	// Room for the worst case lets the loop count instead of append.
	most := binary.MaxVarintLen32 * (len(b.fields) + len(b.rows))
	shapes, lengths := slices.Grow(enc.shapes[:0], most)[:most], slices.Grow(enc.lengths[:0], most)[:most]
	values, arena := slices.Grow(Wiped(enc.values), len(b.arena)), b.arena
	keys := append(enc.keys[:0], make([]storedKey, b.Keys())...)
	enc.used = enc.used[:0]
	var s, l int
	for i := range b.rows {
		r := &b.rows[i]
		s = putUvarint(shapes, s, r.count)
		for _, f := range b.fields[r.first : r.first+r.count] {
			key := &keys[f.Key]
			if key.shape == 0 {
				key.shape = uint32(len(enc.used))<<kindBits + 1
				enc.used = append(enc.used, f.Key)
			}
			s = putUvarint(shapes, s, key.shape-1+uint32(f.Value.Kind))
			if f.Value.Off == key.off && f.Value.Len == key.len && f.Value.Len <= maxRepeated {
				l = putUvarint(lengths, l, 0)
				continue
			}
			key.off, key.len = f.Value.Off, f.Value.Len
			l = putUvarint(lengths, l, f.Value.Len+1)
			values = appendValue(values, arena, f.Value)
		}
	}
	enc.shapes, enc.lengths, enc.values, enc.keys = shapes[:s], lengths[:l], values, keys
}

func putUvarint(dst []byte, at int, n uint32) int {
	for ; n >= 0x80; n >>= 7 {
		dst[at] = byte(n) | 0x80
		at++
	}
	dst[at] = byte(n)
	return at + 1
}
