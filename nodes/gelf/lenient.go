package gelf

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// parseLeniently is Event.ParseJSON for the JSON that Graylog takes, in which
// strings may hold raw control characters, and objects and lists may end with a
// comma. Senders that fill in a text template, as nginx does, write both.
func parseLeniently(e event.Event, text event.Value) bool {
	if e.ParseJSON(text) {
		return true
	}
	batch := e.Batch()
	written := batch.Bytes(text)
	if !bytes.HasSuffix(bytes.TrimSpace(written), []byte("}")) {
		return false
	}
	return e.ParseJSON(batch.Commit(event.String, appendMended(batch.Arena(), written)))
}

// appendMended appends text with control characters in strings escaped, and
// without commas that stand before a closing bracket.
func appendMended(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case inString && c == '\\' && i+1 < len(text):
			dst = append(dst, c, text[i+1])
			i++
		case c == '"':
			dst, inString = append(dst, c), !inString
		case inString || c != ',' || !closes(text[i+1:]):
			dst = append(dst, c)
		}
	}
	return dst
}

func closes(rest []byte) bool {
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return len(rest) > 0 && (rest[0] == '}' || rest[0] == ']')
}
