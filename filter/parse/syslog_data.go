package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

var (
	sdEscapes = &escapes{'"': '"', '\\': '\\', ']': ']'}
	sdName    = classOf(letterBytes + digitBytes + "!#$%&'()*+,-./:;<>?@[\\^_`{|}~")
)

// structuredData reads a dash, or elements such as [id name="value"] into an
// object, and returns where MSG starts. Anything else is a part of MSG.
func (l *syslogLine) structuredData(i int) (sd event.Value, start int) {
	end := i + 1
	var arena []byte
	if !at(l.text, i, '-') {
		arena, end = appendElements(l.batch.Arena(), l.text, i)
	}
	if end != len(l.text) && !at(l.text, end, ' ') {
		return sd, i
	}
	if arena != nil {
		sd = l.batch.Commit(event.Object, arena)
	}
	return sd, min(end+1, len(l.text))
}

func appendElements(dst, text []byte, i int) (_ []byte, end int) {
	if !at(text, i, '[') {
		return nil, -1
	}
	var elements object
	dst = elements.open(dst)
	for at(text, i, '[') {
		afterID := sdName.skip(text, i+1)
		if afterID == i+1 {
			return nil, -1
		}
		dst, i = appendParameters(elements.member(dst, text[i+1:afterID]), text, afterID)
		if !at(text, i, ']') {
			return nil, -1
		}
		dst, i = append(dst, ','), i+1
	}
	return elements.close(dst), i
}

func appendParameters(dst, text []byte, i int) (_ []byte, end int) {
	var parameters object
	dst = parameters.open(dst)
	for at(text, i, ' ') {
		equals := sdName.skip(text, i+1)
		if equals == i+1 || !has(text, equals, `="`) {
			return nil, -1
		}
		end := closingQuote(text, equals+2)
		name, value := text[i+1:equals], text[equals+2:end]
		if bytes.IndexByte(value, '\\') >= 0 {
			value = sdEscapes.append(make([]byte, 0, 256), value)
		}
		dst, i = append(event.AppendQuoted(parameters.member(dst, name), value), ','), end+1
	}
	return parameters.close(dst), i
}
