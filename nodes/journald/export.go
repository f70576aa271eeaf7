package journald

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/skidway/skidway/component"
)

const (
	readSize = 64 << 10
	// leastRoom is what a value may have even in an entry that is too large, so
	// that one long value does not crowd out the fields after it.
	leastRoom = 1 << 10
	// mostFields is twice what journald accepts, and longestName four times.
	mostFields  = 2048
	longestName = 256
)

var errFormat = errors.New("the output of " + program + " is not in the export format")

// An entry is one record of the journal.
type entry struct {
	cursor cursor
	// data holds the names and values of the fields, one after another.
	data   []byte
	fields []field
	cut    bool
}

// A field says where its name and value start in an entry's data, and where it ends.
type field struct{ name, value, end int }

func (e *entry) name(f field) []byte  { return e.data[f.name:f.value] }
func (e *entry) value(f field) []byte { return e.data[f.value:f.end] }

// get returns the first value of a field, or nil.
func (e *entry) get(name string) []byte {
	for _, f := range e.fields {
		if string(e.name(f)) == name {
			return e.value(f)
		}
	}
	return nil
}

// An entryReader reads systemd's Journal Export Format. A field is NAME=VALUE, or
// NAME, a newline, a 64-bit length and the value. A newline ends each field, and
// an empty line each entry.
type entryReader struct {
	entry
	source *bufio.Reader
	limit  int
}

func newEntryReader(source io.Reader, limit int) *entryReader {
	return &entryReader{source: bufio.NewReaderSize(source, readSize), limit: limit}
}

// next reads an entry. It returns io.EOF at the end, even if that is within one.
func (r *entryReader) next() error {
	r.data, r.fields, r.cut, r.cursor.text = r.data[:0], r.fields[:0], false, r.cursor.text[:0]
	for {
		line, err := r.source.ReadSlice('\n')
		switch {
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		case len(line) > 1:
			if err := r.readField(line); err != nil {
				return err
			}
		case r.cursor.isSet():
			return nil
		default:
			return errFormat
		}
	}
}

// readField reads a field, given its first line or as much of that as was buffered.
func (r *entryReader) readField(line []byte) (err error) {
	name, text, isText := bytes.Cut(line, []byte("="))
	if !isText {
		name = line[:len(line)-1]
	}
	if len(name) > longestName {
		return errFormat
	}
	f, isCursor := field{name: len(r.data)}, string(name) == "__CURSOR"
	r.data = append(r.data, name...)
	f.value = len(r.data)
	room := max(r.limit-f.value, leastRoom)
	if isText {
		err = r.readText(text, f.value+room+1)
	} else {
		err = r.readBinary(f.value + room + 1)
	}
	if err != nil {
		return err
	}
	value := component.Cut(r.data[f.value:], room)
	f.end = f.value + len(value)
	r.cut = r.cut || f.end < len(r.data)
	switch {
	case isCursor:
		r.cursor.parse(value) // next refuses an entry that has none
		r.data = r.data[:f.name]
	case len(r.fields) == mostFields:
		r.data, r.cut = r.data[:f.name], true
	default:
		r.data, r.fields = r.data[:f.end], append(r.fields, f)
	}
	return nil
}

// keep adds to data as much of part as fits in a length of end.
func (r *entryReader) keep(part []byte, end int) {
	r.data = append(r.data, part[:min(len(part), end-len(r.data))]...)
}

func (r *entryReader) readText(part []byte, end int) (err error) {
	for len(part) == 0 || part[len(part)-1] != '\n' {
		r.keep(part, end)
		part, err = r.source.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	r.keep(part[:len(part)-1], end)
	return nil
}

func (r *entryReader) readBinary(end int) error {
	header, err := r.source.Peek(8)
	if err != nil {
		return err
	}
	size := binary.LittleEndian.Uint64(header)
	if size > math.MaxUint32 {
		return errFormat
	}
	_, _ = r.source.Discard(len(header)) // cannot fail after Peek
	for size > 0 {
		part, err := r.source.Peek(int(min(size, readSize)))
		if err != nil {
			return err
		}
		r.keep(part, end)
		size -= uint64(len(part))
		_, _ = r.source.Discard(len(part))
	}
	last, err := r.source.ReadByte()
	if err == nil && last != '\n' {
		return errFormat
	}
	return err
}
