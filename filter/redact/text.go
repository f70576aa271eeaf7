package redact

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"unicode/utf8"
)

// echoSize is the number of characters from which a hidden value is hidden everywhere.
const echoSize = 6

// A query says what to look for in a text.
type query struct {
	marked bool   // it may have escapes or an e-mail address
	fresh  bool   // the secrets that the rule describes
	echoes bool   // the values already found in this event
	key    []byte // the name of the field that holds it
}

// find returns the spans to hide in text, ordered by start. They are valid
// until the next call.
func (w *Worker) find(text []byte, q query) []span {
	w.raw = layer{text: text, raw: text}
	found, decoded := w.findValues(w.spans[:0], text, q), &w.raw
	if q.marked {
		layers := w.layersOf(text)
		for i := range layers {
			had := len(found)
			decoded = &layers[i]
			found = w.findValues(found, decoded.text, q)
			decoded.toRaw(found[had:])
		}
	}
	if q.fresh && w.names.search != nil {
		had := len(found)
		found = w.findPairs(found, decoded, nil)
		if decoded != &w.raw {
			decoded.toRaw(found[had:])
			found = w.findPairs(found, &w.raw, followsBackslash)
		}
	}
	w.spans = found
	if len(found) == 0 {
		return nil
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return slices.DeleteFunc(found, func(s span) bool {
		return s.start >= s.end || w.isReplacement(text, s.start, s.end) || s.doubtful && !speaksOfCards(q.key, text[:s.start])
	})
}

// followsBackslash is true of a name whose first letter decoding may have taken
// for an escape, as in HKCU\token=x.
func followsBackslash(text []byte, name int) bool {
	return has(text, name-1, `\`) && escapeLetter.at(text, name)
}

// findValues finds what needs no name: known shapes, and the event's other secrets.
func (w *Worker) findValues(found []span, text []byte, q query) []span {
	if q.echoes {
		found = w.short.find(w.long.find(found, text), text)
	}
	if !q.fresh {
		return found
	}
	if w.emails && q.marked {
		found = findEmails(found, text)
	}
	return findShapes(w.finders, found, text)
}

func findShapes(finders []*finder, found []span, text []byte) []span {
	for _, f := range finders {
		if len(text) >= f.shortest {
			found = f.find(found, text)
		}
	}
	return found
}

// layersOf returns the layers under text, valid until the next call.
func (w *Worker) layersOf(text []byte) []layer {
	above, n := &layer{text: text, raw: text}, 0
	for ; n < mostLayers && w.layers[n].decode(above, n == mostLayers-1); n++ {
		above = &w.layers[n]
	}
	return w.layers[:n]
}

// learnText remembers the secrets in text, and reports whether it has any.
func (w *Worker) learnText(text, key []byte, marked bool) bool {
	found := w.find(text, query{marked: marked, fresh: true, key: key})
	for i, s := range found {
		if i == 0 || s.start != found[i-1].start || s.end != found[i-1].end {
			w.remember(text[s.start:s.end], marked)
		}
	}
	return len(found) > 0
}

// remember notes a secret in each form in which it may stand elsewhere.
func (w *Worker) remember(value []byte, marked bool) {
	if w.isReplacement(value, 0, len(value)) {
		return
	}
	w.rememberForms(value)
	if marked {
		for _, l := range w.layersOf(value) {
			w.rememberForms(l.text)
		}
	}
}

func (w *Worker) rememberForms(value []byte) {
	value = plusForSpace(w.keep(bytes.TrimSpace(value)))
	if len(value) < echoSize || len(value) < echoSize*utf8.UTFMax && utf8.RuneCount(value) < echoSize {
		if len(value) > 0 {
			w.tooShort = append(w.tooShort, value)
		}
		return
	}
	w.long.add(value)
	if bytes.IndexByte(value, '"') >= 0 { // as it stands in CSV
		w.long.add(bytes.ReplaceAll(value, []byte(`"`), []byte(`""`)))
	}
	if gap := bytes.IndexByte(value, '+'); gap > 0 && len(value)-gap > echoSize && isScheme(value[:gap]) {
		w.long.add(value[gap+1:])
	}
}

// keep returns a copy of value that lasts until Forget.
func (w *Worker) keep(value []byte) []byte {
	w.store = append(w.store, value...)
	return w.store[len(w.store)-len(value):]
}

// hideText returns text with its secrets hidden, valid until the next call, or
// false if it has none.
func (w *Worker) hideText(text []byte, q query) ([]byte, bool) {
	found := w.find(text, q)
	if len(found) == 0 {
		return nil, false
	}
	out, copied := w.out[:0], 0
	for i := 0; i < len(found); {
		s := found[i]
		for i++; i < len(found) && found[i].start < s.end; i++ {
			s.end = max(s.end, found[i].end)
			if found[i].start == s.start && s.quoteStart == s.quoteEnd {
				s.quoteStart, s.quoteEnd = found[i].quoteStart, found[i].quoteEnd
			}
		}
		value := text[s.start:s.end]
		if before := text[copied:s.start]; q.marked && continuesEscape(before, value) {
			s.start-- // half an escape would spoil the text around it
		}
		if q.marked && w.action == hash { // so that a value has one hash, however it was written
			if layers := w.layersOf(value); len(layers) > 0 {
				value = layers[len(layers)-1].text
			}
		}
		quote := text[s.quoteStart:s.quoteEnd]
		out = append(append(out, text[copied:s.start]...), quote...)
		out, copied = append(w.appendReplacement(out, value), quote...), s.end
	}
	w.out = append(out, text[copied:]...)
	return w.out, true
}

var escapeLetter = classOf("bfnrtu")

func continuesEscape(before, value []byte) bool {
	return escapeLetter[value[0]] && (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 1
}

const hashSize = 64

func (w *Worker) appendReplacement(dst, value []byte) []byte {
	if w.action != hash {
		return append(dst, w.with...)
	}
	w.mac.Reset()
	w.mac.Write(value)
	dst = hex.AppendEncode(dst, w.mac.Sum(w.sum[:0]))
	made := Hash(dst[len(dst)-hashSize:])
	w.hashes[made] = true
	if w.Made != nil {
		w.Made[made] = true
	}
	return dst
}

// isReplacement reports whether text[start:end] lies inside something that the
// rule itself wrote, as it may when the rule sees an event again.
func (w *Worker) isReplacement(text []byte, start, end int) bool {
	size := len(w.with)
	if w.action == hash && len(w.hashes)+len(w.Given) > 0 {
		size = hashSize
	}
	for i := max(0, end-size); size > 0 && i <= start && i+size <= len(text); i++ {
		if w.action == hash && (w.hashes[Hash(text[i:])] || w.Given[Hash(text[i:])]) || w.action == replace && bytes.HasPrefix(text[i:], w.with) {
			return true
		}
	}
	return false
}
