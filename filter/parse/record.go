package parse

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/event/swar"
)

const byteOrderMark = "\uFEFF"

// A record is one text on its way into an event. Fields are appended without
// a look for their keys, and made distinct at the end.
type record struct {
	event event.Event
	batch *event.Batch
	value event.Value
	text  []byte
	had   int // fields the event had before
}

// open passes over a byte order mark.
func (r *record) open(e event.Event, text event.Value) {
	r.openVerbatim(e, text)
	if has(r.text, 0, byteOrderMark) {
		r.value, r.text = r.slice(r.rest(len(byteOrderMark))), r.text[len(byteOrderMark):]
	}
}

func (r *record) openVerbatim(e event.Event, text event.Value) {
	r.event, r.batch, r.value, r.had = e, e.Batch(), text, len(e.Fields())
	r.text = r.batch.Bytes(text)
}

// A span is a stretch of a record's text.
type span struct{ from, to int }

func (s span) empty() bool { return s.from == s.to }

func (r *record) bytes(s span) []byte      { return r.text[s.from:s.to] }
func (r *record) slice(s span) event.Value { return r.value.Slice(s.from, s.to) }
func (r *record) rest(from int) span       { return span{from, len(r.text)} }

func (r *record) add(name event.Name, v event.Value) { r.event.AppendName(name, v) }

// addPresent adds a field unless it is empty or a dash.
func (r *record) addPresent(name event.Name, s span) {
	if !s.empty() && !r.isDash(s) {
		r.add(name, r.slice(s))
	}
}

func (r *record) isDash(s span) bool { return s.to == s.from+1 && r.text[s.from] == '-' }

// number returns a run of digits as a Number, which has no leading zeros.
func (r *record) number(s span) event.Value {
	for s.from+1 < s.to && r.text[s.from] == '0' {
		s.from++
	}
	return r.slice(s).As(event.Number)
}

func (r *record) unescaped(s span, table *escapes) event.Value {
	if bytes.IndexByte(r.bytes(s), '\\') < 0 {
		return r.slice(s)
	}
	return r.batch.Commit(event.String, table.append(r.batch.Arena(), r.bytes(s)))
}

// addTime adds @timestamp, unless there is no such time.
func (r *record) addTime(c clock, t *stamp) bool {
	arena, ok := c.Append(r.batch.Arena(), t)
	if ok {
		r.add(event.Timestamp, r.batch.MarkTime(r.batch.Commit(event.String, arena)))
	}
	return ok
}

// accept ends a parse that added no name twice.
func (r *record) accept() bool {
	if r.had > 0 {
		r.event.Dedupe()
	}
	return true
}

// keepTags adds the tags that a parser has written to those that e had before.
func keepTags(e event.Event, before event.Value) {
	if found, _ := e.Get(event.Tags); found != before {
		e.Set(event.Tags, before)
		e.AddTags(found)
	}
}

// reject leaves the event as it was.
func (r *record) reject() bool {
	r.event.Truncate(r.had)
	return false
}

// word returns the text from i up to the next space, or the end.
// Words are short, so eight bytes at a time beats a call to bytes.IndexByte.
func (r *record) word(i int) span {
	text := r.text
	i = min(i, len(text))
	end := i
	for ; end+8 <= len(text); end += 8 {
		if found := swar.Zeros(swar.Load(text[end:]) ^ ' '*swar.Ones); found != 0 {
			return span{i, end + swar.First(found)}
		}
	}
	return span{i, until(text, end, ' ')}
}

// at reports whether text has c at i.
func at(text []byte, i int, c byte) bool { return uint(i) < uint(len(text)) && text[i] == c }

// has reports whether text has prefix at i.
func has(text []byte, i int, prefix string) bool {
	return i >= 0 && i+len(prefix) <= len(text) && string(text[i:i+len(prefix)]) == prefix
}

// until returns the index of the first c from i on, or len(text).
func until(text []byte, i int, c byte) int {
	if n := bytes.IndexByte(text[i:], c); n >= 0 {
		return i + n
	}
	return len(text)
}

func closingQuote(text []byte, i int) int { return untilUnescaped(text, i, '"') }

// untilUnescaped is until for a c that no backslash escapes.
func untilUnescaped(text []byte, i int, c byte) int {
	for {
		end := i + bytes.IndexByte(text[i:], c)
		if end < i {
			return len(text)
		}
		run := end
		for run > i && text[run-1] == '\\' {
			run--
		}
		if (end-run)%2 == 0 {
			return end
		}
		i = end + 1
	}
}

// An escapes table gives the byte that each may stand for after a backslash.
type escapes [256]byte

// append appends text with its escapes undone. Any other backslash stays.
func (table *escapes) append(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) && table[text[i+1]] != 0 {
			i++
			c = table[text[i]]
		}
		dst = append(dst, c)
	}
	return dst
}

// A class is a set of bytes.
type class [256]bool

func classOf(members string) *class {
	var c class
	for _, b := range []byte(members) {
		c[b] = true
	}
	return &c
}

// skip returns the index of the first byte from i on that is not in c.
func (c *class) skip(text []byte, i int) int {
	for i < len(text) && c[text[i]] {
		i++
	}
	return i
}

const (
	digitBytes   = "0123456789"
	capitalBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letterBytes  = capitalBytes + "abcdefghijklmnopqrstuvwxyz"
)

var (
	digits   = classOf(digitBytes)
	capitals = classOf(capitalBytes)
	letters  = classOf(letterBytes)
	spaces   = classOf(" ")
	blanks   = classOf(" \t\r\n")
)

// ecsObjects are the fields that formats give as text, and that Beats and others
// who follow ECS send as objects. Each has the name that ECS gives the text.
var ecsObjects = []struct {
	name event.Name
	text event.Ref
}{
	{hostField, event.NewRef("host.name")},
	{userField, event.NewRef("user.name")},
	{clientField, event.NewRef("client.address")},
	{agentField, event.NewRef("user_agent.original")},
}

// spareObjects moves an added field to its ECS name, if it would replace an object.
// The object's members would be lost, and an index would get the field in two forms.
func (r *record) spareObjects() {
	if r.had == 0 {
		return
	}
	for _, object := range ecsObjects {
		if old, had := r.event.Get(object.name); !had || old.Kind != event.Object {
			continue
		}
		fields, key := r.event.Fields(), r.batch.Key(object.name)
		i := slices.IndexFunc(fields[r.had:], func(f event.Field) bool { return f.Key == key })
		if i < 0 {
			continue
		}
		text := fields[r.had+i].Value
		r.event.Truncate(len(slices.Delete(fields, r.had+i, r.had+i+1)))
		object.text.Set(r.event, text)
	}
}
