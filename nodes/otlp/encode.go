package otlp

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

const (
	traceIDSize = 16
	spanIDSize  = 8
	// sourceScheme starts the @source of what an otlp input received.
	sourceScheme = "otlp"
)

// A role is the part of a log record that a field may stand for.
type role uint8

const (
	attributeRole role = iota
	messageRole
	bodyRole
	timeRole
	observedRole
	severityRole
	severityNumberRole
	eventNameRole
	traceIDRole
	spanIDRole
	flagsRole
	droppedRole
	attributesRole
	resourceRole
	resourceInfoRole
	scopeRole
	sourceRole
	omittedRole
	roleCount
)

var roleNames = [omittedRole]event.Name{
	messageRole: event.Message, bodyRole: bodyName, timeRole: event.Timestamp, observedRole: observedName,
	severityRole: severityName, severityNumberRole: severityNumberName, eventNameRole: eventNameName,
	traceIDRole: traceIDName, spanIDRole: spanIDName, flagsRole: flagsName, droppedRole: droppedName, attributesRole: attributesName,
	resourceRole: resourceName, resourceInfoRole: resourceInfoName, scopeRole: scopeName, sourceRole: event.Source,
}

// The attributes of a resource that say where a record comes from.
var (
	hostAttribute, resourceHost = []byte("host.name"), event.NewRef("resource.host.name")
	appAttribute, resourceApp   = []byte("service.name"), event.NewRef("resource.service.name")
)

// An encoder turns events into requests. A field that does not fit its role
// becomes an attribute, like those that have none.
type encoder struct {
	metadata bool // it is sent

	batch *event.Batch
	roles []role // by key
	keys  map[string]event.Key
	taken []int // by key: the last event, plus 1, whose `attributes` has that name

	resource, scope origin

	// Of the event being written:
	values  [roleCount]event.Value
	has     [roleCount]bool
	summary []byte
}

// originFields are what an origin is made from.
type originFields struct {
	attributes, info []byte
	host, app        []byte // unless attributes has them
}

// An origin is a resource or a scope, which neighbouring records share.
type origin struct {
	originFields
	infoFits bool
	start    int // of its ResourceLogs or ScopeLogs; 0 if none is open
}

func (enc *encoder) appendRequest(dst []byte, b *event.Batch, from, to int) []byte {
	*enc = encoder{metadata: enc.metadata, batch: b, roles: append(enc.roles[:0], make([]role, b.Keys())...)}
	for key := range event.Key(b.Keys()) {
		if wellknown.IsMetadata(b.KeyName(key)) && !enc.metadata {
			enc.roles[key] = omittedRole
		}
	}
	for r := messageRole; r < omittedRole; r++ {
		if key, ok := b.Find(roleNames[r]); ok {
			enc.roles[key] = r
		}
	}
	for i := from; i < to; i++ {
		e := b.At(i)
		clear(enc.has[:])
		for _, f := range e.Fields() {
			r := enc.roles[f.Key]
			enc.values[r], enc.has[r] = f.Value, true
		}
		dst = enc.group(dst, e)
		dst = enc.appendRecord(dst, e)
	}
	return enc.resource.close(enc.scope.close(dst))
}

// get returns the bytes of the field with a role, if it is of this kind.
func (enc *encoder) get(r role, kind event.Kind) []byte {
	if !enc.has[r] || enc.values[r].Kind != kind {
		return nil
	}
	return enc.batch.Bytes(enc.values[r])
}

// group starts a new resource or scope if the event's differs from the last.
func (enc *encoder) group(dst []byte, e event.Event) []byte {
	resource := originFields{attributes: enc.get(resourceRole, event.Object), info: enc.get(resourceInfoRole, event.Object)}
	if !enc.relayed() {
		resource.host, resource.app = enc.unlessStated(e, resourceHost, wellknown.OriginHost), enc.unlessStated(e, resourceApp, wellknown.App)
	}
	if !enc.resource.is(resource) {
		dst = enc.resource.close(enc.scope.close(dst))
		dst = enc.resource.open(dst, resourceLogsTag, resource, resourceInfoSchema)
	}
	if scope := (originFields{info: enc.get(scopeRole, event.Object)}); !enc.scope.is(scope) {
		dst = enc.scope.open(enc.scope.close(dst), childTag, scope, scopeSchema)
	}
	return dst
}

// unlessStated reads the value for an attribute that e's resource lacks.
func (enc *encoder) unlessStated(e event.Event, attribute event.Ref, read func(event.Event) []byte) []byte {
	if enc.get(resourceRole, event.Object) != nil {
		if _, _, stated := attribute.Get(e); stated {
			return nil
		}
	}
	return read(e)
}

func (o *origin) is(f originFields) bool {
	return o.start > 0 && bytes.Equal(f.attributes, o.attributes) && bytes.Equal(f.info, o.info) &&
		bytes.Equal(f.host, o.host) && bytes.Equal(f.app, o.app)
}

func (o *origin) open(dst []byte, t tag, f originFields, s schema) []byte {
	o.originFields = f
	dst, o.start = begin(dst, t)
	dst, start := begin(dst, originTag)
	dst = appendPairs(dst, resourceAttributesTag, f.attributes)
	if f.host != nil {
		dst = appendPair(dst, resourceAttributesTag, hostAttribute, event.String, f.host)
	}
	if f.app != nil {
		dst = appendPair(dst, resourceAttributesTag, appAttribute, event.String, f.app)
	}
	without, members := len(dst), transcoder{ofEvent: true}
	var url []byte
	for name, item := range event.Members(f.info) {
		if string(name) == schemaURL.name && item.Kind == event.String {
			url = item.Text()
		} else {
			dst = members.appendNamed(dst, s.find(name), item, 0)
		}
	}
	o.infoFits = f.info != nil && members.err == nil
	if !o.infoFits {
		dst, url = dst[:without], nil
	}
	dst = end(dst, start)
	if len(url) > 0 {
		dst = appendText(dst, schemaURLTag, url)
	}
	return dst
}

func (o *origin) close(dst []byte) []byte {
	if o.start > 0 {
		dst, o.start = end(dst, o.start), 0
	}
	return dst
}

func (enc *encoder) appendRecord(dst []byte, e event.Event) []byte {
	dst, start := begin(dst, childTag)
	attributes := enc.get(attributesRole, event.Object)
	dst = appendPairs(dst, attributesTag, attributes)
	for _, f := range e.Fields() {
		data := enc.batch.Bytes(f.Value)
		if r := enc.roles[f.Key]; r != attributeRole {
			if with, fits := enc.appendPart(dst, r, f.Value.Kind, data); fits {
				dst = with
				continue
			}
		}
		name := enc.batch.KeyName(f.Key)
		if attributes != nil {
			enc.noteTaken(attributes, e.Index())
			attributes = nil
		}
		if enc.taken != nil && enc.taken[f.Key] == e.Index()+1 {
			name = append([]byte("fields."), name...)
		}
		dst = appendPair(dst, attributesTag, name, f.Value.Kind, data)
	}
	if !enc.has[timeRole] {
		if with, fits := appendTime(dst, timeTag, wellknown.TimeText(e)); fits {
			dst = with
		}
	}
	if !enc.relayed() {
		dst = enc.appendTranslated(dst, e)
	}
	return end(dst, start)
}

// appendTranslated appends the severity and the body of an event from another
// protocol, if it does not have them under OTLP's names.
func (enc *encoder) appendTranslated(dst []byte, e event.Event) []byte {
	if severity := wellknown.SeverityOf(e); severity != 0 && !enc.has[severityNumberRole] {
		dst = appendNumber(dst, severityNumberTag, uint64(severity.OTLP()))
		if enc.get(severityRole, event.String) == nil {
			dst = appendText(dst, severityTextTag, severity.Name())
		}
	}
	if enc.has[messageRole] || enc.has[bodyRole] {
		return dst
	}
	enc.summary = wellknown.AppendSummary(enc.summary[:0], e)
	if len(enc.summary) > 0 {
		dst = appendValue(dst, bodyTag, event.String, enc.summary)
	}
	return dst
}

// noteTaken notes which fields' names event i has as attributes too, since a
// record may have each only once.
func (enc *encoder) noteTaken(attributes []byte, i int) {
	if enc.keys == nil {
		enc.keys, enc.taken = map[string]event.Key{}, make([]int, enc.batch.Keys())
		for key := range event.Key(enc.batch.Keys()) {
			enc.keys[string(enc.batch.KeyName(key))] = key
		}
	}
	for name := range event.Members(attributes) {
		if key, ok := enc.keys[string(name)]; ok {
			enc.taken[key] = i + 1
		}
	}
}

func (enc *encoder) relayed() bool {
	return bytes.HasPrefix(enc.get(sourceRole, event.String), []byte(sourceScheme+"://"))
}

// appendPart appends a field in its role. The result counts only if it fits.
func (enc *encoder) appendPart(dst []byte, r role, kind event.Kind, data []byte) (_ []byte, fits bool) {
	switch r {
	case messageRole:
		return appendValue(dst, bodyTag, kind, data), true
	case bodyRole:
		return appendValue(dst, bodyTag, kind, data), !enc.has[messageRole]
	case timeRole:
		return appendTime(dst, timeTag, data)
	case observedRole:
		return appendTime(dst, observedTag, data)
	case severityRole:
		return appendText(dst, severityTextTag, data), kind == event.String
	case eventNameRole:
		return appendText(dst, eventNameTag, data), kind == event.String
	case severityNumberRole:
		return appendCount(dst, severityNumberTag, kind, data, 31)
	case flagsRole:
		return appendCount(dst, flagsTag, kind, data, 32)
	case droppedRole:
		return appendCount(dst, droppedTag, kind, data, 32)
	case traceIDRole:
		return appendID(dst, traceIDTag, data, traceIDSize)
	case spanIDRole:
		return appendID(dst, spanIDTag, data, spanIDSize)
	case attributesRole, resourceRole:
		return dst, kind == event.Object
	case resourceInfoRole:
		return dst, enc.resource.infoFits
	case scopeRole:
		return dst, enc.scope.infoFits
	case omittedRole:
		return dst, true
	case sourceRole: // a record that is only passing through gains nothing
		return dst, enc.relayed()
	}
	return dst, false
}

func appendTime(dst []byte, t tag, text []byte) ([]byte, bool) {
	when, ok := timestamp.Parse(text)
	if !ok || when.Unix() < 0 {
		return dst, false
	}
	seconds, nanos := uint64(when.Unix()), uint64(when.Nanosecond())
	return appendNumber(dst, t, seconds*1e9+nanos), seconds <= (math.MaxUint64-nanos)/1e9
}

func appendCount(dst []byte, t tag, kind event.Kind, digits []byte, bits int) ([]byte, bool) {
	if kind != event.Number {
		return dst, false
	}
	n, err := strconv.ParseUint(string(digits), 10, bits)
	return appendNumber(dst, t, n), err == nil
}

func appendID(dst []byte, t tag, digits []byte, size int) ([]byte, bool) {
	if len(digits) != 2*size {
		return dst, false
	}
	dst, err := hex.AppendDecode(append(dst, byte(t), byte(size)), digits)
	return dst, err == nil
}
