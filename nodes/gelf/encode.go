package gelf

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// longestSummary is the most bytes in a short_message made for an event without one.
const longestSummary = 1024

// reserved are the additional fields that Graylog throws away.
var reserved = map[string]bool{
	"": true, "id": true, "host": true, "short_message": true, "full_message": true, "message": true, "source": true,
	"timestamp": true, "level": true, "streams": true,
	"_id": true, "_ttl": true, "_source": true, "_all": true, "_index": true, "_type": true, "_score": true,
}

// A role is the part that a field can play in a message, besides being an
// additional field.
type role uint8

const (
	additional role = iota
	asHost
	asShortMessage
	asFullMessage
	asTimestamp
	asLevel
	omitted
	roleCount
)

var roles = map[string]role{
	"host": asHost, "message": asShortMessage, "full_message": asFullMessage,
	"@timestamp": asTimestamp, "level": asLevel,
}

var textMembers = [roleCount][]byte{
	asHost: []byte(`,"host":`), asShortMessage: []byte(`,"short_message":`), asFullMessage: []byte(`,"full_message":`),
}

// An encoder writes the events of one batch as GELF messages.
type encoder struct {
	metadata bool // it is sent
	summary  []byte
	keys     []keyForm
	names    map[string]int // how many keys have asked for each
}

type keyForm struct {
	role role
	// member is `,"_name":`.
	member []byte
}

// prepare gives each of the batch's keys a name of its own that Graylog keeps.
func (enc *encoder) prepare(b *event.Batch) {
	enc.keys, enc.names = enc.keys[:0], make(map[string]int, b.Keys())
	for k := range event.Key(b.Keys()) { // a name that is fine as it is stays its owner's
		if name := b.KeyName(k); legalName(name) == string(name) {
			enc.names[string(name)] = 1
		}
	}
	for k := range event.Key(b.Keys()) {
		original := b.KeyName(k)
		name := legalName(original)
		if wanted := name; wanted != string(original) {
			for enc.names[name] > 0 {
				enc.names[wanted]++
				name = wanted + "_" + strconv.Itoa(enc.names[wanted])
			}
			enc.names[name] = 1
		}
		form := keyForm{roles[string(original)], []byte(`,"_` + name + `":`)}
		if wellknown.IsMetadata(original) && !enc.metadata {
			form.role = omitted
		}
		enc.keys = append(enc.keys, form)
	}
}

func legalName(name []byte) string {
	var legal []byte
	for i, r := range string(name) {
		switch {
		case r == '@' && i == 0:
			legal = append(legal, "at_"...)
		case 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-':
			legal = append(legal, byte(r))
		default:
			legal = append(legal, '_')
		}
	}
	if reserved[string(legal)] {
		legal = append(legal, '_')
	}
	return string(legal)
}

// append appends e's message. A field that cannot play its role, such as a host
// that is an object, goes as an additional field.
func (enc *encoder) append(dst []byte, e event.Event) []byte {
	dst = append(dst, `{"version":"1.1"`...)
	var filled [roleCount]bool
	var level int
	for _, f := range e.Fields() {
		form, kind, data := &enc.keys[f.Key], f.Value.Kind, e.Batch().Bytes(f.Value)
		member := form.member
		switch isText := form.role != additional && kind == event.String && len(bytes.TrimSpace(data)) > 0; {
		case form.role == omitted:
			continue
		case isText && textMembers[form.role] != nil:
			member, filled[form.role] = textMembers[form.role], true
		case form.role == asTimestamp:
			dst, filled[asTimestamp] = appendTime(dst, e)
			if filled[asTimestamp] {
				continue
			}
		case form.role == asLevel && kind <= event.Number && len(data) == 1 && data[0]-'0' <= 7:
			level, filled[asLevel] = int(data[0]-'0'), true // GELF's own field is relayed as it is
			continue
		}
		dst = append(dst, member...)
		if kind == event.Number {
			dst = append(dst, data...)
		} else { // Graylog drops booleans and nulls
			dst = event.AppendQuoted(dst, data)
		}
	}
	if !filled[asTimestamp] {
		dst, _ = appendTime(dst, e)
	}
	if !filled[asHost] {
		dst = event.AppendQuoted(append(dst, textMembers[asHost]...), hostOf(e))
	}
	if !filled[asShortMessage] {
		dst = event.AppendQuoted(append(dst, textMembers[asShortMessage]...), enc.summarize(e))
	}
	if !filled[asLevel] { // GELF's own default is 1, an alert
		level = cmp.Or(wellknown.SeverityOf(e), wellknown.Info).Syslog()
	}
	return append(append(dst, `,"level":`...), byte('0'+level), '}')
}

var hostname = []byte(format.Hostname())

func hostOf(e event.Event) []byte {
	if host := wellknown.OriginHost(e); host != nil {
		return host
	}
	return hostname
}

// summarize returns a short_message for an event whose own cannot serve. Graylog
// discards a message in which that is blank.
func (enc *encoder) summarize(e event.Event) []byte {
	message, has := wellknown.Message(e)
	enc.summary = append(enc.summary[:0], bytes.TrimSpace(message)...)
	if !has {
		enc.summary = wellknown.AppendSummary(enc.summary, e)
	}
	switch {
	case len(enc.summary) > 0:
	case has:
		enc.summary = append(enc.summary, '-')
	default:
		enc.summary = wellknown.AppendJSON(enc.summary, e)
	}
	return component.Cut(enc.summary, longestSummary)
}

// appendTime appends e's time, if it has one that GELF can carry.
func appendTime(dst []byte, e event.Event) ([]byte, bool) {
	at, ok := wellknown.Time(e)
	if !ok || at.Unix() <= 0 {
		return dst, false
	}
	return appendSeconds(append(dst, `,"timestamp":`...), at), true
}

// appendSeconds appends decimal seconds, with no zeros at the end of a fraction.
func appendSeconds(dst []byte, at time.Time) []byte {
	dst = strconv.AppendInt(dst, at.Unix(), 10)
	if at.Nanosecond() == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(time.Second)+int64(at.Nanosecond()), 10) // a 1, then nine digits
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}
