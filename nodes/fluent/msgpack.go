package fluent

import "math"

// MessagePack is read in place here. A library's decoder copies each value, and
// cannot say how much of a message is still to come.

// A kind is a type of MessagePack value.
type kind uint8

const (
	kindInvalid kind = iota
	kindNil
	kindBool
	kindUint
	kindInt
	kindFloat
	// kindText is str or bin, which senders use for each other.
	kindText
	kindExtension
	kindArray
	kindMap
)

// A header is the start of a value.
type header struct {
	kind kind
	size uint8
	// number is the bits of a scalar, the length of a text or of an extension and
	// its type, or how many values an array or a map holds, keys included.
	number uint64
}

// formats describes the first bytes from 0xc0: the kind, how many bytes of number
// follow, and what is added to that.
var formats = [32]struct {
	kind         kind
	width, extra uint8
}{
	{kindNil, 0, 0}, {kindInvalid, 0, 0}, {kindBool, 0, 0}, {kindBool, 0, 1},
	{kindText, 1, 0}, {kindText, 2, 0}, {kindText, 4, 0},
	{kindExtension, 1, 1}, {kindExtension, 2, 1}, {kindExtension, 4, 1},
	{kindFloat, 4, 0}, {kindFloat, 8, 0},
	{kindUint, 1, 0}, {kindUint, 2, 0}, {kindUint, 4, 0}, {kindUint, 8, 0},
	{kindInt, 1, 0}, {kindInt, 2, 0}, {kindInt, 4, 0}, {kindInt, 8, 0},
	{kindExtension, 0, 2}, {kindExtension, 0, 3}, {kindExtension, 0, 5}, {kindExtension, 0, 9}, {kindExtension, 0, 17},
	{kindText, 1, 0}, {kindText, 2, 0}, {kindText, 4, 0},
	{kindArray, 2, 0}, {kindArray, 4, 0}, {kindMap, 2, 0}, {kindMap, 4, 0},
}

// headerOf reads the header at the start of data, which is not empty. If its size
// is more than data's, the number is not known yet.
func headerOf(data []byte) header {
	first := data[0]
	switch {
	case first < 0x80:
		return header{kindUint, 1, uint64(first)}
	case first < 0x90:
		return header{kindMap, 1, 2 * uint64(first&0x0f)}
	case first < 0xa0:
		return header{kindArray, 1, uint64(first & 0x0f)}
	case first < 0xc0:
		return header{kindText, 1, uint64(first & 0x1f)}
	case first >= 0xe0:
		return header{kindInt, 1, uint64(int8(first))}
	}
	format := formats[first-0xc0]
	h := header{kind: format.kind, size: 1 + format.width}
	if int(h.size) > len(data) {
		return h
	}
	for _, c := range data[1:h.size] {
		h.number = h.number<<8 | uint64(c)
	}
	h.number += uint64(format.extra)
	switch h.kind {
	case kindMap:
		h.number *= 2
	case kindInt:
		unused := 64 - 8*format.width
		h.number = uint64(int64(h.number<<unused) >> unused)
	}
	return h
}

// float returns the value of a kindFloat, and how many bits it came in.
func (h header) float() (float64, int) {
	if h.size == 5 {
		return float64(math.Float32frombits(uint32(h.number))), 32
	}
	return math.Float64frombits(h.number), 64
}

// A scanner finds the end of a value whose bytes arrive in parts. It does not
// recurse, so no depth of nesting harms it.
type scanner struct {
	// at is where the next header starts, and values is how many are still to come.
	at, values uint64
}

// scan goes on through data, which starts with the value. It returns the least
// length that the value can have, which is its length if data is that long.
func (s *scanner) scan(data []byte) (least uint64, valid bool) {
	at, values, end := s.at, s.values, uint64(len(data))
	for values > 0 && at+values <= end {
		h := headerOf(data[at:])
		if h.kind == kindInvalid {
			return 0, false
		}
		if at+uint64(h.size) > end {
			s.at, s.values = at, values
			return at + uint64(h.size), true
		}
		at, values = at+uint64(h.size), values-1
		if h.kind >= kindArray {
			values += h.number
		} else if h.kind >= kindText {
			at += h.number
		}
	}
	s.at, s.values = at, values
	return at + values, true
}

// cutValue returns the first value of data and what follows. The value is nil
// unless it is whole and valid.
func cutValue(data []byte) (value, rest []byte) {
	s := scanner{values: 1}
	size, valid := s.scan(data)
	if !valid || size > uint64(len(data)) {
		return nil, data
	}
	return data[:size], data[size:]
}

// open takes apart the start of data that has been scanned. It returns the header,
// the content if it is a text or an extension, and what follows those.
func open(data []byte) (h header, content, rest []byte) {
	h = headerOf(data)
	rest = data[h.size:]
	if h.kind == kindText || h.kind == kindExtension {
		return h, rest[:h.number], rest[h.number:]
	}
	return h, nil, rest
}

// elements fills parts with the values of a scanned array, and returns how many
// there are. It returns 0 for any other value, or if they do not fit.
func elements(array []byte, parts [][]byte) int {
	h, _, rest := open(array)
	if h.kind != kindArray || h.number == 0 || h.number > uint64(len(parts)) {
		return 0
	}
	last := int(h.number) - 1
	for i := range last {
		parts[i], rest = cutValue(rest)
	}
	parts[last] = rest
	return last + 1
}

// textOf returns the content of a scanned text, or nil for any other value.
func textOf(value []byte) []byte {
	if h, content, _ := open(value); h.kind == kindText {
		return content
	}
	return nil
}

// appendText appends a str of less than 64 KiB.
func appendText(dst []byte, text string) []byte {
	if len(text) < 32 {
		return append(append(dst, 0xa0|byte(len(text))), text...)
	}
	return append(append(dst, 0xda, byte(len(text)>>8), byte(len(text))), text...)
}
