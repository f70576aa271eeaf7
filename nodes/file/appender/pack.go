package appender

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A packer compresses each write by itself, as one gzip member or zstd frame,
// so a file is whole after every write. Each begins with a label that readers
// skip, and then its size: that is how one torn by a crash is told from others.
type packer struct {
	label string
	// compress appends the label, room for the size, and the compressed text.
	compress func(dst, text []byte) []byte
	// decompress returns the text of a stream. The result needs no closing.
	decompress func(io.Reader) (io.Reader, error)
	buffer     []byte
}

const (
	// The last byte of each label is its version.
	gzipLabel = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x09\x00" + "Sk\x05\x00\x01" // a header with an extra field
	zstdLabel = "\x5b\x2a\x4d\x18\x07\x00\x00\x00" + "Sk\x01"                         // a skippable frame
	sizeRoom  = "\x00\x00\x00\x00"
)

func newGzip() *packer {
	w, extra := gzip.NewWriter(nil), make([]byte, len("Sk\x05\x00\x01"+sizeRoom))
	return &packer{
		label: gzipLabel,
		compress: func(dst, text []byte) []byte {
			out := bytes.NewBuffer(dst)
			w.Reset(out)
			w.Extra = extra
			_, _ = w.Write(text) // to memory, which cannot fail
			_ = w.Close()
			copy(out.Bytes(), gzipLabel)
			return out.Bytes()
		},
		decompress: func(stream io.Reader) (io.Reader, error) { return gzip.NewReader(stream) },
	}
}

func newZstd() *packer {
	// Only a bad option gives an error.
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	return &packer{
		label:    zstdLabel,
		compress: func(dst, text []byte) []byte { return w.EncodeAll(text, append(dst, zstdLabel+sizeRoom...)) },
		// With a concurrency of 1 it starts no goroutine.
		decompress: func(stream io.Reader) (io.Reader, error) {
			return zstd.NewReader(stream, zstd.WithDecoderConcurrency(1))
		},
	}
}

// check reads a stream to its end.
func (p *packer) check(stream io.Reader) error {
	text, err := p.decompress(stream)
	if err == nil {
		_, err = io.Copy(io.Discard, text)
	}
	return err
}

// pack returns text compressed. The result is good until the next call.
func (p *packer) pack(text []byte) []byte {
	p.buffer = p.compress(p.buffer[:0], text)
	binary.LittleEndian.PutUint32(p.buffer[len(p.label):], uint32(len(p.buffer)))
	return p.buffer
}

var errForeign = errors.New("it ends in something that cannot be decompressed")

// wholeUpTo returns how much of a file can be appended to, given a place where
// a write began. What follows is a torn write of a packer's; anything else that
// does not decompress gives errForeign.
func (p *packer) wholeUpTo(file io.ReaderAt, at, size int64) (int64, error) {
	buf := make([]byte, len(p.label)+len(sizeRoom))
	for at < size {
		n, err := file.ReadAt(buf[:min(int64(len(buf)), size-at)], at)
		if err != nil {
			return 0, err
		}
		labelled := strings.HasPrefix(p.label, string(buf[:min(n, len(p.label))]))
		if labelled && n < len(buf) {
			return at, nil
		}
		end := at + int64(binary.LittleEndian.Uint32(buf[len(p.label):]))
		if labelled && end > at && end < size {
			at = end
			continue
		}
		switch err := p.check(io.NewSectionReader(file, at, size-at)); {
		case labelled && end > size && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)):
			return at, nil
		case err != nil:
			return 0, errForeign
		}
		break
	}
	return size, nil
}
