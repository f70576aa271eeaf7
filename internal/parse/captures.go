package parse

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

// A capture is a part of a pattern or expression that becomes a field.
type capture struct {
	name event.Name
	kind event.Kind // what the text becomes, if it can
}

// fewCaptures is how many captures are worked on without allocating.
const fewCaptures = 64

var (
	unreadTimeField = event.NameOf("timestamp")
	trueText        = event.NameOf("true")
	falseText       = event.NameOf("false")
)

// addCapture adds the field for c, which matched v.
func (r *record) addCapture(c capture, v event.Value, times *TimeReader) {
	text := r.batch.Bytes(v)
	switch {
	case c.name == event.Timestamp:
		if arena, ok := times.Append(r.batch.Arena(), text); ok {
			v = r.batch.Commit(event.String, arena)
		} else {
			c.name = unreadTimeField
		}
	case c.kind == event.Number:
		i := 0
		for i+1 < len(text) && (text[i] == '0' || i == 0 && text[i] == '+') && digits[text[i+1]] {
			i++
		}
		if event.IsNumber(text[i:]) {
			v = v.Slice(i, len(text)).As(event.Number)
		}
	case c.kind == event.Bool && bytes.EqualFold(text, []byte("true")):
		v = r.batch.Const(trueText).As(event.Bool)
	case c.kind == event.Bool && bytes.EqualFold(text, []byte("false")):
		v = r.batch.Const(falseText).As(event.Bool)
	}
	r.add(c.name, v)
}

// without returns the text with spans, which may overlap, cut out.
func (r *record) without(spans []span) event.Value {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	rest, done := r.batch.Arena(), 0
	for _, s := range spans {
		rest = append(rest, r.text[done:max(done, s.from)]...)
		done = max(done, s.to)
	}
	return r.batch.Commit(event.String, append(rest, r.text[done:]...))
}
