package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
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
	Count   int // events
	RawSize int // bytes once uncompressed
}

// Peek checks a record's envelope and returns its header.
func Peek(record []byte) (Header, error) {
	h, _, err := openEnvelope(record)
	return h, err
}

func openEnvelope(record []byte) (h Header, packed []byte, err error) {
	u := newUnpacker(record)
	defer u.close()
	parts, version := u.array(), u.number()
	if !u.failed && version > FormatVersion {
		return h, nil, fmt.Errorf("%w (format %d)", ErrVersion, version)
	}
	codec, count, size := u.number(), u.number(), u.number()
	packed = u.bytes(u.bin())
	if !u.done() || parts != envelopeParts || version != FormatVersion || codec != codecS2 || count > size {
		return h, nil, ErrMalformed
	}
	if size > MaxSize {
		return h, nil, ErrTooLarge
	}
	if n, err := s2.DecodedLen(packed); err != nil || uint64(n) != size {
		return h, nil, ErrMalformed
	}
	return Header{int(count), int(size)}, packed, nil
}

// Decode unpacks a record into a new batch. It checks the record's structure;
// Valid checks the values.
func Decode(record []byte) (*Batch, error) {
	h, packed, err := openEnvelope(record)
	if err != nil {
		return nil, err
	}
	b := NewBatch()
	// The slack is for the keys, which would otherwise move the whole arena.
	b.arena = slices.Grow(b.arena, h.RawSize+1024)[:h.RawSize]
	if _, err = s2.Decode(b.arena, packed); err != nil {
		err = ErrMalformed
	} else {
		err = b.unpack(h.Count)
	}
	if err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// unpack builds the rows and fields for the body that fills b's arena.
func (b *Batch) unpack(count int) error {
	u := newUnpacker(b.arena)
	defer u.close()
	parts, keys := u.array(), u.array()
	var few [32]Field
	last := few[:0] // for each stored key, its Key and its latest value
	for i := 0; i < keys && !u.failed; i++ {
		if last = append(last, Field{Key: b.KeyOf(u.bytes(u.bin()))}); b.Keys() != len(last) {
			return ErrMalformed
		}
		if b.Size() > 2*MaxSize {
			return ErrTooLarge
		}
	}
	ids, shapes, lengths := stream(u.bytes(u.bin())), stream(u.bytes(u.bin())), stream(u.bytes(u.bin()))
	values := u.bin()
	if !u.done() || parts != bodyParts {
		return ErrMalformed
	}
	// Every field takes a byte of lengths or more.
	if count*rowSize+len(lengths)*fieldSize > 2*MaxSize {
		return ErrTooLarge
	}
	b.rows, b.fields = slices.Grow(b.rows, count), slices.Grow(b.fields, len(lengths))

	var id ID
	for range count {
		if step, ok := ids.next(); ok && step != 0 {
			id.Lo += step
		} else if ok && len(ids) >= 16 {
			id, ids = idOf(ids), ids[16:]
		} else {
			return ErrMalformed
		}
		fields, ok := shapes.next()
		if !ok {
			return ErrMalformed
		}
		b.rows = append(b.rows, row{first: uint32(len(b.fields)), count: uint32(fields), id: id})
		b.keys.stamp++
		for range fields {
			shape, ok1 := shapes.next()
			length, ok2 := lengths.next()
			number, kind := shape>>kindBits, Kind(shape&(1<<kindBits-1))
			if !ok1 || !ok2 || number >= uint64(len(last)) || kind > Array || length > uint64(values.Len)+1 {
				return ErrMalformed
			}
			f, entry := &last[number], &b.keys.entries[number]
			if entry.stamp == b.keys.stamp || length == 0 && f.Value.Len > maxRepeated {
				return ErrMalformed
			}
			entry.stamp = b.keys.stamp
			if length != 0 {
				f.Value.Off, f.Value.Len = values.Off, uint32(length-1)
				values.Off, values.Len = values.Off+f.Value.Len, values.Len-f.Value.Len
			}
			b.fields = append(b.fields, Field{f.Key, f.Value.As(kind)})
		}
	}
	if len(ids)+len(shapes)+len(lengths)+int(values.Len) != 0 {
		return ErrMalformed
	}
	return nil
}

// A stream is a run of unsigned varints.
type stream []byte

func (s *stream) next() (uint64, bool) {
	if len(*s) > 0 && (*s)[0] < 0x80 {
		n := (*s)[0]
		*s = (*s)[1:]
		return uint64(n), true
	}
	n, size := binary.Uvarint(*s)
	*s = (*s)[max(size, 0):]
	return n, size > 0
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
