package tail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// Marks cover every byte of a log's first fullyMarked, in blocks that end at
	// powers of two. Further on, each covers a window.
	fullyMarked = 64 << 10
	windowSize  = 1 << 10
)

// A mark is a hash of the text from Start to End. Text itself is never saved,
// since it may hold what a rule would redact.
type mark struct {
	Start, End int64
	Sum        uint64
	// Resume is a place before End where a record begins.
	Resume int64
}

// markStart returns where the mark that ends at end begins.
func markStart(end int64) int64 {
	start := max(0, end-windowSize)
	if start > 0 && end <= fullyMarked {
		start = min(start, 1<<(bits.Len64(uint64(end-1))-1))
	}
	return start
}

// A textRange is some text, and the offset in its log where it begins.
type textRange struct {
	from int64
	text []byte
}

func (p textRange) end() int64 { return p.from + int64(len(p.text)) }

func (p textRange) covers(m mark) bool { return p.from <= m.Start && m.End <= p.end() }

func (p textRange) sum(m mark) uint64 { return xxh3.Hash(p.text[m.Start-p.from : m.End-p.from]) }

// marks are all that is known of a log's text, in order of End. They are dense
// at its start and at the place being read, and sparse in between, so there are
// few however long it grows. A value is never changed in place.
type marks []mark

// end returns how far the text is known to go.
func (ms marks) end() int64 {
	if len(ms) == 0 {
		return 0
	}
	return ms[len(ms)-1].End
}

// with returns the marks with those for p added. Reading is at focus, and could
// begin again at resume.
func (ms marks) with(p textRange, focus, resume int64) marks {
	ms = append(make(marks, 0, len(ms)+1), ms...)
	add := func(end int64) {
		at, found := slices.BinarySearchFunc(ms, end, func(m mark, end int64) int { return cmp.Compare(m.End, end) })
		if m := (mark{Start: max(markStart(end), p.from), End: end, Resume: min(resume, end)}); !found && m.Start < end && p.covers(m) {
			m.Sum = p.sum(m)
			ms = slices.Insert(ms, at, m)
		}
	}
	if p.from == 0 || len(ms) == 0 { // the first line tells the shortest copy from another file
		add(p.from + int64(bytes.IndexByte(p.text[:min(len(p.text), windowSize)], '\n')) + 1)
	}
	for end := int64(windowSize); end <= fullyMarked; end *= 2 {
		if markStart(end) >= p.from {
			add(end)
		}
	}
	add(p.end())
	return ms.thinned(focus)
}

// thinned drops each mark whose neighbours are close together, compared with
// their distance from the start and from focus.
func (ms marks) thinned(focus int64) marks {
	for i := len(ms) - 2; i > 0; i-- {
		before, end, after := ms[i-1].End, ms[i].End, ms[i+1].End
		endsBlock := end >= windowSize && end <= fullyMarked && end&(end-1) == 0
		if !endsBlock && after-before <= 8*min(before, max(focus-after, before-focus)) {
			ms = slices.Delete(ms, i, i+1)
		}
	}
	return ms
}

// A match is how a file's text compares with a log's marks.
type match uint8

const (
	differs match = iota
	hasPart       // it is shorter, and agrees as far as it goes
	hasAll
)

// compare is the test of identity: a file is taken for a log only if no mark
// disagrees with it. It also returns the marks that agreed before one did not.
func (ms marks) compare(c *content) (match, marks, error) {
	for i, m := range ms {
		if result, err := c.check(m); result != hasAll {
			return result, ms[:i], err
		}
	}
	return hasAll, ms, nil
}

// MarshalText keeps the offsets file small.
func (ms marks) MarshalText() ([]byte, error) {
	var data []byte
	for _, m := range ms {
		for _, n := range []int64{m.End, m.End - m.Start, m.End - m.Resume} {
			data = binary.AppendUvarint(data, uint64(n))
		}
		data = binary.BigEndian.AppendUint64(data, m.Sum)
	}
	return base64.RawStdEncoding.AppendEncode(nil, data), nil
}

// UnmarshalText reads what MarshalText wrote.
func (ms *marks) UnmarshalText(text []byte) error {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	for r := bytes.NewReader(data); r.Len() > 0; {
		end, err1 := binary.ReadUvarint(r)
		size, err2 := binary.ReadUvarint(r)
		back, err3 := binary.ReadUvarint(r)
		m := mark{Start: int64(end - size), End: int64(end), Resume: int64(end - back)}
		if errors.Join(err1, err2, err3, binary.Read(r, binary.BigEndian, &m.Sum)) != nil || m.End < 0 || size > min(end, fullyMarked) || back > end {
			return errors.New("a mark is malformed")
		}
		*ms = append(*ms, m)
	}
	return nil
}
