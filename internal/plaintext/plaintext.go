// Package plaintext reads a stream as the file input reads a file: it is
// decompressed, and UTF-16 with a byte-order mark becomes UTF-8.
package plaintext

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// NewReader returns the text in r. It reads nothing until it is read from.
func NewReader(r io.Reader) io.Reader {
	decompressed := &lazyReader{source: bufio.NewReader(r), open: func(source *bufio.Reader) (io.Reader, error) {
		if c := compressionOf(source); c != nil {
			return c.NewReader(source)
		}
		return source, nil
	}}
	return &lazyReader{source: bufio.NewReader(decompressed), open: func(source *bufio.Reader) (io.Reader, error) {
		if beginsWith(source, "\xff\xfe") || beginsWith(source, "\xfe\xff") {
			return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(source), nil
		}
		return source, nil
	}}
}

// A lazyReader chooses how to decode its source once that has a first byte.
type lazyReader struct {
	source *bufio.Reader
	open   func(*bufio.Reader) (io.Reader, error)
	text   io.Reader
	err    error
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.text == nil && l.err == nil {
		if _, err := l.source.Peek(1); err != nil {
			return 0, err
		}
		l.text, l.err = l.open(l.source)
	}
	if l.err != nil {
		return 0, l.err
	}
	return l.text.Read(p)
}

// beginsWith waits for no more bytes than it takes to tell. A ? in magic stands
// for any byte.
func beginsWith(source *bufio.Reader, magic string) bool {
	for i := range len(magic) {
		if head, _ := source.Peek(i + 1); len(head) <= i || magic[i] != '?' && head[i] != magic[i] {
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
	l.sawCR = !l.sawLF && (l.sawCR || LinesEndInCR(chunk))
	if l.sawCR {
		EndLinesInLF(chunk)
	}
}
