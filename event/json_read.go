package event

import (
	"bytes"
	"unicode/utf8"

	"github.com/skidway/skidway/event/swar"
)

// ParseJSON adds the members of the JSON object in text, a value of e's batch,
// to e. Of two equal keys the last wins. If text is anything else, or nests
// deeper than MaxDepth, it leaves e as it was and returns false.
func (e Event) ParseJSON(text Value) bool {
	had := len(e.Fields())
	s := scanner{text: e.b.Bytes(text)}
	if end := e.members(&s, text); end < 0 || s.space(end) != len(s.text) {
		e.Truncate(had)
		return false
	}
	e.Dedupe()
	return true
}

func (e Event) members(s *scanner, text Value) int {
	b, t := e.b, &e.b.keys
	i := s.space(0)
	if !s.at(i, '{') {
		return -1
	}
	i = s.space(i + 1)
	if s.at(i, '}') {
		return i + 1
	}
	// Objects in a row mostly have the same keys, so try the one that came
	// next last time before scanning and hashing.
	k, previous := t.first, -1
	for more := true; more; {
		var guess []byte
		if int(k) < len(t.entries) {
			guess = b.Bytes(t.entries[k].member)[1:]
		}
		if guess != nil && swar.HasPrefix(s.text[i:], guess) {
			i = s.space(i + len(guess))
		} else {
			var name []byte
			name, i = s.key(i)
			if i < 0 {
				return -1
			}
			k = b.KeyOf(name)
			if previous < 0 {
				t.first = k
			} else {
				t.entries[previous].next = k
			}
		}
		var v Value
		end := -1
		if s.at(i, '"') {
			end = skipPlain(s.text, i+1)
		}
		if s.at(end, '"') { // the usual value is a string with no escapes
			v, i = text.Slice(i+1, end), end+1
		} else {
			v, i = b.readValue(s, text, i)
		}
		if i < 0 {
			return -1
		}
		e.Append(k, v)
		k, previous = t.entries[k].next, int(k)
		if s.at(i, ',') { // the usual case, which needs no call
			i = s.space(i + 1)
			continue
		}
		i, more = s.next(i, '}')
	}
	return i
}

// ParseJSONValue reads text, a value of b, as any one JSON value that could
// stand in a field.
func (b *Batch) ParseJSONValue(text Value) (Value, bool) {
	s := scanner{text: b.Bytes(text)}
	v, end := b.readValue(&s, text, s.space(0))
	return v, end >= 0 && s.space(end) == len(s.text)
}

// readValue reads the value at i, pointing into text wherever it can.
func (b *Batch) readValue(s *scanner, text Value, i int) (Value, int) {
	s.spaced, s.repeated = false, false
	end, kind := s.value(i, 1)
	switch {
	case end < 0:
		return Value{}, -1
	case kind == String && s.escaped:
		return b.Commit(String, appendUnescaped(b.arena, s.text[i+1:end-1])), end
	case kind == String:
		return text.Slice(i+1, end-1), end
	}
	v := text.Slice(i, end).As(kind)
	if kind == Object || kind == Array {
		if !utf8.Valid(b.Bytes(v)) {
			v = b.Put(kind, bytes.ToValidUTF8(b.Bytes(v), []byte(replacement)))
			s.repeated = true // two damaged keys may now be one
		}
		if s.spaced {
			v = b.Commit(kind, appendCompact(b.arena, b.Bytes(v)))
		}
		if s.repeated {
			v = b.Commit(kind, appendDistinct(b.arena, Item{kind, b.Bytes(v)}))
		}
	}
	return v, end
}

// appendCompact appends checked JSON without its white space.
func appendCompact(dst, text []byte) []byte {
	s := scanner{text: text}
	for i := 0; i < len(text); {
		if text[i] == '"' {
			end := s.quoted(i)
			dst, i = append(dst, text[i:end]...), end
			continue
		}
		if !isSpace(text[i]) {
			dst = append(dst, text[i])
		}
		i++
	}
	return dst
}

// appendDistinct appends item with each key of each object once.
func appendDistinct(dst []byte, item Item) []byte {
	switch item.Kind {
	case Array:
		dst = append(dst, '[')
		for element := range Elements(item.JSON) {
			dst = append(appendDistinct(dst, element), ',')
		}
		return CloseJSON(dst, ']')
	case Object:
		last := map[string]Item{}
		for name, member := range Members(item.JSON) {
			last[string(name)] = member
		}
		dst = append(dst, '{')
		for name := range Members(item.JSON) {
			if member, ok := last[string(name)]; ok {
				delete(last, string(name))
				dst = append(appendDistinct(append(AppendQuoted(dst, name), ':'), member), ',')
			}
		}
		return CloseJSON(dst, '}')
	}
	return append(dst, item.JSON...)
}

// Valid reports whether every value that is not a String holds what its kind
// promises. Ask it of a batch decoded from the network. It only reads.
func (b *Batch) Valid() bool {
	for _, e := range b.All() {
		for _, f := range e.Fields() {
			if f.Value.Kind == String {
				continue
			}
			s := scanner{text: b.Bytes(f.Value)}
			end, kind := s.value(0, 1)
			if end != len(s.text) || kind != f.Value.Kind || s.spaced || kind >= Object && !utf8.Valid(s.text) {
				return false
			}
		}
	}
	return true
}
