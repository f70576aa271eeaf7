package wellknown

import (
	"time"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

// TagTimeFailure marks an event whose own @timestamp could not be read.
const TagTimeFailure = "_timestamp_failure"

var (
	// unreadTime holds a @timestamp that could not be read. Logstash has the same name.
	unreadTime = event.NameOf("_@timestamp")
	// writtenTime holds a @timestamp as it was before it was rewritten, for a
	// timestamp rule that knows its format or its zone better.
	writtenTime = event.NewRef("@metadata.original_timestamp")
	// removedTime holds a @timestamp that a rule took out of the event, since
	// index names, file names and headers still need a time.
	removedTime = event.NewRef("@metadata.removed_timestamp")
)

// Time returns e's time in UTC. Nearly every event has one: SettleTime and KeepTime
// see to that, but not in what an older Skidway stored or sent.
func Time(e event.Event) (time.Time, bool) { return timestamp.Parse(TimeText(e)) }

// TimeText returns the text that Time reads, or nil.
func TimeText(e event.Event) []byte {
	if v, ok := e.Get(event.Timestamp); ok {
		return e.Batch().Bytes(v)
	}
	_, text, _ := removedTime.Get(e)
	return text
}

// SettleTime makes RFC 3339 of e's @timestamp, which is field i. A time without
// an offset is in zone, or else the machine's. If the field holds no time at all,
// SettleTime keeps its text, tags e and returns false: the caller must then give
// e a time. Since this is done once, before any journal, the event has the same
// time at every retry and replay.
func SettleTime(e event.Event, i int, zone *time.Location) bool {
	batch, written := e.Batch(), e.Fields()[i].Value
	text := batch.Bytes(written)
	if timestamp.IsRFC3339(text) {
		return true
	}
	if written.Kind == event.Null || written.Len == 0 {
		return false
	}
	reader := timestamp.Common(timestamp.NewClock(zone))
	arena, ok := reader.Append(batch.Arena(), text)
	if !ok {
		// As text, so that a store which fixes a field's type takes them all.
		e.Set(unreadTime, written.As(event.String))
		e.Tag(TagTimeFailure)
		return false
	}
	e.Fields()[i].Value = batch.Commit(event.String, arena)
	writtenTime.Set(e, written)
	return true
}

// WrittenTime returns what e's @timestamp was before SettleTime replaced it, if it did.
func WrittenTime(e event.Event) ([]byte, bool) {
	if v, ok := e.Get(unreadTime); ok {
		return e.Batch().Bytes(v), true
	}
	_, text, ok := writtenTime.Get(e)
	return text, ok
}

// ForgetWrittenTime removes what SettleTime left, once e has a better time.
func ForgetWrittenTime(e event.Event) {
	if _, failed := e.Get(unreadTime); failed {
		e.Delete(unreadTime)
		e.RemoveTags(func(tag []byte) bool { return string(tag) == TagTimeFailure })
	}
	deleteNote(e, writtenTime)
	deleteNote(e, removedTime)
}

// deleteNote removes a member of @metadata, and the object with its last member.
func deleteNote(e event.Event, note event.Ref) {
	if note.Delete(e) && string(e.Text(event.Metadata)) == "{}" {
		e.Delete(event.Metadata)
	}
}

// TimeValue returns the value that holds e's time, to give to KeepTime. It is
// empty if there is none.
func TimeValue(e event.Event) event.Value {
	v, ok := e.Get(event.Timestamp)
	if !ok {
		v, _ = removedTime.Value(e)
	}
	return v
}

// KeepTime follows a change to e, whose TimeValue was before. If the change gave
// e another time, that is settled. If it spoilt or removed @timestamp, e keeps
// the time that it had.
func KeepTime(e event.Event, before event.Value, zone *time.Location) {
	now, present := e.Get(event.Timestamp)
	switch {
	case present && now == before:
	case present:
		ForgetWrittenTime(e)
		settled := SettleTime(e, e.IndexOf(e.Batch().Key(event.Timestamp)), zone)
		if !settled && before.Len > 0 {
			e.Set(event.Timestamp, before)
		}
	case before.Len > 0 && TimeText(e) == nil:
		removedTime.Set(e, before)
	}
}
