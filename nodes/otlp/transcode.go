package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skidway/skidway/event"
)

// deepestMessage is what event.MaxDepth takes: three messages a level.
const deepestMessage = 3*event.MaxDepth + 8

// fromJSON turns OTLP's JSON into its protobuf. It writes over text, which saves a
// copy of a large request. Errors quote none of it.
func fromJSON(text []byte, s schema) ([]byte, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	compact := bytes.NewBuffer(text[:0]) // compacting never writes ahead of what it has read
	if json.Compact(compact, text) != nil || text[0] != '{' {
		return nil, errors.New("the body is not a JSON object")
	}
	var t transcoder
	message := t.appendMessage(make([]byte, 0, compact.Len()), compact.Bytes(), s, 0)
	return message, t.err
}

// A transcoder writes JSON as protobuf, and remembers a failure.
type transcoder struct {
	// ofEvent says that the JSON is an event's field, where a name that the
	// schema lacks is a failure.
	ofEvent bool
	err     error
}

func (t *transcoder) appendMessage(dst, object []byte, s schema, depth int) []byte {
	if depth > deepestMessage {
		t.err = errDeep
	}
	for name, item := range event.Members(object) {
		if t.err != nil {
			break
		}
		dst = t.appendNamed(dst, s.find(name), item, depth)
	}
	return dst
}

func (t *transcoder) appendNamed(dst []byte, m *member, item event.Item, depth int) []byte {
	switch {
	case m == nil || item.Kind == event.Null:
		if t.ofEvent {
			t.err = errors.ErrUnsupported
		}
	case m.form == pairsForm && t.ofEvent:
		if t.expect(item.Kind == event.Object, m, "an object") {
			dst = appendPairs(dst, m.tag, item.JSON)
		}
	case !m.repeated:
		dst = t.appendField(dst, m, item, depth)
	case t.expect(item.Kind == event.Array, m, "a list"):
		for element := range event.Elements(item.JSON) {
			dst = t.appendField(dst, m, element, depth)
			if t.err != nil {
				break
			}
		}
	}
	return dst
}

func (t *transcoder) appendField(dst []byte, m *member, item event.Item, depth int) []byte {
	switch text := item.Text(); m.form {
	case textForm:
		t.expect(item.Kind == event.String, m, "a string")
		return appendText(dst, m.tag, text)
	case boolForm:
		t.expect(item.Kind == event.Bool, m, "true or false")
		return appendNumber(dst, m.tag, protowire.EncodeBool(string(text) == "true"))
	case unsignedForm:
		n, err := strconv.ParseUint(string(text), 10, 64)
		t.expect(err == nil, m, "a whole number, not negative")
		return appendNumber(dst, m.tag, n)
	case signedForm:
		n, err := strconv.ParseInt(string(text), 10, 64)
		t.expect(err == nil, m, "a whole number of 64 bits")
		return appendNumber(dst, m.tag, uint64(n))
	case doubleForm:
		x, err := strconv.ParseFloat(string(text), 64)
		t.expect(err == nil, m, "a number")
		return appendNumber(dst, m.tag, math.Float64bits(x))
	case hexForm:
		id, err := hex.AppendDecode(make([]byte, 0, traceIDSize), text)
		t.expect(err == nil && item.Kind == event.String, m, "hexadecimal digits, not base64")
		return appendBytes(dst, m.tag, id)
	case base64Form:
		encoding := base64.RawStdEncoding
		if bytes.ContainsAny(text, "-_") {
			encoding = base64.RawURLEncoding
		}
		data, err := encoding.AppendDecode(nil, bytes.TrimRight(text, "="))
		t.expect(err == nil && item.Kind == event.String, m, "base64")
		return appendBytes(dst, m.tag, data)
	}
	if !t.expect(item.Kind == event.Object, m, "an object") {
		return dst
	}
	dst, start := begin(dst, m.tag)
	return end(t.appendMessage(dst, item.JSON, *m.message, depth+1), start)
}

func (t *transcoder) expect(ok bool, m *member, what string) bool {
	if !ok && t.err == nil {
		t.err = fmt.Errorf("%s must be %s", m.name, what)
	}
	return ok
}
