package lumberjack

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

// lineField is what v1 senders call the message.
var lineField = event.NameOf("line")

// beatsID is set by a Beat's add_id and fingerprint processors, and by document_id.
var beatsID = event.NewRef("@metadata._id")

// addJSON adds the event of a J frame.
func addJSON(b *component.Builder, record []byte) {
	e, text := b.Begin(b.NewID(), record)
	if b.ParseObject(e, text) {
		if b.StoreFullMessage { // the record may have had a field of that name
			e.Set(event.FullMessage, text)
		}
		adoptID(e)
		b.ParseMessage(e)
	}
	b.Finish(e)
}

// adoptID makes e's id of the one that a Beat gave it, so that a store keeps one
// copy of an event that the Beat sends twice.
func adoptID(e event.Event) {
	kind, text, ok := beatsID.Get(e)
	if !ok || kind > event.Number || len(text) == 0 {
		return
	}
	e.SetID(component.AdoptID("beats:", text))
}

// addPairs adds the event of a D frame, given its keys and values.
func addPairs(b *component.Builder, pairs []byte, cut bool) {
	e, _ := b.Begin(b.NewID(), nil)
	batch := e.Batch()
	for len(pairs) > 0 {
		var key, value []byte
		key, pairs = cutSized(pairs)
		value, pairs = cutSized(pairs)
		e.Append(batch.KeyOf(key), batch.Put(event.String, value))
	}
	e.Dedupe()
	if message, line := batch.Key(event.Message), e.IndexOf(batch.Key(lineField)); line >= 0 && e.IndexOf(message) < 0 {
		e.Fields()[line].Key = message
	}
	b.ParseAsRecord(e)
	if cut {
		b.MarkTruncated(e)
	}
	b.Finish(e)
}
