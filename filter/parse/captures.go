package parse

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/skidway/skidway/event"
)

// A capture is a part of a pattern or expression that becomes a field.
type capture struct {
	field int // its position in captureFields.refs
	kind  captureKind
}

// A captureKind is what a capture's text becomes, if it can.
type captureKind uint8

const (
	asText captureKind = iota
	asInt
	asFloat
	asBool
	asTime
)

// fewCaptures is how many captures are worked on without allocating.
const fewCaptures = 64

var (
	unreadTimeField = event.NameOf("timestamp")
	trueText        = event.NameOf("true")
	falseText       = event.NameOf("false")
)

// captureFields are the distinct fields that a pattern's captures write.
type captureFields struct {
	refs   []event.Ref
	writer *event.Writer
	absent []event.Value // for each
	times  TimeReader
	// unreadTime is the field for a @timestamp capture that is no time.
	unreadTime int
}

func newCaptureFields(names []string, c clock) *captureFields {
	f := &captureFields{times: commonTimes(c)}
	for _, name := range names {
		ref := event.NewRef(name).Exact()
		f.declare(ref)
		if ref.Path() == event.Timestamp.String() {
			f.declare(event.RefOf(unreadTimeField.String()))
		}
	}
	f.writer, f.unreadTime = event.NewWriter(f.refs...), f.position(unreadTimeField.String())
	f.absent = slices.Repeat([]event.Value{event.Absent}, len(f.refs))
	return f
}

// capture returns the capture for one of the names. That of @timestamp is always a time.
func (f *captureFields) capture(name string, kind captureKind) capture {
	path := event.NewRef(name).Exact().Path()
	if path == event.Timestamp.String() {
		kind = asTime
	}
	return capture{f.position(path), kind}
}

func (f *captureFields) position(path string) int {
	return slices.IndexFunc(f.refs, func(ref event.Ref) bool { return ref.Path() == path })
}

// declare puts `a` before `a.b`, since written later it would replace that.
func (f *captureFields) declare(ref event.Ref) {
	if f.position(ref.Path()) >= 0 {
		return
	}
	at := slices.IndexFunc(f.refs, ref.Contains)
	if at < 0 {
		at = len(f.refs)
	}
	f.refs = slices.Insert(f.refs, at, ref)
}

// put adds to values what c matched. A field's second value makes it a list.
func (f *captureFields) put(b *event.Batch, values []event.Value, c capture, v event.Value) {
	if c.kind == asTime {
		arena, ok := f.times.Append(b.Arena(), b.Bytes(v))
		if ok && values[c.field] == event.Absent {
			v = b.Commit(event.String, arena)
		} else {
			c.field = f.unreadTime
		}
	} else if c.kind != asText {
		v = converted(b, v, c.kind)
	}
	if old := values[c.field]; old != event.Absent {
		list := b.Arena()
		if old.Kind == event.Array {
			list = append(list, b.Bytes(old)[:old.Len-1]...)
		} else {
			list = event.AppendJSONValue(append(list, '['), old.Kind, b.Bytes(old))
		}
		v = b.Commit(event.Array, append(event.AppendJSONValue(append(list, ','), v.Kind, b.Bytes(v)), ']'))
	}
	values[c.field] = v
}

// converted returns v as it is if it is not of that kind.
func converted(b *event.Batch, v event.Value, kind captureKind) event.Value {
	switch text := b.Bytes(v); {
	case kind != asBool:
		return convertedNumber(b, v, kind)
	case bytes.EqualFold(text, []byte("true")):
		return b.Const(trueText).As(event.Bool)
	case bytes.EqualFold(text, []byte("false")):
		return b.Const(falseText).As(event.Bool)
	}
	return v
}

// convertedNumber keeps the digits as they were written. An int loses its
// fraction. A float gets one, or a store would take the field for whole numbers.
func convertedNumber(b *event.Batch, v event.Value, kind captureKind) event.Value {
	text, start := b.Bytes(v), 0
	if at(text, 0, '-') || at(text, 0, '+') {
		start = 1
	}
	end := digits.skip(text, start)
	if kind == asInt && end == len(text) && end > 0 && start == 0 && text[0] != '0' {
		return v.As(event.Number)
	}
	whole, fraction := text[start:end], text[end:end]
	if at(text, end, '.') {
		fraction = text[end+1 : digits.skip(text, end+1)]
		end += 1 + len(fraction)
	}
	if len(whole)+len(fraction) == 0 {
		return v
	}
	whole, exponent := bytes.TrimLeft(whole, "0"), text[end:]
	number := b.Arena()
	if text[0] == '-' && (kind == asFloat || len(whole)+len(exponent) > 0) {
		number = append(number, '-')
	}
	number = appendDigits(number, whole)
	if kind == asFloat || len(exponent) > 0 {
		number = append(appendDigits(append(number, '.'), fraction), exponent...)
	}
	written := number[len(b.Arena()):]
	if !event.IsNumber(written) {
		return v
	}
	if kind == asInt && len(exponent) > 0 {
		return shifted(b, v, whole, fraction, exponent)
	}
	return b.Commit(event.Number, number)
}

// shifted returns the whole part of v, a number with an exponent. It moves the
// point, since a float64 would change the digits. A number too large for one stays text.
func shifted(b *event.Batch, v event.Value, whole, fraction, exponent []byte) event.Value {
	const mostDigits = 309
	shift, _ := strconv.ParseInt(string(exponent[1:]), 10, 32) // the nearest, if it does not fit
	significant := bytes.TrimLeft(slices.Concat(whole, fraction), "0")
	size, number := int64(len(significant)-len(fraction))+shift, b.Arena()
	switch {
	case len(significant) == 0 || size <= 0:
		return b.Commit(event.Number, append(number, '0'))
	case size > mostDigits:
		return v
	case b.Bytes(v)[0] == '-':
		number = append(number, '-')
	}
	number = append(number, significant[:min(int(size), len(significant))]...)
	for range int(size) - len(significant) {
		number = append(number, '0')
	}
	return b.Commit(event.Number, number)
}

func appendDigits(dst, digits []byte) []byte {
	if len(digits) == 0 {
		return append(dst, '0')
	}
	return append(dst, digits...)
}

// addColumn adds a field whose name is literal. @timestamp is read as a time.
func (r *record) addColumn(name event.Name, v event.Value, times *TimeReader) {
	if name == event.Timestamp {
		if arena, ok := times.Append(r.batch.Arena(), r.batch.Bytes(v)); ok {
			v = r.batch.Commit(event.String, arena)
		} else {
			name = unreadTimeField
		}
	}
	r.add(name, v)
}
