package otlp

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skidway/skidway/event"
)

// What JSON has no type for is an object with one of these keys.
const (
	bytesPrefix  = `{"$bytes":"`
	doublePrefix = `{"$double":"`
	wrapSuffix   = `"}`
)

// choice returns the field that an AnyValue has set.
func (r *reader) choice(value []byte) (chosen field) {
	for f := (field{}); r.next(&value, &f); {
		switch f.tag {
		case stringTag, boolTag, intTag, doubleTag, arrayTag, kvlistTag, bytesTag:
			chosen.tag, chosen.number, chosen.data = f.tag, f.number, f.data
		}
	}
	return chosen
}

// appendJSON appends an AnyValue's choice as JSON.
func (r *reader) appendJSON(dst []byte, v field) []byte {
	switch v.tag {
	case stringTag:
		return r.appendQuoted(dst, v.data)
	case boolTag:
		return strconv.AppendBool(dst, v.number != 0)
	case intTag:
		return strconv.AppendInt(dst, int64(v.number), 10)
	case doubleTag:
		return appendDouble(dst, math.Float64frombits(v.number))
	case bytesTag:
		return append(base64.StdEncoding.AppendEncode(append(dst, bytesPrefix...), v.data[:min(len(v.data), r.limit)]), wrapSuffix...)
	case kvlistTag, arrayTag:
		r.depth++
		r.deepest = max(r.deepest, r.depth)
		if r.depth >= event.MaxDepth {
			r.broken = true
		}
		if v.tag == kvlistTag {
			dst = r.appendObject(dst, v.data, valuesTag)
		} else {
			dst = r.appendArray(dst, v.data)
		}
		r.depth--
		return dst
	}
	return append(dst, "null"...)
}

func (r *reader) appendArray(dst, message []byte) []byte {
	dst = append(dst, '[')
	for f := (field{}); len(dst) <= r.limit && r.next(&message, &f); {
		if f.tag == valuesTag {
			dst = append(r.appendJSON(dst, r.choice(f.data)), ',')
		}
	}
	return event.CloseJSON(dst, ']')
}

// appendObject appends a message's KeyValues with this tag as a JSON object.
func (r *reader) appendObject(dst, message []byte, t tag) []byte {
	dst = append(dst, '{')
	var seen [32]uint64 // a bit for each key's hash
	for f := (field{}); len(dst) <= r.limit && r.next(&message, &f); {
		if f.tag != t {
			continue
		}
		var key, value []byte
		for pair := f.data; r.next(&pair, &f); {
			switch f.tag {
			case keyTag:
				key = f.data
			case valueTag:
				value = f.data
			}
		}
		start := len(dst)
		dst = r.appendQuoted(dst, key)
		hash := xxh3.Hash(dst[start:])
		word, bit := &seen[hash>>59], uint64(1)<<(hash&63)
		r.mayRepeat, *word = r.mayRepeat || *word&bit != 0, *word|bit
		dst = append(r.appendJSON(append(dst, ':'), r.choice(value)), ',')
	}
	return event.CloseJSON(dst, '}')
}

func (r *reader) appendQuoted(dst, text []byte) []byte {
	return event.AppendQuoted(dst, text[:min(len(text), r.limit)])
}

// appendDouble always writes a point or an exponent, so that it stays a double.
func appendDouble(dst []byte, x float64) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return append(strconv.AppendFloat(append(dst, doublePrefix...), x, 'g', -1, 64), wrapSuffix...)
	case size >= 1e21 || size < 1e-6 && x != 0:
		return strconv.AppendFloat(dst, x, 'e', -1, 64)
	case x == math.Trunc(x):
		return strconv.AppendFloat(dst, x, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, 64)
}

// appendValue appends an event's value as an AnyValue.
func appendValue(dst []byte, t tag, kind event.Kind, data []byte) []byte {
	dst, start := begin(dst, t)
	switch kind {
	case event.String:
		dst = appendText(dst, stringTag, data)
	case event.Bool:
		dst = appendNumber(dst, boolTag, protowire.EncodeBool(data[0] == 't'))
	case event.Number:
		dst = appendNumeric(dst, data)
	case event.Array:
		var list int
		dst, list = begin(dst, arrayTag)
		for item := range event.Elements(data) {
			dst = appendValue(dst, valuesTag, item.Kind, item.Text())
		}
		dst = end(dst, list)
	case event.Object:
		dst = appendNested(dst, data)
	}
	return end(dst, start)
}

// appendNumeric keeps the digits of a number that no OTLP type holds, as a string.
func appendNumeric(dst, digits []byte) []byte {
	if bytes.ContainsAny(digits, ".eE") {
		if x, err := strconv.ParseFloat(string(digits), 64); err == nil {
			return appendNumber(dst, doubleTag, math.Float64bits(x))
		}
	} else if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
		return appendNumber(dst, intTag, uint64(n))
	}
	return appendBytes(dst, stringTag, digits)
}

func appendNested(dst, object []byte) []byte {
	if text, ok := unwrap(object, bytesPrefix); ok {
		with, start := begin(dst, bytesTag)
		if with, err := base64.StdEncoding.AppendDecode(with, text); err == nil {
			return end(with, start)
		}
	}
	if text, ok := unwrap(object, doublePrefix); ok {
		if x, err := strconv.ParseFloat(string(text), 64); err == nil {
			return appendNumber(dst, doubleTag, math.Float64bits(x))
		}
	}
	dst, start := begin(dst, kvlistTag)
	return end(appendPairs(dst, valuesTag, object), start)
}

func unwrap(object []byte, prefix string) ([]byte, bool) {
	text, ok := bytes.CutPrefix(object, []byte(prefix))
	if !ok {
		return nil, false
	}
	return bytes.CutSuffix(text, []byte(wrapSuffix))
}

// appendPairs appends a KeyValue for each member of a JSON object.
func appendPairs(dst []byte, t tag, object []byte) []byte {
	for name, item := range event.Members(object) {
		dst = appendPair(dst, t, name, item.Kind, item.Text())
	}
	return dst
}

// appendPair takes a name from an event, which is always valid UTF-8.
func appendPair(dst []byte, t tag, name []byte, kind event.Kind, data []byte) []byte {
	dst, start := begin(dst, t)
	return end(appendValue(appendBytes(dst, keyTag, name), valueTag, kind, data), start)
}
