package redact

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
)

// mostLayers is how many layers of escapes are looked under. The last undoes
// all that are left.
const mostLayers = 5

// escapeChars start the escapes of JSON, URLs, XML and terminals' colours.
const escapeChars = "\\%&\x1b"

var startsEscape = classOf(escapeChars)

// A layer is text with some rounds of escapes undone.
type layer struct {
	text, raw []byte
	from      []origin // where each byte stands in raw; nil if text is raw itself
}

type origin struct{ start, end int32 }

// originOf returns where text[start:end], which is not empty, stands in the raw text.
func (l *layer) originOf(start, end int) origin {
	if l.from == nil {
		return origin{int32(start), int32(end)}
	}
	return origin{l.from[start].start, l.from[end-1].end}
}

// widthAt returns how many bytes the one at i was written with. The more layers
// of escapes it stood under, the more those are.
func (l *layer) widthAt(i int) int {
	if uint(i) >= uint(len(l.from)) {
		return 1
	}
	return int(l.from[i].end - l.from[i].start)
}

// speltAlike reports whether the equal bytes at i and j were escaped in the same way.
func (l *layer) speltAlike(i, j int) bool {
	return l.from == nil || bytes.EqualFold(l.raw[l.from[i].start:l.from[i].end], l.raw[l.from[j].start:l.from[j].end])
}

// toRaw turns spans of l's text into spans of the raw text.
func (l *layer) toRaw(spans []span) {
	for i := range spans {
		s := &spans[i]
		if s.start >= s.end {
			*s = span{}
			continue
		}
		at := l.originOf(s.start, s.end)
		s.start, s.end = int(at.start), int(at.end)
		if s.quoteStart < s.quoteEnd {
			at = l.originOf(s.quoteStart, s.quoteEnd)
			s.quoteStart, s.quoteEnd = int(at.start), int(at.end)
		}
	}
}

// decode makes l the layer under above, and reports whether there is one.
func (l *layer) decode(above *layer, last bool) bool {
	text, copied := above.text, 0
	l.text, l.raw, l.from = l.text[:0], above.raw, l.from[:0]
	copyTo := func(end int) {
		l.text = append(l.text, text[copied:end]...)
		for ; copied < end; copied++ {
			l.from = append(l.from, above.originOf(copied, copied+1))
		}
	}
	for i := startsEscape.seek(text, 0); i < len(text); i = startsEscape.seek(text, max(i+1, copied)) {
		// An escaped backslash may stand before the quote that ends a string.
		if text[i] == '\\' && has(text, i+1, `"`) && above.widthAt(i) > above.widthAt(i+1) {
			continue
		}
		var room [utf8.UTFMax]byte
		meant, size := unescape(room[:0], text[i:])
		for last && len(meant) == 1 && startsEscape[meant[0]] {
			var joined [longestEscape]byte
			joined[0] = meant[0]
			inner, more := unescape(room[:0], joined[:1+copy(joined[1:], text[i+size:])])
			if more == 0 {
				break
			}
			meant, size = inner, size+more-1
		}
		if size > 0 {
			copyTo(i)
			for _, c := range meant {
				l.text, l.from = append(l.text, c), append(l.from, above.originOf(i, i+size))
			}
			copied += size
		}
	}
	if copied == 0 {
		return false
	}
	copyTo(len(text))
	return true
}

var (
	backslashed = [256]byte{'"': '"', '\'': '\'', '\\': '\\', '/': '/', '=': '=', '|': '|', ']': ']', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	entityChar  = classOf(letterChars + digitChars + "#")
	octal       = classOf("01234567")
	colourChar  = classOf(digitChars + ";")
)

const longestEscape = 32

// unescape appends what the escape that text starts with stands for, and
// returns its size, or 0 if there is none.
func unescape(dst, text []byte) (meant []byte, size int) {
	text = text[:min(len(text), longestEscape)]
	switch {
	case len(text) < 2:
	case text[0] == '%':
		if c := hexAt(text, 1, 2); c >= 0 {
			return append(dst, byte(c)), 3
		}
	case text[0] == '&':
		if end := entityChar.skip(text, 1); has(text, end, ";") {
			if r, n := utf8.DecodeRuneInString(html.UnescapeString(string(text[:end+1]))); r != '&' || has(text, 0, "&amp;") || text[1] == '#' {
				return append(dst, string(r)[:n]...), end + 1
			}
		}
	case text[0] != '\\':
		if end := colourChar.skip(text, 2); text[1] == '[' && has(text, end, "m") {
			return dst, end + 1
		}
	case backslashed[text[1]] != 0:
		return append(dst, backslashed[text[1]]), 2
	case text[1] == 'x' && hexAt(text, 2, 2) >= 0:
		return append(dst, byte(hexAt(text, 2, 2))), 4
	case len(text) >= 4 && text[1] <= '3' && octal.skip(text[:4], 1) == 4:
		return append(dst, (text[1]-'0')<<6|(text[2]-'0')<<3|(text[3]-'0')), 4
	case text[1] == 'u' && hexAt(text, 2, 4) >= 0:
		r := hexAt(text, 2, 4)
		if both := utf16.DecodeRune(r, hexAt(text, 8, 4)); has(text, 6, `\u`) && both != utf8.RuneError {
			return utf8.AppendRune(dst, both), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	return dst, 0
}

// hexAt returns the number written in size hexadecimal digits at i, or -1.
func hexAt(text []byte, i, size int) rune {
	if i+size > len(text) || hexDigit.skip(text[:i+size], i) < i+size {
		return -1
	}
	n, _ := strconv.ParseUint(string(text[i:i+size]), 16, 16)
	return rune(n)
}

// marks notes where a batch has escapes, and where asked the @ of an e-mail
// address. Both are rare, and one fast pass over the whole arena costs much
// less than a look at each short value.
type marks struct {
	scanned uint32
	bits    []uint64 // one for each grain of the arena, up to the last mark
}

const grain = 8

func (m *marks) reset() { m.scanned, m.bits = 0, m.bits[:0] }

// near reports whether v may hold a mark. The arena must be scanned to its end.
func (m *marks) near(v event.Value) bool {
	for i, last := v.Off/grain, (v.Off+v.Len)/grain; i <= last && int(i/64) < len(m.bits); i = i | 63 + 1 {
		if word := m.bits[i/64] >> (i % 64); word != 0 && (last-i >= 63 || word<<(63-(last-i)) != 0) {
			return true
		}
	}
	return false
}

// scan marks what the arena has gained since the last call.
func (m *marks) scan(arena []byte, emails bool) {
	wanted := escapeChars
	if emails {
		wanted = escapeChars + "@"
	}
	const stretch = 16 << 10 // stays in the fastest cache
	for start := int(m.scanned); start < len(arena); start += stretch {
		text := arena[:min(len(arena), start+stretch)]
		for _, c := range []byte(wanted) {
			for i := indexByte(text, start, c); i >= 0; i = indexByte(text, i+1, c) {
				// These are a key such as "@timestamp", and a query string.
				if c == '@' && has(arena, i-1, `"`) || c == '&' && !has(arena, entityChar.skip(arena, i+1), ";") {
					continue
				}
				for len(m.bits) <= i/grain/64 {
					m.bits = append(m.bits, 0)
				}
				m.bits[i/grain/64] |= 1 << (i / grain % 64)
			}
		}
	}
	m.scanned = uint32(len(arena))
}
