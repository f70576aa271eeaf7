package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"
)

// Errors from Peek and Decode.
var (
	ErrMalformed = errors.New("not a valid batch")
	ErrTooLarge  = fmt.Errorf("batch is larger than %d MiB", MaxSize>>20)
	ErrVersion   = errors.New("batch was written by a newer Skidway")
)

// A Header is what a record tells without being unpacked.
type Header struct {
	Version int
	Count   int // events
	// RawSize is its bytes once uncompressed, with all that a compact record stands for.
	RawSize int
}

// An envelope is a record that is still packed.
type envelope struct {
	Header
	codec    int
	bodySize int
	packed   []byte
}

// Peek checks a record's envelope and returns its header.
func Peek(record []byte) (Header, error) {
	e, err := openEnvelope(record)
	return e.Header, err
}

func openEnvelope(record []byte) (envelope, error) {
	u := newUnpacker(record)
	defer u.close()
	parts, version := u.array(), u.number()
	if !u.failed && version > CompactVersion {
		return envelope{}, fmt.Errorf("%w (format %d)", ErrVersion, version)
	}
	codec, count, size := u.number(), u.number(), u.number()
	packed := u.bytes(u.bin())
	known := version == FormatVersion && codec == codecS2 || version == CompactVersion && codec != codecS2 && codec <= codecHistory
	if !u.done() || parts != envelopeParts || !known || count > size {
		return envelope{}, ErrMalformed
	}
	if size > MaxSize {
		return envelope{}, ErrTooLarge
	}
	// An S2 block begins with its length too.
	bodySize, n := binary.Uvarint(packed)
	if n <= 0 || n > binary.MaxVarintLen32 || bodySize > size || version == FormatVersion && bodySize != size {
		return envelope{}, ErrMalformed
	}
	if version == CompactVersion {
		packed = packed[n:]
	}
	return envelope{Header{int(version), int(count), int(size)}, int(codec), int(bodySize), packed}, nil
}

// Decode unpacks a record into a new batch. It checks the record's structure;
// Valid checks the values.
func Decode(record []byte) (*Batch, error) { return DecodeIf(record, nil) }

// DecodeIf is Decode, but returns an empty batch if wanted is false of some text
// that holds every value of the record.
func DecodeIf(record []byte, wanted func(text []byte) bool) (*Batch, error) {
	e, err := openEnvelope(record)
	if err != nil {
		return nil, err
	}
	b := NewBatch()
	// The slack is for the keys, which would otherwise move the whole arena.
	b.arena = slices.Grow(b.arena, e.bodySize+1024)[:e.bodySize]
	switch {
	case !e.expand(b.arena):
		err = ErrMalformed
	case e.Version == CompactVersion:
		// Its values may be escaped, and are whole only once unpacked.
		err = b.unpackColumns(e.Header)
		if err == nil && wanted != nil && !wanted(b.arena) {
			b.Reset()
		}
	case wanted == nil || wanted(b.arena):
		err = b.unpack(e.Count)
	}
	if err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// expand reports whether it has filled body with the record's.
func (e envelope) expand(body []byte) bool {
	switch e.codec {
	case codecNone:
		return copy(body, e.packed) == len(body) && len(e.packed) == len(body)
	case codecS2:
		_, err := s2.Decode(body, e.packed)
		return err == nil
	case codecZstd:
		return expandAlone(body, e.packed)
	}
	return false // it needs its connection's Recall
}

// tooManyParts reports whether so many events and fields would take too much memory.
func tooManyParts(events, fields int) bool { return events*rowSize+fields*fieldSize > 2*MaxSize }

// addStoredKey gives b a record's next key, whose number is then also its Key.
func (b *Batch) addStoredKey(name []byte) error {
	if next := Key(b.Keys()); b.KeyOf(name) != next {
		return ErrMalformed
	}
	if b.Size() > 2*MaxSize {
		return ErrTooLarge
	}
	return nil
}

// unpack builds the rows and fields for the body that fills b's arena.
func (b *Batch) unpack(count int) error {
	u := newUnpacker(b.arena)
	defer u.close()
	parts, keys := u.array(), u.array()
	for i := 0; i < keys && !u.failed; i++ {
		if err := b.addStoredKey(u.bytes(u.bin())); err != nil {
			return err
		}
	}
	ids, shapes, lengths := u.bytes(u.bin()), u.bytes(u.bin()), u.bytes(u.bin())
	values := u.bin()
	if !u.done() || parts != bodyParts {
		return ErrMalformed
	}
	// Every field takes a byte of lengths or more.
	if tooManyParts(count, len(lengths)) {
		return ErrTooLarge
	}
	if !b.unpackIDs(count, ids) || !b.unpackFields(shapes, lengths, values) {
		return ErrMalformed
	}
	return nil
}

func (b *Batch) unpackIDs(count int, ids []byte) bool {
	b.rows = slices.Grow(b.rows, count)
	var id ID
	for range count {
		step, size := binary.Uvarint(ids)
		if size <= 0 || step == 0 && len(ids) < size+16 {
			return false
		}
		id.Lo += step
		if step == 0 {
			id, size = idOf(ids[size:]), size+16
		}
		b.rows, ids = append(b.rows, row{id: id}), ids[size:]
	}
	return len(ids) == 0
}

// unpackFields gives the rows their fields. A key's number in the record is
// also its Key.
func (b *Batch) unpackFields(shapes, lengths []byte, values Value) bool {
	type latest struct{ row, off, len uint32 } // of a key; rows count from 1
	keys := make([]latest, b.Keys())
	fields := slices.Grow(b.fields, len(lengths))[:len(lengths)]
	var s, l, n int
	at, end := values.Off, values.Off+values.Len
	for i := range b.rows {
		r := &b.rows[i]
		r.first = uint32(n)
		r.count, s = uvarint(shapes, s)
		if int(r.count) > len(fields)-n {
			return false
		}
		for range r.count {
			var shape, length uint32
			shape, s = uvarint(shapes, s)
			length, l = uvarint(lengths, l)
			number, kind := shape>>kindBits, Kind(shape&(1<<kindBits-1))
			if int(number) >= len(keys) || kind > Array || length > end-at+1 {
				return false
			}
			key := &keys[number]
			if key.row == uint32(i+1) || length == 0 && key.len > maxRepeated {
				return false
			}
			key.row = uint32(i + 1)
			if length != 0 {
				key.off, key.len = at, length-1
				at += length - 1
			}
			fields[n] = Field{Key(number), Value{key.off, key.len, kind}}
			n++
		}
	}
	b.fields = fields[:n]
	return s == len(shapes) && l == len(lengths) && at == end
}

// uvarint reads a number of up to 28 bits at i, and returns where the next one
// starts. A bad one is larger than any check allows.
func uvarint(from []byte, i int) (n uint32, next int) {
	if uint(i) < uint(len(from)) && from[i] < 0x80 {
		return uint32(from[i]), i + 1
	}
	for shift := uint(0); shift < 28 && i < len(from); shift += 7 {
		c := from[i]
		n |= uint32(c&0x7f) << shift
		i++
		if c < 0x80 {
			return n, i
		}
	}
	return math.MaxUint32, i
}

// An unpacker reads MessagePack without copying, and remembers a failure.
type unpacker struct {
	data   []byte
	rest   *bytes.Reader
	dec    *msgpack.Decoder
	failed bool
}

func newUnpacker(data []byte) unpacker {
	u := unpacker{data: data, rest: bytes.NewReader(data), dec: msgpack.GetDecoder()}
	u.dec.Reset(u.rest)
	return u
}

func (u *unpacker) close()     { msgpack.PutDecoder(u.dec) }
func (u *unpacker) done() bool { return !u.failed && u.rest.Len() == 0 }

func (u *unpacker) array() int {
	n, err := u.dec.DecodeArrayLen()
	u.failed = u.failed || err != nil || n < 0
	return n
}

func (u *unpacker) number() uint64 {
	n, err := u.dec.DecodeUint64()
	u.failed = u.failed || err != nil
	return n
}

// bin passes a binary value and returns where it lies in data.
func (u *unpacker) bin() Value {
	n, err := u.dec.DecodeBytesLen()
	if err != nil || n < 0 || n > u.rest.Len() {
		u.failed = true
		return Value{}
	}
	start := len(u.data) - u.rest.Len()
	u.rest.Reset(u.data[start+n:])
	return Value{Off: uint32(start), Len: uint32(n)}
}

func (u *unpacker) bytes(v Value) []byte { return u.data[v.Off : v.Off+v.Len] }
