package event

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deep JSON may nest, counting the event itself.
const MaxDepth = 100

// A scanner checks JSON. Its methods take the index at which something starts
// and return the index after it, or -1 if it is not valid.
type scanner struct {
	text     []byte
	escaped  bool // the last string had a backslash
	spaced   bool // white space was passed
	repeated bool // an object may have had a key twice
}

func (s *scanner) space(i int) int {
	for i < len(s.text) && s.text[i] <= ' ' && isSpace(s.text[i]) {
		s.spaced = true
		i++
	}
	return i
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

func (s *scanner) at(i int, c byte) bool { return uint(i) < uint(len(s.text)) && s.text[i] == c }

func (s *scanner) value(i, depth int) (int, Kind) {
	if i >= len(s.text) {
		return -1, Null
	}
	switch s.text[i] {
	case '"':
		return s.quoted(i), String
	case '{':
		return s.object(i, depth+1), Object
	case '[':
		return s.array(i, depth+1), Array
	case 't':
		return s.word(i, "true"), Bool
	case 'f':
		return s.word(i, "false"), Bool
	case 'n':
		return s.word(i, "null"), Null
	}
	return s.number(i), Number
}

func (s *scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.text) && string(s.text[i:end]) == word {
		return end
	}
	return -1
}

func (s *scanner) quoted(i int) int {
	s.escaped = false
	for i++; ; i += 2 {
		i = skipPlain(s.text, i)
		if s.at(i, '"') {
			return i + 1
		}
		if !s.at(i, '\\') || i+1 == len(s.text) {
			return -1
		}
		s.escaped = true
		if c := s.text[i+1]; c == 'u' && hexRune(s.text[i:]) < 0 || c != 'u' && unescapes[c] == 0 {
			return -1
		}
	}
}

func (s *scanner) number(i int) int {
	if s.at(i, '-') {
		i++
	}
	if s.at(i, '0') {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i, '.') {
		i = s.digits(i + 1)
	}
	if s.at(i, 'e') || s.at(i, 'E') {
		i++
		if s.at(i, '+') || s.at(i, '-') {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(start int) int {
	i := start
	for i < len(s.text) && s.text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// next passes what follows a member or element: a comma, or the closing byte.
func (s *scanner) next(i int, closing byte) (_ int, more bool) {
	if i < 0 {
		return -1, false
	}
	i = s.space(i)
	if s.at(i, ',') {
		return s.space(i + 1), true
	}
	if s.at(i, closing) {
		return i + 1, false
	}
	return -1, false
}

// key reads a member's name and colon, and returns where its value starts.
func (s *scanner) key(i int) (name []byte, _ int) {
	if !s.at(i, '"') {
		return nil, -1
	}
	end := s.quoted(i)
	if end < 0 {
		return nil, -1
	}
	name = s.text[i+1 : end-1]
	if s.escaped {
		name = appendUnescaped(nil, name)
	}
	i = s.space(end)
	if !s.at(i, ':') {
		return nil, -1
	}
	return name, s.space(i + 1)
}

func (s *scanner) array(i, depth int) int {
	if depth > MaxDepth {
		return -1
	}
	i = s.space(i + 1)
	if s.at(i, ']') {
		return i + 1
	}
	for more := true; more; {
		i, _ = s.value(i, depth)
		i, more = s.next(i, ']')
	}
	return i
}

func (s *scanner) object(i, depth int) int {
	if depth > MaxDepth {
		return -1
	}
	i = s.space(i + 1)
	if s.at(i, '}') {
		return i + 1
	}
	var few [32]uint64
	hashes := few[:0]
	for more := true; more; {
		var name []byte
		name, i = s.key(i)
		if i < 0 {
			return -1
		}
		hashes = append(hashes, maphash.Bytes(seed, name))
		i, _ = s.value(i, depth)
		i, more = s.next(i, '}')
	}
	slices.Sort(hashes)
	if members := len(hashes); len(slices.Compact(hashes)) < members {
		s.repeated = true
	}
	return i
}

// IsNumber reports whether text is a JSON number, and so may be a Number.
func IsNumber(text []byte) bool {
	s := scanner{text: text}
	return s.number(0) == len(text)
}

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexRune returns the rune of the \uXXXX that text starts with, or -1.
func hexRune(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	r, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(r)
}

// appendUnescaped appends the text of a checked string, given without quotes.
func appendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:i]...), text[i:]
		if text[1] != 'u' {
			dst, text = append(dst, unescapes[text[1]]), text[2:]
			continue
		}
		r := hexRune(text)
		text = text[6:]
		if utf16.IsSurrogate(r) {
			r = utf16.DecodeRune(r, hexRune(text))
			if r != utf8.RuneError {
				text = text[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}
