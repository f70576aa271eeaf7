package filter

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// This file has the conversions of `loose = true`, which never fail, as Logstash's.

func looseConverter(kind string) converter {
	switch kind {
	case "int", "integer":
		return eachElement(func(b *event.Batch, v event.Value) (event.Value, bool) { return leadingNumber(b, v, true), true })
	case "float", "number":
		return eachElement(func(b *event.Batch, v event.Value) (event.Value, bool) { return leadingNumber(b, v, false), true })
	case "bool", "boolean":
		return eachElement(toLooseBool)
	case "string":
		return eachElement(converters[kind])
	}
	return converters[kind]
}

var numberStart = lazyRegexp(`^\s*[+-]?(\d+(\.\d+)?|\.\d+)([eE][+-]?\d+)?`)

// leadingNumber returns the number that v begins with, but for its commas, or 0.
func leadingNumber(b *event.Batch, v event.Value, whole bool) event.Value {
	text := b.Bytes(v)
	if _, digits := cutSign(text); event.IsNumber(text) && (!whole || !bytes.ContainsAny(digits, ".eE")) {
		return v.As(event.Number)
	}
	if v.Kind == event.Bool && text[0] == 't' {
		text = []byte("1")
	}
	text = numberStart().Find(bytes.ReplaceAll(text, []byte(","), nil))
	if !whole {
		if number, ok := toNumber(b, b.Put(event.String, text)); ok {
			return number
		}
	} else if d, ok := parseDecimal(bytes.TrimSpace(text)); ok {
		if v.Kind != event.Number { // in text, the digits end at the first other character
			d.fraction, d.exponent = nil, 0
		}
		d.fraction = d.fraction[:min(len(d.fraction), max(d.exponent, 0))]
		if digits, isWhole := d.appendInteger(b.Arena()); isWhole {
			return b.Commit(event.Number, digits)
		}
	}
	return b.PutString("0").As(event.Number)
}

var looseTruths = [...][]string{{"false", "0", "0.0", "no", "f", "n", ""}, {"true", "1", "1.0", "yes", "t", "y"}}

func toLooseBool(b *event.Batch, v event.Value) (event.Value, bool) {
	v, _ = boolAmong(looseTruths, b, b.Bytes(v), v)
	return v, true
}
