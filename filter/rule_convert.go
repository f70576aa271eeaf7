package filter

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type convertOptions struct {
	Fields option.Constants `key:"fields" required:"true" help:"The type that each field is to have: int, float, bool, string or json."`
	Loose  bool             `key:"loose" help:"Convert as Logstash does: cut off a fraction or other text, ignore commas, and make 0 of what is no number."`
}

// A converter returns v as another type, or false if that would lose something.
type converter func(b *event.Batch, v event.Value) (event.Value, bool)

var converters = map[string]converter{
	"int": eachElement(toInteger), "integer": eachElement(toInteger),
	"float": eachElement(toNumber), "number": eachElement(toNumber),
	"bool": eachElement(toBool), "boolean": eachElement(toBool),
	"string": func(_ *event.Batch, v event.Value) (event.Value, bool) { return v.As(event.String), true },
	"json":   (*event.Batch).ParseJSONValue,
}

type conversion struct {
	convert converter
	failure string
}

func newConvert(o *convertOptions, _ RuleEnv) (r Rule, _ error) {
	r.sets, r.revealsNothing = noField, true
	var all []conversion
	var fields []event.Ref
	var errs []error
	for _, leaf := range o.Fields.Leaves() {
		name, kind := leaf.Field.String(), string(leaf.Data)
		if converters[kind] == nil {
			remedy := option.Suggest(kind, slices.Sorted(maps.Keys(converters)))
			errs = append(errs, option.At("fields."+name, errors.New("unknown type `"+kind+"`; "+remedy)))
		}
		errs = append(errs, option.At("fields."+name, checkOneName(name)))
		convert := converters[kind]
		if o.Loose {
			convert = looseConverter(kind)
		}
		all = append(all, conversion{convert, "`" + name + "` cannot be read as " + kind})
		fields = append(fields, leaf.Field)
		r.revealsNothing = r.revealsNothing && kind != "json"
	}
	writer := event.NewWriter(fields...)
	r.Apply = func(run *Run, e event.Event) Outcome {
		// All are converted before any is set, so that a failure changes nothing.
		did := Unchanged
		run.values = run.values[:0]
		for i := range all {
			result := event.Absent
			if v, ok := fields[i].Value(e); ok && v.Kind != event.Null {
				result, ok = all[i].convert(run.batch, v)
				if !ok {
					return run.Fail(all[i].failure)
				}
				if result.Kind == v.Kind && result.Len == v.Len && bytes.Equal(run.batch.Bytes(result), run.batch.Bytes(v)) {
					result = event.Absent
				} else {
					did = Changed
				}
			}
			run.values = append(run.values, result)
		}
		if did == Changed {
			writer.Set(e, run.values)
		}
		return did
	}
	return r, errors.Join(errs...)
}

// eachElement makes convert take a list too, whose elements must all convert.
func eachElement(convert converter) converter {
	return func(b *event.Batch, v event.Value) (event.Value, bool) {
		if v.Kind != event.Array {
			return convert(b, v)
		}
		list := []byte{'['}
		for item := range event.Elements(b.Bytes(v)) {
			element, ok := convert(b, b.Put(item.Kind, item.Text()))
			if !ok {
				return v, false
			}
			list = append(event.AppendJSONValue(list, element.Kind, b.Bytes(element)), ',')
		}
		return b.Put(event.Array, event.CloseJSON(list, ']')), true
	}
}

func toInteger(b *event.Batch, v event.Value) (event.Value, bool) {
	d, ok := parseDecimal(bytes.TrimSpace(b.Bytes(v)))
	digits, whole := d.appendInteger(b.Arena())
	return b.Commit(event.Number, digits), ok && whole
}

func toNumber(b *event.Batch, v event.Value) (event.Value, bool) {
	if event.IsNumber(b.Bytes(v)) {
		return v.As(event.Number), true
	}
	d, ok := parseDecimal(bytes.TrimSpace(b.Bytes(v)))
	digits := b.Arena()
	if d.negative {
		digits = append(digits, '-')
	}
	digits = append(digits, d.whole...)
	if len(d.whole) == 0 {
		digits = append(digits, '0')
	}
	if len(d.fraction) > 0 {
		digits = append(append(digits, '.'), d.fraction...)
	}
	if d.exponent != 0 {
		digits = strconv.AppendInt(append(digits, 'e'), int64(d.exponent), 10)
	}
	return b.Commit(event.Number, digits), ok
}

var truths = [...][]string{{"false", "0", "no", "off", "f", "n"}, {"true", "1", "yes", "on", "t", "y"}}

func toBool(b *event.Batch, v event.Value) (event.Value, bool) {
	return boolAmong(truths, b, bytes.TrimSpace(b.Bytes(v)), v)
}

// boolAmong returns the value whose spellings have text, or else v and false.
func boolAmong(truths [2][]string, b *event.Batch, text []byte, v event.Value) (event.Value, bool) {
	for _, spellings := range truths {
		if slices.ContainsFunc(spellings, func(s string) bool { return bytes.EqualFold(text, []byte(s)) }) {
			return b.PutString(spellings[0]).As(event.Bool), true
		}
	}
	return v, false
}
