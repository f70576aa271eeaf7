package fluent

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// mostWindow is what zstd's levels up to 19 need.
	mostWindow = 8 << 20
	// keptOutput is the largest buffer that an idle inflater keeps.
	keptOutput = 4 << 20
)

// An inflater decompresses the entries of a chunk.
type inflater struct {
	packed bytes.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
	output []byte
}

// inflate returns at most limit bytes, which are good until reset. It calls reserve
// with the memory that it is about to hold.
func (z *inflater) inflate(c *chunk, limit int, reserve func(size int)) ([]byte, error) {
	source, overhead, err := z.open(c)
	z.output = z.output[:0]
	reserve(overhead + cap(z.output))
	for err == nil && len(z.output) <= limit {
		if len(z.output) == cap(z.output) {
			size := grown(cap(z.output), limit+1)
			reserve(overhead + size)
			z.output = append(make([]byte, 0, size), z.output...)
		}
		var n int
		n, err = source.Read(z.output[len(z.output):cap(z.output)])
		z.output = z.output[:len(z.output)+n]
	}
	switch {
	case len(z.output) > limit:
		return nil, tooLarge(limit)
	case errors.Is(err, io.EOF):
		return z.output, nil
	case errors.Is(err, errProtocol):
		return nil, err
	}
	return nil, refusal("compressed entries that cannot be read: %v", err)
}

// open returns a reader of all the members or frames, and the memory that it may use.
func (z *inflater) open(c *chunk) (_ io.Reader, overhead int, err error) {
	z.packed.Reset(c.entries)
	switch string(c.compression) {
	case "gzip":
		return &z.gzip, 64 << 10, z.gzip.Reset(&z.packed)
	case "zstd":
		if z.zstd == nil { // with a concurrency of 1 it starts no goroutine, and needs no Close
			z.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(mostWindow))
		}
		if err == nil {
			err = z.zstd.Reset(&z.packed)
		}
		return z.zstd, mostWindow, err
	}
	return nil, 0, refusal("a compression other than gzip and zstd")
}

// reset lets go of what an idle inflater should not keep.
func (z *inflater) reset() {
	z.packed.Reset(nil)
	if cap(z.output) > keptOutput {
		z.output = nil
	}
}
