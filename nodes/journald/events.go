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

// severities is by PRIORITY.
var severities = [...]wellknown.Severity{
	wellknown.Emergency, wellknown.Alert, wellknown.Critical, wellknown.Error, wellknown.Warning, wellknown.Notice, wellknown.Info, wellknown.Debug,
}

// An eventMaker turns entries into events.
type eventMaker struct {
	lowercase bool
	// Ids count up from base, which stands for one series in one boot.
	series, boot []byte
	base         event.ID
	// keys has the key of each of the entry's fields. Entries in a row mostly
	// have the same fields, so the last entry's are tried before hashing.
	keys []event.Key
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
	data, allText := batch.Put(event.String, from.data), utf8.Valid(from.data) // names are ASCII, so they join no two values into a character
	guesses := m.keys
	m.keys = m.keys[:0]
	for i, f := range from.fields {
		name, value := from.name(f), data.Slice(f.value, f.end)
		if i < len(guesses) && int(guesses[i]) < batch.Keys() && bytes.Equal(batch.KeyName(guesses[i]), name) {
			m.keys = append(m.keys, guesses[i])
		} else {
			m.keys = append(m.keys, batch.KeyOf(name))
		}
		if !allText && string(name) != "MESSAGE" && !utf8.Valid(from.value(f)) {
			value = batch.Commit(event.Array, appendValue(batch.Arena(), from.value(f)))
		}
		e.Append(m.keys[i], value)
	}
	e.Dedupe()
	if len(e.Fields()) < len(from.fields) {
		m.listRepeats(e, from)
	}
	giveUsualNames(e, from)
	if m.lowercase {
		lowerNames(e)
	}
	if message, ok := e.Get(event.Message); ok && b.StoreFullMessage {
		e.Set(event.FullMessage, message)
	}
	b.ParseMessage(e)
	if from.cut {
		b.MarkTruncated(e)
	}
	b.Finish(e)
}

// listRepeats makes a list of each field that the entry has more than once.
func (m *eventMaker) listRepeats(e event.Event, from *entry) {
	for at, kept := range e.Fields() {
		first := slices.Index(m.keys, kept.Key)
		if !slices.Contains(m.keys[first+1:], kept.Key) {
			continue
		}
		list := append(e.Batch().Arena(), '[')
		for i, key := range m.keys {
			if key == kept.Key {
				list = append(appendValue(list, from.value(from.fields[i])), ',')
			}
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
				f.Key, f.Value = batch.KeyOf([]byte("severity")), batch.Put(event.String, severities[text[0]-'0'].Name())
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
