package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

var (
	cefHeader = namesOf("cef_version vendor product product_version class name cef_severity")

	cefHeaderEscapes = &escapes{'|': '|', '\\': '\\'}
	cefValueEscapes  = &escapes{'=': '=', '|': '|', '\\': '\\', 'n': '\n', 'r': '\r'}
	cefKey           = classOf(letterBytes + digitBytes + "_.-[]")
)

// cef reads ArcSight's Common Event Format, bare or after a syslog header.
type cef struct{ times TimeReader }

func (c *cef) Parse(e event.Event, text event.Value) bool {
	l := syslogLine{clock: c.times.Clock}
	l.open(e, text)
	l.skipByteOrderMark()
	i := 0
	if !has(l.text, 0, "CEF:") {
		i, _ = l.header()
	}
	if i = blanks.skip(l.text, i); !has(l.text, i, "CEF:") {
		return l.reject()
	}
	i = blanks.skip(l.text, i+len("CEF:"))
	for _, name := range cefHeader {
		if i >= len(l.text) {
			return l.reject()
		}
		s := span{i, untilUnescaped(l.text, i, '|')}
		if !s.empty() {
			l.add(name, l.unescaped(s, cefHeaderEscapes))
		}
		i = s.to + 1
	}
	c.addExtension(&l.record, blanks.skip(l.text, min(i, len(l.text))))
	return l.acceptRepeats()
}

// addExtension adds key=value pairs. A value runs up to the next " key=".
func (c *cef) addExtension(r *record, i int) {
	key := nextCEFKey(r, i)
	if key.from > i {
		r.add(event.Message, r.slice(span{i, key.from}))
	}
	for !key.empty() {
		next := nextCEFKey(r, key.to+1)
		value := span{key.to + 1, next.from}
		value.to = value.from + len(bytes.TrimRight(r.bytes(value), " "))
		r.event.Append(r.batch.KeyOf(r.bytes(key)), r.unescaped(value, cefValueEscapes))
		if string(r.bytes(key)) == "rt" {
			if arena, ok := c.times.Append(r.batch.Arena(), r.bytes(value)); ok {
				r.add(event.Timestamp, r.batch.Commit(event.String, arena))
			}
		}
		key = next
	}
}

// nextCEFKey returns the first key from i on, or else the end of the text.
func nextCEFKey(r *record, i int) span {
	for from := i; from < len(r.text); {
		equals := until(r.text, from, '=')
		start := equals
		for start > from && cefKey[r.text[start-1]] {
			start--
		}
		if equals < len(r.text) && start < equals && (r.text[start-1] == ' ' || start == i && r.text[start-1] == '|') {
			return span{start, equals}
		}
		from = equals + 1
	}
	return r.rest(len(r.text))
}
