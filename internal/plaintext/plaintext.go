// Package plaintext reads a stream as the file input reads a file: gzip is
// unpacked, and UTF-16 with a byte-order mark becomes UTF-8.
package plaintext

import (
	"bufio"
	"compress/gzip"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// NewReader returns the text in r. It reads nothing until it is read from.
func NewReader(r io.Reader) io.Reader {
	unpacked := &marked{source: bufio.NewReader(r), marks: []string{"\x1f\x8b"}, decode: func(r io.Reader) (io.Reader, error) {
		return gzip.NewReader(r)
	}}
	return &marked{source: bufio.NewReader(unpacked), marks: []string{"\xff\xfe", "\xfe\xff"}, decode: func(r io.Reader) (io.Reader, error) {
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(r), nil
	}}
}

// A marked stream is decoded if it begins with one of the marks.
type marked struct {
	source *bufio.Reader
	marks  []string
	decode func(io.Reader) (io.Reader, error)
	text   io.Reader
}

func (m *marked) Read(p []byte) (int, error) {
	if m.text == nil {
		if _, err := m.source.Peek(1); err != nil {
			return 0, err
		}
		if m.text = m.source; slices.ContainsFunc(m.marks, m.beginsWith) {
			decoded, err := m.decode(m.source)
			if err != nil {
				return 0, err
			}
			m.text = decoded
		}
	}
	return m.text.Read(p)
}

// beginsWith waits for no more bytes than it takes to tell.
func (m *marked) beginsWith(mark string) bool {
	for n := 1; n <= len(mark); n++ {
		if head, _ := m.source.Peek(n); string(head) != mark[:n] {
			return false
		}
	}
	return true
}
