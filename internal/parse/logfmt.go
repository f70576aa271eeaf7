package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

var quoteEscapes = &escapes{'"': '"', '\\': '\\'}

// logfmt reads key=value pairs. A key on its own is true.
type logfmt struct{}

func (logfmt) Parse(e event.Event, text event.Value) bool {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	pairs, flags, startsWithPair := 0, 0, false
	for i := blanks.skip(r.text, 0); i < len(r.text); {
		p, next, ok := r.pairAt(i)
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
		if i = next; !startsWithPair && flags > mostLeadingFlags {
			return r.reject()
		}
	}
	if !startsWithPair && pairs <= flags {
		return r.reject()
	}
	return r.acceptRepeats()
}

const mostLeadingFlags = 1

type pair struct {
	key, value       span
	isFlag, isQuoted bool
}

// pairAt reads key, key=value or key="value", and the blanks after it.
func (r *record) pairAt(i int) (p pair, next int, ok bool) {
	text, end := r.text, i
	for end < len(text) && text[end] > ' ' && text[end] != '=' && text[end] != '"' {
		end++
	}
	p.key = span{i, end}
	switch {
	case !at(text, end, '='):
		p.isFlag = true
	case at(text, end+1, '"'):
		p.value, p.isQuoted = span{end + 2, closingQuote(text, end+2)}, true
		end = p.value.to + 1
	default:
		p.value.from = end + 1
		for end < len(text) && !blanks[text[end]] {
			end++
		}
		p.value.to = end
	}
	next = blanks.skip(text, end)
	return p, next, !p.key.empty() && (next > end || end == len(text))
}

func (r *record) pairValue(p pair) event.Value {
	if !p.isQuoted || bytes.IndexByte(r.bytes(p.value), '\\') < 0 {
		return r.slice(p.value)
	}
	if v, ok := r.batch.ParseJSONValue(r.value.Slice(p.value.from-1, p.value.to+1)); ok {
		return v
	}
	return r.unescaped(p.value, quoteEscapes)
}
