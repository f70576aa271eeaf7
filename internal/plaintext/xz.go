package plaintext

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

var errLargeDictionary = errors.New("its xz dictionary is larger than 128 MiB")

func openXZ(r *bufio.Reader) (io.Reader, error) {
	// The library uses the larger of this size and the one in each block's header.
	return xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(&xzSource{source: r})
}

// An xzSource makes two checks that the xz library lacks. The library allocates
// any dictionary that a block asks for, up to 4 GiB, and it takes data that was
// cut off between two blocks for complete.
type xzSource struct {
	source *bufio.Reader
	// last holds the last two bytes read that were not zero.
	last [2]byte
}

func (s *xzSource) Read(p []byte) (int, error) {
	// The library reads the first byte of a block's header by itself.
	if len(p) == 1 && s.dictionaryAhead() > maxWindow {
		return 0, errLargeDictionary
	}
	n, err := s.source.Read(p)
	for _, c := range p[:n] {
		if c != 0 {
			s.last = [2]byte{s.last[1], c}
		}
	}
	if errors.Is(err, io.EOF) && string(s.last[:]) != "YZ" { // a stream's footer ends so
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// dictionaryAhead returns the dictionary size in the block header that comes
// next, or 0 if something else does.
func (s *xzSource) dictionaryAhead() int64 {
	const (
		sizeFlags = 0xc0 // each says that a size precedes the filter
		lzma2     = "\x21\x01"
	)
	start, _ := s.source.Peek(2)
	if len(start) < 2 || start[0] == 0 || start[1]&^sizeFlags != 0 {
		return 0
	}
	size := (int(start[0]) + 1) * 4
	header, _ := s.source.Peek(size)
	if len(header) < size || crc32.ChecksumIEEE(header[:size-4]) != binary.LittleEndian.Uint32(header[size-4:]) {
		return 0
	}
	filter := header[2:]
	for flags := header[1]; flags != 0; flags &= flags - 1 {
		_, n := binary.Uvarint(filter)
		filter = filter[max(n, 0):]
	}
	if len(filter) < 3 || string(filter[:2]) != lzma2 {
		return 0
	}
	dictionary, _ := lzma.DecodeDictCap(filter[2]) // the library refuses a bad one
	return dictionary
}
