package fluent

import (
	"math"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

const (
	// allowance is the room an event has beyond max_event_size, so that one long
	// value does not crowd out the fields after it.
	allowance = 64 << 10
	// fieldCost is charged for each field beside its name and value.
	fieldCost = 16
)

var tagField = event.NewRef("tag")

// An eventMaker turns entries into the events of a builder.
type eventMaker struct {
	*component.Builder
	// room is how many more bytes the current event may have, and cut says that it lacks some.
	room int
	cut  bool
}

// addEntry adds the event of [time, record] or [[time, metadata], record].
// Any other value is kept as JSON in message, and tagged.
func (m *eventMaker) addEntry(id event.ID, tag, entry []byte) {
	var parts [2][]byte
	if elements(entry, parts[:]) == 2 && headerOf(parts[1]).kind == kindMap {
		m.addRecord(id, tag, parts[0], parts[1])
		return
	}
	e := m.begin(id)
	text, _ := m.takeValue(entry)
	m.KeepUnparsed(e, text.As(event.String))
	m.finish(e, tag)
}

func (m *eventMaker) addRecord(id event.ID, tag, when, record []byte) {
	e := m.begin(id)
	batch := e.Batch()
	var parts [2][]byte
	if elements(when, parts[:]) == 2 {
		when = parts[0]
	}
	m.addTime(e, when) // a @timestamp in the record replaces it
	m.addFields(e, record)
	if metadata := parts[1]; metadata != nil && headerOf(metadata).number > 0 {
		value, _ := m.takeValue(metadata)
		e.Append(batch.KeyOf([]byte("fluent_metadata")), value)
	}
	e.Dedupe()
	if message := batch.Key(event.Message); e.IndexOf(message) < 0 {
		// Docker and Fluent Bit call the line `log`.
		if i := e.IndexOf(batch.KeyOf([]byte("log"))); i >= 0 && e.Fields()[i].Value.Kind == event.String {
			e.Fields()[i].Key = message
		}
	}
	m.ParseAsRecord(e)
	m.finish(e, tag)
}

func (m *eventMaker) begin(id event.ID) event.Event {
	m.room, m.cut = m.MaxEventSize+allowance, false
	return m.Batch().Add(id)
}

func (m *eventMaker) finish(e event.Event, tag []byte) {
	batch := e.Batch()
	tagField.Displace(e, batch.Put(event.String, tag))
	if m.cut {
		m.MarkTruncated(e)
	}
	m.Finish(e)
}

// addTime sets @timestamp. Nil and 0 mean the time of arrival, as in Fluentd. Any
// other form than the protocol's two is left for Finish to read or to tag.
func (m *eventMaker) addTime(e event.Event, when []byte) {
	h, content, _ := open(when)
	t, isTime := eventTime(content)
	isWhole := h.kind == kindUint || h.kind == kindInt
	switch {
	case h.kind == kindNil || isWhole && h.number == 0:
		return
	case isWhole && h.number <= math.MaxUint32:
		t = time.Unix(int64(h.number), 0).UTC()
	case h.kind != kindExtension || !isTime:
		value, _ := m.takeValue(when)
		e.Append(e.Batch().Key(event.Timestamp), value)
		return
	}
	batch := e.Batch()
	key := batch.Key(event.Timestamp)
	e.Append(key, batch.MarkTime(batch.Commit(event.String, t.AppendFormat(batch.Arena(), time.RFC3339Nano))))
}

func (m *eventMaker) addFields(e event.Event, record []byte) {
	batch := e.Batch()
	h, _, rest := open(record)
	for range h.number / 2 {
		key, name, after := open(rest)
		if key.kind != kindText {
			var text event.Value
			text, after = m.takeValue(rest)
			name = batch.Bytes(text)
		}
		m.room -= len(name) + fieldCost
		if m.room <= 0 {
			m.cut = true
			return
		}
		var value event.Value
		value, rest = m.takeValue(after)
		e.Append(batch.KeyOf(name), value)
	}
}

// takeValue puts the first value of data into the batch, and returns what follows
// it. A map or array that does not fit becomes the start of its JSON, as text.
func (m *eventMaker) takeValue(data []byte) (value event.Value, rest []byte) {
	batch, most := m.Batch(), max(0, min(m.room, m.MaxEventSize))
	h, text, rest := open(data)
	if h.kind == kindText {
		value = batch.Put(event.String, component.Cut(text, most))
		m.room, m.cut = m.room-int(value.Len), m.cut || len(text) > most
		return value, rest
	}
	c := converter{json: batch.Arena(), limit: len(batch.Arena()) + most}
	rest = c.convert(data, 0)
	value = batch.Commit(event.String, c.json)
	m.room, m.cut = m.room-min(int(value.Len), most), m.cut || c.cut
	switch {
	case int(value.Len) > most && h.kind >= kindExtension:
		m.cut = true
		_, rest = cutValue(data)
		return value.Slice(0, len(component.Cut(batch.Bytes(value), most))), rest
	case h.kind == kindUint || h.kind == kindInt:
		return value.As(event.Number), rest
	}
	if parsed, ok := batch.ParseJSONValue(value); ok { // this also leaves each key of a map once
		return parsed, rest
	}
	return value, rest
}
