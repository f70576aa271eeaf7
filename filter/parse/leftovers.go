package parse

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

// A Capturer is a parser whose fields may hold only a part of the text.
type Capturer interface {
	// Capture writes the fields that it finds in text, and leaves it to the caller
	// to keep the rest. It works out Captured.Rest only if cut is set.
	Capture(e event.Event, text event.Value, cut bool) Captured
	// Fields returns the fields that Capture may write.
	Fields() []event.Ref
}

// Captured says how a Capturer fared.
type Captured struct {
	Matched  bool
	TimedOut bool
	// LeftOver is set if the match did not account for all of the text.
	LeftOver bool
	// Rest is the text with what was captured cut out.
	Rest event.Value
}

// TagTimeout marks a record that a grok pattern gave up on.
const TagTimeout = "_grok_timeout"

// settle is a Capturer's Parse, once it has captured.
func (c Captured) settle(e event.Event, text event.Value) bool {
	if c.TimedOut {
		e.Tag(TagTimeout)
	}
	if c.LeftOver {
		KeepText(e, text)
	}
	return c.Matched
}

// KeepText keeps the whole of a text that a match left some of. It is never
// only the scraps, which an output would take for the event's message. The text
// goes to message if that is free, and else to full_message or extra.
func KeepText(e event.Event, text event.Value) {
	keepIn(e, text, event.Message, event.FullMessage, extraField)
}

// KeepPart is KeepText for a text that is only a part of the record, such as a
// request's path. It goes to extra, since it must not stand for the event.
func KeepPart(e event.Event, text event.Value) { keepIn(e, text, extraField) }

// keepIn puts text in the first free field of names. Failing that, extra becomes a list.
func keepIn(e event.Event, text event.Value, names ...event.Name) {
	b := e.Batch()
	for _, name := range names {
		v, taken := e.Get(name)
		if !taken {
			e.Set(name, text)
			return
		}
		if v.Kind == event.String && bytes.Contains(b.Bytes(v), b.Bytes(text)) {
			return
		}
	}
	old, _ := e.Get(extraField)
	list := append(event.AppendJSONValue(append(b.Arena(), '['), old.Kind, b.Bytes(old)), ',')
	e.Set(extraField, b.Commit(event.Array, append(event.AppendQuoted(list, b.Bytes(text)), ']')))
}

// skipsALine reports whether a line after the first has text, and no capture in it.
// An unnamed .* that was written for the rest of a line takes a stack trace too.
func (r *record) skipsALine(captured []span) bool {
	for end := until(r.text, 0, '\n'); end < len(r.text); {
		line := span{end + 1, until(r.text, end+1, '\n')}
		end, line = line.to, r.trimEnd(line)
		if !line.empty() && !slices.ContainsFunc(captured, func(c span) bool { return c.from < line.to && line.from < c.to }) {
			return true
		}
	}
	return false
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
