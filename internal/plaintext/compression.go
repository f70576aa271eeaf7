package plaintext

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory of a decompressor. It is enough for `xz -9` and
// for `zstd --long`.
const maxWindow = 128 << 20

// A Compression is a format of compressed data, known by its first bytes.
type Compression struct {
	name   string
	magics []string
	// open is nil for a format that is recognised only to be refused.
	open func(*bufio.Reader) (io.Reader, error)
}

var compressions = []*Compression{
	{"gzip", []string{"\x1f\x8b"}, func(r *bufio.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	// The file output begins with a skippable frame, and so does pzstd.
	{"zstd", []string{"\x28\xb5\x2f\xfd", "?\x2a\x4d\x18"}, openZstd},
	{"xz", []string{"\xfd7zXZ\x00"}, openXZ},
	// The second is a stream with no blocks.
	{"bzip2", []string{"BZh?1AY&SY", "BZh?\x17\x72\x45\x38\x50\x90"}, func(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"zip", []string{"PK\x03\x04"}, nil},
	{"lz4", []string{"\x04\x22\x4d\x18"}, nil},
	{"7z", []string{"7z\xbc\xaf\x27\x1c"}, nil},
	{"compress", []string{"\x1f\x9d"}, nil},
}

// CompressionOf returns the format of data that begins with head, or nil if it
// is not compressed.
func CompressionOf(head []byte) *Compression {
	const longestMagic = 16
	return compressionOf(bufio.NewReaderSize(bytes.NewReader(head), longestMagic))
}

func compressionOf(source *bufio.Reader) *Compression {
	for _, c := range compressions {
		for _, magic := range c.magics {
			// A skippable frame of zstd begins with 50 to 5F.
			if first, _ := source.Peek(1); magic[0] == '?' && (len(first) == 0 || first[0]&0xf0 != 0x50) {
				continue
			}
			if beginsWith(source, magic) {
				return c
			}
		}
	}
	return nil
}

// NewReader returns the decompressed text of r. The result needs no closing. If
// r ends too soon, the error is io.ErrUnexpectedEOF.
func (c *Compression) NewReader(r io.Reader) (io.Reader, error) {
	if c.open == nil {
		return nil, fmt.Errorf("it is compressed with %s, and only gzip, zstd, xz and bzip2 can be read", c.name)
	}
	return c.open(bufio.NewReaderSize(r, 32<<10))
}

func openZstd(r *bufio.Reader) (io.Reader, error) {
	// With a concurrency of 1 it starts no goroutine, and so needs no Close.
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
}
