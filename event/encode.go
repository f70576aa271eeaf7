package event

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"
)

// A record is a batch as journals store it and links carry it. Its layout is
// in docs/wire-format.md.
const (
	// FormatVersion is the version of the records that Encode writes.
	FormatVersion = 1

	codecS2 = 1

	envelopeParts = 5
	bodyParts     = 5
	kindBits      = 3
	// Only short values are stored as "same as before", so that a small record
	// cannot stand for a huge output.
	maxRepeated = 256
)

type encoder struct {
	ids, shapes, lengths, values []byte
	used                         []Key       // in order of first use
	keys                         []storedKey // by Key
	body                         bytes.Buffer
	packed                       []byte
	pack                         *msgpack.Encoder
}

type storedKey struct {
	number uint32 // place in used, plus 1
	last   Value
}

var encoders = sync.Pool{New: func() any { return &encoder{pack: msgpack.NewEncoder(nil)} }}

// Encode returns b as a compressed record, and only reads b. The record holds
// the keys and values that events have now, and none that they once had.
func (b *Batch) Encode() []byte {
	enc := encoders.Get().(*encoder)
	enc.gather(b)

	// Writes to a bytes.Buffer cannot fail.
	enc.body.Reset()
	enc.pack.ResetWriter(&enc.body)
	_ = enc.pack.EncodeArrayLen(bodyParts)
	_ = enc.pack.EncodeArrayLen(len(enc.used))
	for _, k := range enc.used {
		enc.bin(b.KeyName(k))
	}
	enc.bin(enc.ids, enc.shapes, enc.lengths, enc.values)
	enc.packed = s2.Encode(enc.packed[:cap(enc.packed)], enc.body.Bytes())

	record := bytes.NewBuffer(make([]byte, 0, 24+len(enc.packed)))
	enc.pack.ResetWriter(record)
	_ = enc.pack.EncodeArrayLen(envelopeParts)
	for _, n := range [...]int{FormatVersion, codecS2, b.Len(), enc.body.Len()} {
		_ = enc.pack.EncodeUint(uint64(n))
	}
	enc.bin(enc.packed)
	if enc.body.Cap() <= maxPooled {
		enc.pack.ResetWriter(nil)
		encoders.Put(enc)
	}
	return record.Bytes()
}

func (enc *encoder) bin(parts ...[]byte) {
	for _, part := range parts {
		_ = enc.pack.EncodeBytesLen(len(part))
		_, _ = enc.pack.Writer().Write(part)
	}
}

// gather sorts b's content into four streams, each of which compresses better
// by itself.
func (enc *encoder) gather(b *Batch) {
	ids, shapes, lengths := enc.ids[:0], enc.shapes[:0], enc.lengths[:0]
	values := slices.Grow(enc.values[:0], len(b.arena))
	enc.used = enc.used[:0]
	enc.keys = append(enc.keys[:0], make([]storedKey, b.Keys())...)
	var last ID
	for i := range b.rows {
		r := &b.rows[i]
		if step := r.id.Lo - last.Lo; r.id.Hi == last.Hi && step != 0 {
			ids = binary.AppendUvarint(ids, step)
		} else {
			ids = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(ids, 0), r.id.Hi), r.id.Lo)
		}
		last = r.id
		shapes = binary.AppendUvarint(shapes, uint64(r.count))
		for _, f := range b.fields[r.first : r.first+r.count] {
			key := &enc.keys[f.Key]
			if key.number == 0 {
				enc.used = append(enc.used, f.Key)
				key.number = uint32(len(enc.used))
			}
			shapes = binary.AppendUvarint(shapes, uint64(key.number-1)<<kindBits|uint64(f.Value.Kind))
			if f.Value.Off == key.last.Off && f.Value.Len == key.last.Len && f.Value.Len <= maxRepeated {
				lengths = append(lengths, 0)
				continue
			}
			key.last = f.Value
			lengths = binary.AppendUvarint(lengths, uint64(f.Value.Len)+1)
			values = append(values, b.Bytes(f.Value)...)
		}
	}
	enc.ids, enc.shapes, enc.lengths, enc.values = ids, shapes, lengths, values
}
