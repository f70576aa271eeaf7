package journald

import (
	"bytes"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// An eventMaker turns entries into events.
type eventMaker struct {
	lowercase bool
	// Ids count up from base, which stands for one series in one boot.
	series, boot []byte
	base         event.ID
	// fields are the entry's, as they came. Entries in a row mostly have the same
	// names and many of the same values, which a batch then holds once.
	fields []event.Field
}

func (m *eventMaker) id(c *cursor) event.ID {
	if !bytes.Equal(c.series, m.series) || !bytes.Equal(c.boot, m.boot) {
		m.series, m.boot = append(m.series[:0], c.series...), append(m.boot[:0], c.boot...)
		// Machines that are made from one image share a series, but no boot.
		m.base = event.HashID(slices.Concat([]byte("journald:"), c.series, c.boot))
	}
	return m.base.Plus(c.number)
}

func (m *eventMaker) add(b *component.Builder, from *entry) {
	e, _ := b.Begin(m.id(&from.cursor), nil)
	batch := e.Batch()
	previous := m.fields
	if e.Index() == 0 {
		previous = nil
	}
	m.fields = m.fields[:0]
	for i, f := range from.fields {
		var own event.Field
		name, value := from.name(f), from.value(f)
		sameName := i < len(previous) && bytes.Equal(batch.KeyName(previous[i].Key), name)
		if sameName {
			own = previous[i]
		} else {
			own.Key = batch.KeyOf(name)
		}
		switch {
		case sameName && own.Value.Kind == event.String && bytes.Equal(batch.Bytes(own.Value), value):
		case string(name) == "MESSAGE" || utf8.Valid(value):
			own.Value = batch.Put(event.String, value)
		default:
			own.Value = batch.Commit(event.Array, appendValue(batch.Arena(), value))
		}
		m.fields = append(m.fields, own)
		e.Append(own.Key, own.Value)
	}
	e.Dedupe()
	if len(e.Fields()) < len(from.fields) {
		m.listRepeats(e, from)
	}
	giveUsualNames(e, from)
	if m.lowercase {
		lowerNames(e)
	}
	b.ParseAsRecord(e)
	if from.cut {
		b.MarkTruncated(e)
	}
	b.Finish(e)
}

// listRepeats makes a list of each field that the entry has more than once.
func (m *eventMaker) listRepeats(e event.Event, from *entry) {
	for at, kept := range e.Fields() {
		list, count := append(e.Batch().Arena(), '['), 0
		for i, f := range m.fields {
			if f.Key == kept.Key {
				list, count = append(appendValue(list, from.value(from.fields[i])), ','), count+1
			}
		}
		if count == 1 {
			continue
		}
		e.Fields()[at].Value = e.Batch().Commit(event.Array, event.CloseJSON(list, ']'))
	}
}

// appendValue appends text as a JSON string, and other bytes as a list of numbers.
func appendValue(dst, value []byte) []byte {
	if utf8.Valid(value) {
		return event.AppendQuoted(dst, value)
	}
	dst = append(dst, '[')
	for _, c := range value {
		dst = append(strconv.AppendUint(dst, uint64(c), 10), ',')
	}
	return event.CloseJSON(dst, ']')
}

// giveUsualNames renames the fields that other inputs have too. One that is a
// list, or makes no sense, keeps its name.
func giveUsualNames(e event.Event, from *entry) {
	batch, fields := e.Batch(), e.Fields()
	for i := range fields {
		f := &fields[i]
		if f.Value.Kind != event.String {
			continue
		}
		switch text := batch.Bytes(f.Value); string(batch.KeyName(f.Key)) {
		case "MESSAGE":
			f.Key = batch.Key(event.Message)
		case "_HOSTNAME":
			f.Key = batch.KeyOf([]byte("host"))
		case "SYSLOG_IDENTIFIER":
			f.Key = batch.KeyOf([]byte("app"))
		case "_PID":
			f.Key = batch.KeyOf([]byte("pid"))
		case "PRIORITY":
			if len(text) == 1 && '0' <= text[0] && text[0] <= '7' {
				f.Key, f.Value = batch.KeyOf([]byte("severity")), batch.Put(event.String, wellknown.OfSyslogCode(int(text[0]-'0')).Name())
			}
		case "__REALTIME_TIMESTAMP":
			if micros, err := strconv.ParseUint(string(text), 10, 55); err == nil { // journald's own bound
				f.Key = batch.Key(event.Timestamp)
				f.Value = batch.MarkTime(batch.Commit(event.String, time.UnixMicro(int64(micros)).UTC().AppendFormat(batch.Arena(), component.TimeLayout)))
			}
		}
	}
	if from.get("SYSLOG_IDENTIFIER") == nil {
		if command := from.get("_COMM"); command != nil {
			e.SetKey(batch.KeyOf([]byte("app")), batch.Put(event.String, command))
		}
	}
}

func lowerNames(e event.Event) {
	batch, fields := e.Batch(), e.Fields()
	for i := range fields {
		if key := batch.KeyOf(bytes.ToLower(batch.KeyName(fields[i].Key))); e.IndexOf(key) < 0 {
			fields[i].Key = key
		}
	}
}
