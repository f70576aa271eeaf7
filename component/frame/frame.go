// Package frame splits a stream of bytes, pushed to it in chunks, into records.
//
//	s := frame.NewSplitter(frame.Line, limit)
//	for each chunk read {
//		s.Push(chunk)
//		for r, ok := s.Next(); ok; r, ok = s.Next() { ... }
//	}
//	if r, ok := s.Flush(); ok { ... } // a last record with no terminator
package frame

import "bytes"

// A Framing is how a stream marks its records. Its values are those of the
// `framing` option.
type Framing string

// The framings.
const (
	// Line ends a record with LF or CRLF. A BOM at offset 0 is dropped.
	Line Framing = "line"
	// Null ends a record with a zero byte.
	Null Framing = "null"
	// Octet puts a length and a space before each record, as in RFC 6587. What
	// has no length is read as a line.
	Octet Framing = "octet"
	// Syslog tells which of the other three each message uses.
	Syslog Framing = "syslog"
)

const bom = "\xef\xbb\xbf"

// framingRoom is kept beyond the limit, since a BOM, a length and a CR are told
// from the text only when the record ends.
const framingRoom = 16

// A Record is one record without its framing.
type Record struct {
	// Data may be empty. Of a record longer than the limit it is the first
	// limit+1 bytes. It is valid for as long as the last chunk pushed.
	Data []byte
	// Start and End are the record's place in the stream, framing included.
	Start, End int64
	// Short says that Flush ended a record before its stated length.
	Short bool
	// Unframed says that an Octet stream had a line where a length belonged.
	Unframed bool
}

// A Splitter follows one stream. It copies only a record that spans chunks,
// and holds no memory between records.
type Splitter struct {
	limit                   int
	lines, nulls, hasCounts bool

	chunk []byte
	// afterLF and afterNull are the chunk's length from its next such byte on: 0
	// if it has none, and more than its length if that is yet to be looked up.
	afterLF, afterNull int

	start int64  // where the current record begins
	seen  int64  // how much of it came before chunk
	held  []byte // the first bytes of that
	count count
	// counted says that the last record had a length.
	counted bool
}

// NewSplitter returns a Splitter at offset 0.
func NewSplitter(f Framing, limit int) *Splitter {
	return &Splitter{limit: limit, lines: f != Null, nulls: f == Null || f == Syslog, hasCounts: f == Octet || f == Syslog}
}

// Reset forgets any unfinished record, and takes the next chunk to be at offset.
func (s *Splitter) Reset(offset int64) {
	s.chunk, s.start, s.seen, s.held, s.count = nil, offset, 0, nil, count{}
}

// Offset returns where the first record not yet returned begins.
func (s *Splitter) Offset() int64 { return s.start }

// Pending returns how many bytes of an unfinished record have been read, kept
// or not, once Next has returned false.
func (s *Splitter) Pending() int64 { return s.seen }

// Held returns the bytes of memory that an unfinished record takes.
func (s *Splitter) Held() int { return cap(s.held) }

// Push gives the next chunk, which must stay unchanged until Next returns false.
func (s *Splitter) Push(chunk []byte) {
	s.chunk, s.afterLF, s.afterNull = chunk, len(chunk)+1, len(chunk)+1
}

// Next returns the next whole record, or false when the chunk is used up.
func (s *Splitter) Next() (Record, bool) {
	if len(s.chunk) == 0 {
		s.chunk = nil
		return Record{}, false
	}
	if s.hasCounts && s.count.kind == undecided {
		s.readCount()
		if s.count.kind == undecided {
			return s.hold()
		}
	}
	rest := int64(s.count.end) - s.seen
	if s.count.kind == certain {
		if rest > int64(len(s.chunk)) {
			return s.hold()
		}
		return s.takeCounted(int(rest)), true
	}
	end := s.terminator()
	if s.count.kind == likely && rest > 0 && rest <= int64(end) && (rest == int64(len(s.chunk)) || isDigit(s.chunk[rest])) {
		return s.takeCounted(int(rest)), true
	}
	if end == len(s.chunk) {
		return s.hold()
	}
	return s.takeLine(end, 1), true
}

// Flush returns the unfinished record, if there is one, as if it ended here.
// Call it after Next has returned false. Should the rest come after all, it
// is the next record.
func (s *Splitter) Flush() (Record, bool) {
	switch {
	case s.seen == 0:
		return Record{}, false
	case s.count.kind == certain:
		rest := s.count.end - int(s.seen)
		r := s.takeCounted(0)
		r.Short, s.count = true, count{kind: certain, end: rest}
		return r, true
	}
	return s.takeLine(0, 0), true
}

// terminator returns the place of the chunk's first one, or the chunk's length.
// Remembering each search keeps a stream that uses one of two kinds linear.
func (s *Splitter) terminator() int {
	size, after := len(s.chunk), 0
	if s.lines {
		if s.afterLF > size {
			s.afterLF = lengthFrom(s.chunk, '\n')
		}
		after = s.afterLF
	}
	if s.nulls {
		if s.afterNull > size {
			s.afterNull = lengthFrom(s.chunk, 0)
		}
		after = max(after, s.afterNull)
	}
	return size - after
}

func lengthFrom(chunk []byte, c byte) int {
	if i := bytes.IndexByte(chunk, c); i >= 0 {
		return len(chunk) - i
	}
	return 0
}

func (s *Splitter) hold() (Record, bool) {
	s.keep(s.chunk)
	s.seen += int64(len(s.chunk))
	s.chunk = nil
	return Record{}, false
}

func (s *Splitter) keep(more []byte) {
	s.held = append(s.held, more[:min(len(more), s.limit+framingRoom-len(s.held))]...)
}

// take ends the record after size bytes of the chunk and skips its terminator.
func (s *Splitter) take(size, terminator int) (data []byte, start int64) {
	data, start = s.chunk[:size], s.start
	if s.seen > 0 {
		s.keep(data)
		data, s.held = s.held, nil
	}
	s.start += s.seen + int64(size+terminator)
	s.chunk, s.seen, s.count = s.chunk[size+terminator:], 0, count{}
	return data, start
}

func (s *Splitter) takeLine(size, terminator int) Record {
	data, start := s.take(size, terminator)
	if s.lines {
		if start == 0 {
			data = bytes.TrimPrefix(data, []byte(bom))
		}
		data = trimByte(data, '\r')
	}
	s.counted = s.counted && len(data) == 0
	return Record{Data: s.cut(data), Start: start, End: s.start, Unframed: s.hasCounts && !s.nulls && len(data) > 0}
}

func (s *Splitter) takeCounted(size int) Record {
	prefix := s.count.prefix
	data, start := s.take(size, 0)
	data = data[prefix:]
	if s.nulls {
		data = TrimEnd(data)
	}
	s.counted = true
	return Record{Data: s.cut(data), Start: start, End: s.start}
}

func (s *Splitter) cut(data []byte) []byte { return data[:min(len(data), s.limit+1)] }

// TrimEnd removes the terminator that many senders put at the end of a
// datagram or a counted message, which needs none.
func TrimEnd(message []byte) []byte {
	return trimByte(trimByte(trimByte(message, 0), '\n'), '\r')
}

func trimByte(data []byte, c byte) []byte {
	if n := len(data); n > 0 && data[n-1] == c {
		return data[:n-1]
	}
	return data
}
