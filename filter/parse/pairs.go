package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// A pair is key=value, or a key alone, which is a flag.
type pair struct {
	key, value span
	isFlag     bool
	quote      byte // that stood around the value, if any
}

// A pairReader reads the pairs of one record.
type pairReader struct {
	text      []byte
	separator *class
	// unbalanced is set once a bracket turned out never to close. Looking again
	// from each later one would take quadratic time.
	unbalanced bool
}

// next reads the pair at i, and the separators after it.
func (r *pairReader) next(i int) (p pair, next int, ok bool) {
	text, end := r.text, i
	for end < len(text) && text[end] > ' ' && text[end] != '=' && text[end] != '"' {
		end++
	}
	p.key, p.isFlag = span{i, end}, !at(text, end, '=')
	if !p.isFlag {
		p.value, p.quote = r.valueAt(end + 1)
		end = p.value.to
		if p.quote != 0 {
			end++
		}
	}
	next = end
	if p.quote != 0 && at(text, end, ',') { // as in a="x", b="y"
		next++
	}
	next = r.separator.skip(text, next)
	return p, next, !p.key.empty() && (next > end || end == len(text))
}

func (r *pairReader) valueAt(i int) (value span, quote byte) {
	if at(r.text, i, '"') {
		return span{i + 1, closingQuote(r.text, i+1)}, '"'
	}
	if at(r.text, i, '\'') {
		if end := r.closingApostrophe(i + 1); end >= 0 {
			return span{i + 1, end}, '\''
		}
	}
	end := i
	for ; end < len(r.text) && !r.separator[r.text[end]]; end++ {
		// A colour code, ESC [, opens nothing.
		if c := r.text[end]; (c == '[' || c == '{') && !r.unbalanced && r.text[end-1] != '\x1b' {
			end = r.closingBracket(end)
		}
	}
	return span{i, end}, 0
}

// closingApostrophe returns the first one that ends a word, so that 'it's so' is
// one value. It returns -1 if there is none before the next value opens.
func (r *pairReader) closingApostrophe(i int) int {
	for end := untilUnescaped(r.text, i, '\''); end < len(r.text); end = untilUnescaped(r.text, end+1, '\'') {
		if end+1 == len(r.text) || r.separator[r.text[end+1]] || r.text[end+1] == ',' {
			return end
		}
		if r.text[end-1] == '=' {
			break
		}
	}
	return -1
}

// closingBracket returns the match of the bracket at start, or else start. Lists,
// maps and JSON are often logged with their spaces and without quotes.
func (r *pairReader) closingBracket(start int) int {
	depth := 0
	for i := start; i < len(r.text); i++ {
		switch r.text[i] {
		case '"':
			i = closingQuote(r.text, i+1)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	r.unbalanced = true
	return start
}

var (
	quoteEscapes      = &escapes{'"': '"', '\\': '\\'}
	apostropheEscapes = &escapes{'\'': '\'', '\\': '\\'}
)

func (r *record) pairValue(p pair) event.Value {
	if p.quote == 0 || bytes.IndexByte(r.bytes(p.value), '\\') < 0 {
		return r.slice(p.value)
	}
	if p.quote == '\'' {
		return r.unescaped(p.value, apostropheEscapes)
	}
	if v, ok := r.batch.ParseJSONValue(r.value.Slice(p.value.from-1, p.value.to+1)); ok {
		return v
	}
	return r.unescaped(p.value, quoteEscapes)
}

// logfmt reads key=value pairs. A key on its own is true.
type logfmt struct{}

func (logfmt) Parse(e event.Event, text event.Value) bool {
	var r record
	r.open(e, text)
	pairs, flags, startsWithPair := 0, 0, false
	reader := pairReader{text: r.text, separator: blanks}
	for i := blanks.skip(r.text, 0); i < len(r.text); {
		p, next, ok := reader.next(i)
		if !ok {
			return r.reject()
		}
		key := r.batch.KeyOf(r.bytes(p.key))
		if p.isFlag {
			e.Append(key, r.batch.Const(trueText).As(event.Bool))
			flags++
		} else {
			e.Append(key, r.pairValue(p))
			startsWithPair = startsWithPair || flags == 0
			pairs++
		}
		// Prose is turned away before its every word becomes a key of the batch.
		i = next
		if !startsWithPair && flags > mostLeadingFlags {
			return r.reject()
		}
	}
	if !startsWithPair && pairs <= flags {
		return r.reject()
	}
	return r.acceptAsLists()
}

const mostLeadingFlags = 1
