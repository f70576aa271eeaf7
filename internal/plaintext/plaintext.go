// Package plaintext reads a stream as the file input reads a file: gzip is
// unpacked, and UTF-16 with a byte-order mark becomes UTF-8.
package plaintext

import (
	"bufio"
	"bytes"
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

// LinesEndInCR reports whether text has lines that end in CR, and none that end
// in LF. A CR at its very end could be half of a CRLF.
func LinesEndInCR(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(text, "\r"), '\r') >= 0
}

// EndLinesInLF changes each CR in text to LF.
func EndLinesInLF(text []byte) { copy(text, bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))) }

// LineEnds follows one stream, whose lines may end in CR until it has an LF.
type LineEnds struct{ sawCR, sawLF bool }

// Mend changes the stream's next chunk so that its lines end in LF.
func (l *LineEnds) Mend(chunk []byte) {
	l.sawLF = l.sawLF || bytes.IndexByte(chunk, '\n') >= 0
	if l.sawCR = !l.sawLF && (l.sawCR || LinesEndInCR(chunk)); l.sawCR {
		EndLinesInLF(chunk)
	}
}
