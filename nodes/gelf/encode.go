package gelf

import (
	"bytes"
	"strconv"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/format"
)

// informational is the level of an event that states none. GELF's own default
// is 1, an alert.
const informational = '6'

// levels are the names that syslog and logging libraries have for each level.
var levels = map[string]byte{
	"emerg": '0', "emergency": '0', "panic": '0', "alert": '1', "crit": '2', "critical": '2', "fatal": '2',
	"err": '3', "error": '3', "warn": '4', "warning": '4', "notice": '5',
	"info": '6', "informational": '6', "debug": '7', "trace": '7',
}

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
	asSeverity
)

var roles = map[string]role{
	"host": asHost, "message": asShortMessage, "full_message": asFullMessage,
	"@timestamp": asTimestamp, "level": asLevel, "severity": asSeverity,
}

// An encoder writes the events of one batch as GELF messages.
type encoder struct {
	keys  []keyForm
	names map[string]int // how many keys have asked for each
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
		enc.keys = append(enc.keys, keyForm{roles[string(original)], []byte(`,"_` + name + `":`)})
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
	var hasHost, hasMessage bool
	var level byte
	for _, f := range e.Fields() {
		form, kind, data := &enc.keys[f.Key], f.Value.Kind, e.Batch().Bytes(f.Value)
		member := form.member
		switch isText := form.role != additional && kind == event.String && len(bytes.TrimSpace(data)) > 0; {
		case form.role == asHost && isText:
			member, hasHost = []byte(`,"host":`), true
		case form.role == asShortMessage && isText:
			member, hasMessage = []byte(`,"short_message":`), true
		case form.role == asFullMessage && isText:
			member = []byte(`,"full_message":`)
		case form.role == asTimestamp && isText:
			var at time.Time
			if at.UnmarshalText(data) == nil && at.Unix() > 0 {
				dst = appendSeconds(append(dst, `,"timestamp":`...), at)
				continue
			}
		case form.role == asLevel && kind == event.Number && len(data) == 1 && data[0] <= '7':
			level = data[0]
			continue
		case form.role == asLevel || form.role == asSeverity && level == 0:
			if named, ok := namedLevel(data); ok {
				level = named
			}
		}
		if dst = append(dst, member...); kind == event.Number {
			dst = append(dst, data...)
		} else { // Graylog drops booleans and nulls
			dst = event.AppendQuoted(dst, data)
		}
	}
	if !hasHost {
		dst = event.AppendQuoted(append(dst, `,"host":`...), hostname)
	}
	if !hasMessage {
		dst = append(dst, `,"short_message":"-"`...)
	}
	if level == 0 {
		level = informational
	}
	return append(append(dst, `,"level":`...), level, '}')
}

var hostname = []byte(format.Hostname())

func namedLevel(name []byte) (byte, bool) {
	lower := make([]byte, 0, 16)
	for _, c := range name[:min(len(name), cap(lower))] {
		lower = append(lower, c|0x20)
	}
	level, ok := levels[string(lower)]
	return level, ok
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
