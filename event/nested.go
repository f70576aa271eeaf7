package event

import (
	"bytes"
	"iter"
)

// An Item is a value inside an Object or Array, still as JSON.
type Item struct {
	Kind Kind
	JSON []byte
}

// Text returns what a Value of the item's kind would hold. It allocates only
// for a string with escapes.
func (it Item) Text() []byte {
	if it.Kind != String {
		return it.JSON
	}
	text := it.JSON[1 : len(it.JSON)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return appendUnescaped(make([]byte, 0, len(text)), text)
}

// Members yields the names and values in an Object's bytes.
func Members(object []byte) iter.Seq2[[]byte, Item] {
	return func(yield func([]byte, Item) bool) {
		s := scanner{text: object}
		for i, more := 1, true; more; {
			name, start := s.key(i)
			if start < 0 {
				return
			}
			end, kind := s.pass(start)
			if end < 0 || !yield(name, Item{kind, object[start:end]}) {
				return
			}
			i, more = s.next(end, '}')
		}
	}
}

// Elements yields the values in an Array's bytes.
func Elements(array []byte) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		s := scanner{text: array}
		for i, more := 1, true; more; {
			end, kind := s.pass(i)
			if end < 0 || !yield(Item{kind, array[i:end]}) {
				return
			}
			i, more = s.next(end, ']')
		}
	}
}

// CountElements returns how many values an Array's bytes have.
func CountElements(array []byte) (n int) {
	for range Elements(array) {
		n++
	}
	return n
}

// pass is value for JSON that was checked before: it only matches brackets.
func (s *scanner) pass(i int) (int, Kind) {
	kind := Object
	if s.at(i, '[') {
		kind = Array
	} else if !s.at(i, '{') {
		return s.value(i, 0)
	}
	for depth := 0; uint(i) < uint(len(s.text)); {
		switch s.text[i] {
		case '"':
			i = s.quoted(i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1, kind
			}
		}
		i++
	}
	return -1, kind
}

// CloseJSON ends an object or array whose parts were each followed by a comma.
func CloseJSON(dst []byte, closing byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closing)
}
