package event

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// window is how far back zstd looks. It is part of the format.
	window = 1 << 20
	// largestCompact bounds the memory and the time that one batch may take.
	largestCompact = 16 << 20
	// keptIdle is how long an unused compressor or expander is kept.
	keptIdle = time.Minute
)

var (
	compressors = newLender[compressor](2)
	squeezers   = newLender[compressor](1)
	expanders   = newLender[expander](4)
)

// IsCompact reports whether a record is of CompactVersion.
func IsCompact(record []byte) bool {
	h, _ := Peek(record)
	return h.Version == CompactVersion
}

// Compact returns b as the smallest record that decodes alone, for several times
// the work of Encode. That is known, which is b already encoded or nil, if it is
// compact itself or no larger. It only reads b.
func (b *Batch) Compact(known []byte) []byte {
	if e, _ := openEnvelope(known); e.codec == codecZstd {
		return known
	}
	var record []byte
	compressors.lend(func(c *compressor) { record = c.compress(b, codecZstd) })
	if plain := b.Portable(known); record == nil || len(plain) <= len(record) {
		return plain
	}
	return record
}

// Squeeze is Compact with more work and memory, for a few bytes less. It only reads b.
func (b *Batch) Squeeze() (record []byte) {
	squeezers.lend(func(c *compressor) {
		c.level = zstd.SpeedBetterCompression
		record = c.compress(b, codecZstd)
	})
	if record == nil {
		return b.Encode()
	}
	return record
}

// A compressor makes compact records. It takes about 3 MiB once used.
type compressor struct {
	columns columnWriter
	level   zstd.EncoderLevel // zero for the default
	zstd    *zstd.Encoder
	packed  bytes.Buffer
}

// compress returns nil, and adds nothing to the zstd frame, if b is too large.
// With codecHistory the frame is left open for the next batch.
func (c *compressor) compress(b *Batch, codec int) []byte {
	if b.Size() > largestCompact {
		return nil
	}
	w := &c.columns
	w.write(b)
	defer c.shed()
	rawSize := len(w.body) + w.repeated
	if rawSize > largestCompact {
		return nil
	}
	// The options are valid, and writes to a bytes.Buffer cannot fail.
	c.packed.Reset()
	if c.zstd == nil {
		// The next level saves less than a tenth, and takes twice the memory.
		c.zstd, _ = zstd.NewWriter(&c.packed, zstd.WithEncoderLevel(cmp.Or(c.level, zstd.SpeedDefault)), zstd.WithWindowSize(window),
			zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
	}
	start := 0
	for _, end := range w.blocks {
		if end < len(w.body) {
			_, _ = c.zstd.Write(w.body[start:end])
			_ = c.zstd.Flush()
			start = end
		}
	}
	_, _ = c.zstd.Write(w.body[start:])
	if codec == codecHistory {
		_ = c.zstd.Flush()
	} else {
		_ = c.zstd.Close()
		c.zstd.Reset(&c.packed)
	}
	return envelope{Header{CompactVersion, b.Len(), rawSize}, codec, len(w.body), c.packed.Bytes()}.record()
}

// shed lets go of buffers that an unusual batch has made large.
func (c *compressor) shed() {
	if cap(c.columns.body) > maxPooled {
		c.columns, c.packed = columnWriter{}, bytes.Buffer{}
	}
}

func (e envelope) record() []byte {
	record := e.withRoom(len(e.packed))
	copy(record[len(record)-len(e.packed):], e.packed)
	return record
}

// withRoom returns a compact record that ends with room for its packed body.
func (e envelope) withRoom(room int) []byte {
	enc := spareEncoder()
	defer encoders.Put(enc)
	bodySize := binary.AppendUvarint(nil, uint64(e.bodySize))
	enc.beginRecord(e.Header, e.codec, len(bodySize)+room)
	enc.out.Write(bodySize)
	record := make([]byte, enc.out.Len()+room)
	copy(record, enc.out.Bytes())
	return record
}

// An expander reads a zstd frame piece by piece. It takes about 2.5 MiB once used.
type expander struct {
	zstd   *zstd.Decoder
	packed bytes.Reader
}

// begin readies it for a new frame.
func (x *expander) begin() {
	if x.zstd == nil {
		// The options are valid. With these it starts no goroutine, and needs no Close.
		x.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window), zstd.WithDecoderMaxMemory(window))
	}
	_ = x.zstd.Reset(&x.packed) // it reads nothing yet
}

// fill reports whether the frame's next piece has filled body, and is used up.
func (x *expander) fill(body, packed []byte) bool {
	x.packed.Reset(packed)
	defer x.packed.Reset(nil)
	_, err := io.ReadFull(x.zstd, body)
	return err == nil && x.packed.Len() == 0
}

// expandAlone reports whether packed is a whole frame that has filled body.
func expandAlone(body, packed []byte) (ok bool) {
	expanders.lend(func(x *expander) {
		x.begin()
		if x.fill(body, packed) {
			_, err := io.ReadFull(x.zstd, make([]byte, 1))
			ok = err == io.EOF
		}
	})
	return ok
}
